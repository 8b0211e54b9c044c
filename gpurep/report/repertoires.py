"""Each sample's clonality, diversity and hypermutation, and what samples share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr, gammaln

from gpurep.clustering.clonotypes import COLUMNS, Clonotypes
from gpurep.io.arrays import ragged
from gpurep.learn.preparation import SHALLOW_FACTOR
from gpurep.store import Store
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, content_hashes

# A pair is suspect if it shares this many junctions, this share of the smaller sample's, and this
# many times the share that is usual for either sample.
SUSPECT_JUNCTIONS, SUSPECT_SHARE, SUSPECT_FOLD = 10, 0.01, 5
MOST_COMPARED = 3000  # samples


@dataclass(frozen=True)
class Survey:
    """`depth` is the reads at which diversity is compared, and `unit` what overlap counts."""

    samples: pd.DataFrame
    depth: int
    pairs: pd.DataFrame | None
    unit: str

    @classmethod
    def of(cls, store: Store, device: Device) -> "Survey":
        reads = store.read([*COLUMNS, "v_identity", "junction"])
        clonotypes = Clonotypes.from_reads(reads, device)
        owners, counts = clonotypes.read_samples, clonotypes.read_counts
        clones = sparse.csr_array((counts, (owners, clonotypes.of_read)))
        depths = store.samples["reads"].to_numpy()
        depth = int(depths[depths >= np.quantile(depths, 0.25) / SHALLOW_FACTOR].min())
        identities = pd.Series(reads["v_identity"].to_numpy(), dtype=float)
        samples = store.samples[["sample", "subject", "label", "reads"]].assign(
            **_diversity(clones, depth), hypermutation=1 - identities.groupby(owners).mean()
        )
        # Subjects arrive at one amino acid junction often, and at the same nucleotides seldom.
        letters, offsets = ragged(reads["junction"])
        spelled = np.diff(offsets) > 0
        unit = "amino acid clonotypes"
        if (np.bincount(owners, spelled) > np.bincount(owners) / 2).all():
            hashes = content_hashes(device, Ragged(device.put(letters), device.put(offsets)))
            junctions = pd.factorize(device.get(hashes))[0]
            entries = counts[spelled], (owners[spelled], junctions[spelled])
            clones, unit = sparse.csr_array(entries), "nucleotide junctions"
        pairs = _overlap(clones, samples) if 1 < len(samples) <= MOST_COMPARED else None
        return cls(samples, depth, pairs, unit)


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


def _overlap(clones: sparse.csr_array, samples: pd.DataFrame) -> pd.DataFrame:
    has = (clones > 0).astype(np.int32)
    shared, sizes = (has @ has.T).toarray(), np.diff(has.indptr)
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
