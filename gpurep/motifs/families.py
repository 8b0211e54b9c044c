"""Scores one direction's hits, and gathers those that match much the same reads."""

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gpurep.motifs.hits import Hits
from gpurep.motifs.motif_reads import MotifReads
from gpurep.motifs.significance import LEVEL, Significance
from gpurep.motifs.space import SearchSpace
from gpurep.motifs.statistics import fisher, mev, ratio_bound
from gpurep.progress import stage
from gpurep_kernels.motifs.triplets import CODES, NO_ITEM

Prime = Callable[[], np.ndarray]  # gives the reads of a family's prime motif
LEAST_OVERLAP = 0.3  # of the smaller motif's reads; in Apeltsin 2017 the family's least was 0.36


def scored(
    space: SearchSpace, hits: Hits, significance: Significance, *, extend: bool, directions: int
) -> tuple[pd.DataFrame, list[Prime]]:
    """The motifs, best first, and the reads of each family's prime motif.

    With `extend`, motifs are lengthened, and of those with the very same reads only one is kept.
    `directions` is how many were searched, which `p_adjusted` allows for.
    """
    reads = MotifReads(space, hits.items, extend=extend)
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
    table["motif"] = (
        [str(reads.extended(each)) for each in table.index] if extend else table["core"]
    )
    table = table.drop_duplicates("motif")
    table["family"], table["overlap"], primes = _families(reads, table.index.to_numpy())
    return table, primes


def _measured(reads: MotifReads, significance: Significance) -> pd.DataFrame:
    space, records = reads.space, []
    triplets = (reads.items != NO_ITEM).sum(axis=1)
    with stage("Testing motifs", len(triplets)) as advance:
        for motif, (count, parts) in enumerate(zip(triplets, _fewest_parts(reads), strict=True)):
            rows = reads.rows(motif)
            is_case = significance.units.is_case[space.carriers(rows, space.counts)]
            carriers = int(is_case.sum())
            read_set = hashlib.sha256(rows.data).digest()
            p_adjusted = significance.p_adjusted(rows, count, parts)
            total = int(space.counts[rows].sum())
            records.append((carriers, len(is_case) - carriers, total, p_adjusted, count, read_set))
            advance(1)
    columns = {"carriers": int, "others": int, "reads": int, "p_adjusted": float, "triplets": int}
    return pd.DataFrame(records, columns=[*columns, "read_set"]).astype(columns)


def _fewest_parts(reads: MotifReads) -> np.ndarray:
    """How many triplets and 4-mers make each motif: two triplets a slot apart are a 4-mer."""
    slots, present = reads.items // CODES, reads.items != NO_ITEM
    parts, paired = present.sum(axis=1), np.zeros(len(slots), bool)
    for column in range(1, slots.shape[1]):
        adjacent = (slots[:, column - 1] == slots[:, column] + 1) & present[:, column]
        paired = adjacent & ~paired & (slots[:, column - 1] != reads.space.lots.slots.edges[1])
        parts -= paired
    return parts


def _families(reads: MotifReads, ranked: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Prime]]:
    """Each motif's family, and the share of its reads that the family's prime motif matches.

    A motif joins the best family whose prime it overlaps enough, or else is a new family's prime.
    """
    primes: list[Prime] = []
    # Each read has the number of a set: the families whose primes match it.
    sets: list[tuple[int, ...]] = [()]
    set_of_read = np.zeros(len(reads.space.counts), np.uint8)
    sizes: list[int] = []
    families, overlaps = [], []
    for motif in ranked.tolist():
        rows, claims = reads.rows(motif), Counter[int]()
        numbers, counts = np.unique(set_of_read[rows], return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            for family in sets[number]:
                claims[family] += count
        for family, shared in sorted(claims.items()):
            if shared >= LEAST_OVERLAP * min(len(rows), sizes[family]):
                break
        else:
            family, shared = len(primes), len(rows)
            primes.append(partial(reads.rows, motif))
            sizes.append(len(rows))
            renumbered = len(sets) + numbers.searchsorted(set_of_read[rows])
            sets += [(*sets[number], family) for number in numbers]
            set_of_read = set_of_read.astype(np.min_scalar_type(len(sets)), copy=False)
            set_of_read[rows] = renumbered
        families.append(family)
        overlaps.append(shared / len(rows))
    return np.array(families, int), np.array(overlaps), primes
