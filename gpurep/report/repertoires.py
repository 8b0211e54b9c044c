"""Each sample's clonality, diversity and hypermutation, and what samples share."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr, gammaln

from gpurep.backend import rows_at_once
from gpurep.backend.threads import turn
from gpurep.features import Repertoires
from gpurep.features.lots import Lot
from gpurep.io.arrays import codes, ragged
from gpurep.learn.preparation import SHALLOW_FACTOR
from gpurep.store import Store
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import content_hashes
from gpurep_kernels.primitives import mix

# A pair is suspect if it shares this many junctions, this share of the smaller sample's, and this
# many times the share that is usual for either sample.
SUSPECT_JUNCTIONS, SUSPECT_SHARE, SUSPECT_FOLD = 10, 0.01, 5
MOST_COMPARED = 3000  # samples
HOST_BYTES_A_JUNCTION, DEVICE_BYTES_A_JUNCTION = 64, 40
CLONOTYPE = "junction_aa", "v_gene", "j_gene"


@dataclass(frozen=True)
class Survey:
    """`depth` is the reads at which diversity is compared, and `unit` what overlap counts."""

    samples: pd.DataFrame
    depth: int
    pairs: pd.DataFrame | None
    unit: str

    @classmethod
    def of(cls, store: Store, device: Device) -> "Survey":
        X, depths = Repertoires.load(store), store.samples["reads"].to_numpy()
        depth = int(depths[depths >= np.quantile(depths, 0.25) / SHALLOW_FACTOR].min())
        columns = (*CLONOTYPE, "count", "v_identity", "junction")
        lots = X.each_lot(partial(_described, depth, device), device, "Describing samples", columns)
        described = pd.concat(lots, ignore_index=True)
        # Subjects arrive at one amino acid junction often, and at the same nucleotides seldom.
        is_spelled = bool(described.pop("is_spelled").all())
        samples = store.samples[["sample", "subject", "label", "reads"]].join(described)
        pairs = None
        if 1 < len(samples) <= MOST_COMPARED:
            pairs = _overlap(_shared(X, is_spelled, device), samples)
        unit = "nucleotide junctions" if is_spelled else "amino acid clonotypes"
        return cls(samples, depth, pairs, unit)


def _keys(lot: Lot, columns: tuple[str, ...], device: Device) -> np.ndarray:
    """For each row, a hash of a text column and any columns of names."""
    with turn(device) as own:
        keys = own.get(content_hashes(own, lot.junctions(own, columns[0])))
    for column in columns[1:]:
        keys = mix(keys) ^ codes(lot.reads[column])[0].astype(np.uint64)
    return mix(keys)


def _is_spelled(lot: Lot) -> np.ndarray:
    return np.diff(ragged(lot.reads["junction"])[1]) > 0


def _described(depth: int, device: Device, lot: Lot) -> pd.DataFrame:
    owners = lot.sample_of_read
    clones = sparse.csr_array(
        (lot.counts, (owners, pd.factorize(_keys(lot, CLONOTYPE, device))[0]))
    )
    identities = pd.Series(lot.reads["v_identity"].to_numpy(), dtype=float)
    return pd.DataFrame(_diversity(clones, depth)).assign(
        hypermutation=1 - identities.groupby(owners).mean(),
        is_spelled=np.bincount(owners, _is_spelled(lot)) > np.diff(lot.edges) / 2,
    )


def _shared(X: Repertoires, is_spelled: bool, device: Device) -> np.ndarray:
    """Samples x samples: the junctions that both have. Each pass takes a share of the hashes."""
    columns = ("junction",) if is_spelled else CLONOTYPE
    passes = -(-X.rows // rows_at_once(device, HOST_BYTES_A_JUNCTION, DEVICE_BYTES_A_JUNCTION))
    shared = np.zeros((len(X), len(X)), np.int64)
    for share in range(passes):
        job = partial(_distinct_keys, columns, share, passes, device)
        title = f"Comparing samples ({share + 1} of {passes})"
        keys = [own for lot in X.each_lot(job, device, title, columns) for own in lot]
        sizes, joined = np.array(list(map(len, keys))), np.concatenate(keys)
        del keys
        order = device.get(device.xp.argsort(device.put(joined)))
        joined = joined[order]
        is_first = np.ones(len(joined) + 1, bool)
        is_first[1:-1] = joined[1:] != joined[:-1]
        kept = ~(is_first[:-1] & is_first[1:])  # one sample's own junctions are only counted
        owners = sizes.cumsum().searchsorted(order[kept], "right")
        edges = np.flatnonzero(np.append(is_first[:-1][kept], True))
        has = sparse.csr_array((np.ones_like(owners), owners, edges), (len(edges) - 1, len(X)))
        both = (has.T @ has).toarray()
        np.fill_diagonal(both, sizes)
        shared += both
    return shared


def _distinct_keys(
    columns: tuple[str, ...], share: int, shares: int, device: Device, lot: Lot
) -> list[np.ndarray]:
    keys = _keys(lot, columns, device)
    kept = keys % np.uint64(shares) == share
    if columns != CLONOTYPE:
        kept &= _is_spelled(lot)
    return [pd.unique(keys[a:b][kept[a:b]]) for a, b in pairwise(lot.edges)]


def _diversity(clones: sparse.csr_array, depth: int) -> dict[str, np.ndarray]:
    """Clonality is 1 less Pielou's evenness; diversity is rarefied richness (Hurlbert 1971)."""
    sizes, totals = np.diff(clones.indptr), clones.sum(axis=1)
    owners = np.arange(len(sizes)).repeat(sizes)
    entropy = np.bincount(owners, entr(clones.data / totals[owners]))
    others = totals[owners] - clones.data
    whole = gammaln(totals + 1) - gammaln(np.maximum(totals - depth, 0) + 1)
    ways = gammaln(others + 1) - gammaln(np.maximum(others - depth, 0) + 1)
    missed = np.where(others >= depth, np.exp(np.minimum(ways - whole[owners], 0)), 0)
    return {
        "clonotypes": sizes,
        "clonality": np.maximum(1 - entropy / np.log(np.maximum(sizes, 2)), 0),
        "diversity": np.where(totals >= depth, np.bincount(owners, 1 - missed), np.nan),
    }


def _overlap(shared: np.ndarray, samples: pd.DataFrame) -> pd.DataFrame:
    sizes = shared.diagonal()
    overlap = shared / np.minimum.outer(sizes, sizes)
    subjects = pd.factorize(samples["subject"])[0]
    related = subjects[:, None] == subjects
    usual = np.ma.median(np.ma.array(overlap, mask=related), axis=1).filled(0)
    suspect = ~related & (shared >= SUSPECT_JUNCTIONS) & (overlap >= SUSPECT_SHARE)
    suspect &= overlap >= SUSPECT_FOLD * np.maximum.outer(usual, usual)
    # Drawn in this order, each label forms a block.
    order = samples.sort_values(["label", "sample"]).index.to_numpy()
    pairs = tuple(order[side] for side in np.triu_indices(len(order), 1))
    first, second = (pd.Categorical.from_codes(side, samples["sample"]) for side in pairs)
    return pd.DataFrame(
        {
            "sample_1": first,
            "sample_2": second,
            "shared": shared[pairs],
            "overlap": overlap[pairs].astype(np.float32),
            "same_subject": related[pairs],
            "suspect": suspect[pairs],
        }
    )
