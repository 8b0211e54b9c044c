"""Scores one direction's hits, and gathers those that match much the same reads."""

import hashlib

import numpy as np
import pandas as pd

from gpurep.motifs.hits import Hits
from gpurep.motifs.significance import LEVEL, Significance, carriers_of
from gpurep.motifs.space import MotifReads, SearchSpace
from gpurep.motifs.statistics import fisher, mev, ratio_bound
from gpurep_kernels.motifs.triplets import CODES, NO_ITEM

LEAST_OVERLAP = 0.3  # of the smaller motif's reads; in Apeltsin 2017 the family's least was 0.36


def scored(
    space: SearchSpace, hits: Hits, significance: Significance, *, extend: bool, directions: int
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The motifs, best first, and the reads of each family's prime motif.

    With `extend`, motifs are lengthened, and of those with the very same reads only one is kept.
    `directions` is how many were searched, which `p_adjusted` allows for.
    """
    reads = MotifReads(space, hits.items)
    table = _measured(reads, significance)
    cases, controls = significance.sizes
    a, b = table["carriers"].to_numpy(int), table["others"].to_numpy(int)
    table["p_adjusted"] = np.minimum(1, directions * table["p_adjusted"])
    table["significant"] = table["p_adjusted"] < LEVEL
    table["fisher"] = fisher(a, b, cases, controls)
    table["mev"] = table["carriers"].map(
        {count: mev(hits.record["visited"], count, cases, controls) for count in np.unique(a)}
    )
    table["ratio_bound"] = ratio_bound(a, b, cases, controls)
    order = {
        "significant": False,
        "fisher": True,
        "reads": False,
        "p_adjusted": True,
        "triplets": True,
    }
    table = table.sort_values(list(order), ascending=list(order.values()), kind="stable")
    if extend:
        table = table.drop_duplicates("read_set")
    table["core"] = [str(space.motif(items)) for items in hits.items[table.index]]
    table["motif"] = list(map(str, reads.extended(table.index))) if extend else table["core"]
    table = table.drop_duplicates("motif")
    table["family"], table["overlap"], primes = _families(reads, table.index.to_numpy())
    return table, primes


def _measured(reads: MotifReads, significance: Significance) -> pd.DataFrame:
    space, records = reads.space, []
    triplets = (reads.items != NO_ITEM).sum(axis=1)
    everything = reads.rows(np.arange(len(triplets)))
    for rows, count, parts in zip(everything, triplets, _fewest_parts(reads), strict=True):
        is_case = significance.units.is_case[carriers_of(space.host, rows)]
        carriers = int(is_case.sum())
        read_set = hashlib.sha256(rows.data).digest()
        p_adjusted = significance.p_adjusted(rows, count, parts)
        total = space.counts[rows].sum()
        records.append((carriers, len(is_case) - carriers, total, p_adjusted, count, read_set))
    columns = {"carriers": int, "others": int, "reads": int, "p_adjusted": float, "triplets": int}
    return pd.DataFrame(records, columns=[*columns, "read_set"]).astype(columns)


def _fewest_parts(reads: MotifReads) -> np.ndarray:
    """How many triplets and 4-mers make each motif: two triplets a slot apart are a 4-mer."""
    slots, present = reads.items // CODES, reads.items != NO_ITEM
    parts, paired = present.sum(axis=1), np.zeros(len(slots), bool)
    for column in range(1, slots.shape[1]):
        adjacent = (slots[:, column - 1] == slots[:, column] + 1) & present[:, column]
        paired = adjacent & ~paired & (slots[:, column - 1] != reads.space.host.slots.edges[1])
        parts -= paired
    return parts


def _families(
    reads: MotifReads, ranked: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each motif's family, and the share of its reads that the family's prime motif matches.

    A motif joins the best family whose prime it overlaps enough, or else is a new family's prime.
    """
    primes: list[np.ndarray] = []
    families_of_read: dict[int, list[int]] = {}
    is_claimed = np.zeros(len(reads.space.counts), bool)
    families, overlaps = [], []
    for rows in reads.rows(ranked):
        claims = [f for row in rows[is_claimed[rows]].tolist() for f in families_of_read[row]]
        for family, shared in zip(*np.unique(claims, return_counts=True), strict=True):
            if shared >= LEAST_OVERLAP * min(len(rows), len(primes[family])):
                break
        else:
            family, shared = len(primes), len(rows)
            primes.append(rows.copy())
            is_claimed[rows] = True
            for row in rows.tolist():
                families_of_read.setdefault(row, []).append(family)
        families.append(int(family))
        overlaps.append(shared / len(rows))
    return np.array(families, int), np.array(overlaps), primes
