"""k-mers of the top case clusters against the top control clusters (Shemesh 2021, 2.9, 2.10)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.stats import false_discovery_control, hypergeom

from gpurep.explain.calibration import ALPHA, Rankings, adjusted_p
from gpurep.explain.stability import steady
from gpurep.features.kmers import RESIDUES
from gpurep.io.arrays import ragged
from gpurep.motifs.alphabet import CONJOINT_CLASSES

TOP_CLUSTERS = 100
LENGTHS = (2, 3, 4, 5)
LEAST_SPREAD = 0.1
ALPHABETS = {
    "nucleotides": tuple("ACGT"),
    "amino acids": tuple(RESIDUES),
    "conjoint": CONJOINT_CLASSES,
}
COLUMNS = ["alphabet", "k", "kmer", "cases", "controls", "total", "log2_fold", "p_value", "fdr"]


class Windows(NamedTuple):
    """Overlapping k-mers: each one's sequence, letters as class numbers, and place, -1 to 1."""

    rows: np.ndarray
    digits: np.ndarray
    places: np.ndarray


def windows(sequences: np.ndarray, classes: tuple[str, ...], k: int, trim: int) -> Windows:
    """The k-mers that lie `trim` letters inside each sequence, and have only known letters."""
    letters, offsets = ragged(pa.array(sequences, pa.large_string()))
    class_of = np.full(256, -1, np.int8)
    for number, members in enumerate(classes):
        class_of[list(members.encode())] = number
    counts = np.maximum(np.diff(offsets) - 2 * trim - k + 1, 0)
    rows = np.arange(len(counts)).repeat(counts)
    steps = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    digits = class_of[letters][(offsets[rows] + trim + steps)[:, None] + np.arange(k)]
    known = (digits >= 0).all(axis=1)
    return Windows(rows[known], digits[known], ((2 * steps + 1) / counts[rows] - 1)[known])


def ends(order: np.ndarray, lean: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` clusters from each end of `order` that do `lean` that way."""
    first, last = order[:most], order[::-1][:most]
    return first[lean[first] > 0], last[lean[last] < 0]


def sides(
    clusters: pd.DataFrame, rankings: Rankings, usable: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The top case and control clusters: of the model, and then of each of the `rankings`."""
    usable = usable & ~clusters["consensus"].where(usable).duplicated().to_numpy()
    weights = steady(clusters["weight_sum"])
    order = np.lexsort([-weights, -np.sign(weights) * clusters["selected"]])
    yield ends(order[usable[order]], weights, most)
    lean = np.zeros(len(clusters))
    for listed, z in zip(rankings.among(usable), rankings.z, strict=True):
        lean[rankings.clusters] = z
        yield ends(listed, lean, most)


def matched(cases: np.ndarray, controls: np.ndarray, strata: np.ndarray) -> list[np.ndarray]:
    """As many of each stratum from both sides; the better ranked are kept."""
    size = strata.max() + 1
    room = np.minimum(*(np.bincount(strata[side], minlength=size) for side in (cases, controls)))
    kept = []
    for side in (cases, controls):
        own = side[np.argsort(strata[side], kind="stable")]
        earlier = np.arange(len(own)) - np.searchsorted(strata[own], strata[own])
        kept.append(own[earlier < room[strata[own]]])
    return kept


def chain_of(clusters: pd.DataFrame) -> np.ndarray:
    """0 or 1. Sides are matched by it, or else heavy against light would pass for a finding."""
    return (clusters["chain"] == "light").to_numpy(int)


def fisher(cases: np.ndarray, controls: np.ndarray, total: int) -> np.ndarray:
    """Fisher's two-sided test of two counts, each out of `total`."""
    keys = np.minimum(cases, controls) * (total + 1) + np.maximum(cases, controls)
    pairs, places = np.unique(keys, return_inverse=True)
    fewer, more = np.divmod(pairs, total + 1)
    return np.minimum(2 * hypergeom.cdf(fewer, 2 * total, total, fewer + more), 1)[places]


def enriched_kmers(
    clusters: pd.DataFrame, nucleotides: np.ndarray, rankings: Rankings
) -> pd.DataFrame:
    """One row for each k-mer of the length-matched top clusters' CDR3s."""
    tables, largest = [], np.full(len(rankings.z), -np.inf)
    spelled = np.array([bool(text) and not text.strip("ACGT") for text in nucleotides], bool)
    residues = clusters["consensus"].to_numpy(object)
    for sequences, usable, trim, alphabets in (
        (nucleotides, spelled, 3, ["nucleotides"]),
        (residues, np.ones(len(residues), bool), 1, ["amino acids", "conjoint"]),
    ):
        if not usable.any():
            continue
        chosen, used = _chosen(clusters, rankings, usable)
        for alphabet, k in ((alphabet, k) for alphabet in alphabets for k in LENGTHS):
            found = windows(sequences[used], ALPHABETS[alphabet], k, trim)
            table, strongest = _compared(found, chosen, ALPHABETS[alphabet])
            # Chance reaches further in some alphabets, so each is put on its own scale.
            mean, spread = strongest.mean(), strongest.std() + LEAST_SPREAD
            tables.append(table.assign(alphabet=alphabet, k=k, z=(table["z"] - mean) / spread))
            largest = np.maximum(largest, (strongest - mean) / spread)
    table = pd.concat(tables or [pd.DataFrame(columns=[*COLUMNS, "z"])], ignore_index=True)
    table = table.assign(p_adjusted=adjusted_p(table["z"].to_numpy(float), largest))
    table["significant"] = (table["fdr"] < ALPHA) & (table["p_adjusted"] <= ALPHA + 1e-9)
    table = table.sort_values(["significant", "p_value"], ascending=[False, True], kind="stable")
    return table[[*COLUMNS, "p_adjusted", "significant"]].reset_index(drop=True)


def _chosen(
    clusters: pd.DataFrame, rankings: Rankings, usable: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """A case row and a control row for each of `sides`, over the clusters that any of them uses."""
    strata = 2 * clusters["length"].to_numpy() + chain_of(clusters)
    pairs = sides(clusters, rankings, usable, TOP_CLUSTERS)
    rows = [side for pair in pairs for side in matched(*pair, strata)]
    used, columns = np.unique(np.concatenate(rows), return_inverse=True)
    entries = np.ones(len(columns), np.int32), columns, np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(entries, (len(rows), len(used))), used


def _compared(
    found: Windows, chosen: sparse.csr_array, classes: tuple[str, ...]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The model's table, with the real ranking's `z`, and each ranking's largest z."""
    shape = (len(classes),) * found.digits.shape[1]
    columns, kmers = pd.factorize(np.ravel_multi_index(tuple(found.digits.T), shape), sort=True)
    entries = np.ones(len(columns), np.int32), (found.rows, columns)
    counts = chosen @ sparse.csr_array(entries, (chosen.shape[1], len(kmers)))
    both = counts[2::2] + counts[3::2]
    z = (counts[2::2] - counts[3::2]).multiply(both.astype(float).power(0.5).power(-1)).tocsr()

    cases, controls = counts[:2].toarray().astype(np.int64)
    seen, total = np.flatnonzero(cases + controls), int(max(cases.sum(), controls.sum()))
    cases, controls = cases[seen], controls[seen]
    symbols = np.array([each if len(each) == 1 else f"[{each}]" for each in classes], object)
    p_values = fisher(cases, controls, total)
    table = {
        "kmer": symbols[np.transpose(np.unravel_index(kmers[seen], shape))].sum(axis=1),
        "cases": cases,
        "controls": controls,
        "total": total,
        "log2_fold": np.log2((cases + 0.5) / (controls + 0.5)),
        "p_value": p_values,
        "fdr": false_discovery_control(p_values) if len(seen) else p_values,
        "z": z[:1].toarray()[0, seen] * np.sign(cases - controls),
    }
    largest = abs(z).max(axis=1).toarray().ravel() if len(kmers) else np.zeros(z.shape[0])
    return pd.DataFrame(table), largest
