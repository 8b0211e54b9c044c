"""The Haystack Heuristic (Apeltsin 2017): a greedy search through lopsided motifs.

One step goes beyond the paper and changes no result: a motif with too few cases is not extended,
since extending can only lose cases.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpurep_kernels.motifs.index import Index, Listed
from gpurep_kernels.motifs.lots import Lots
from gpurep_kernels.motifs.tally import Counts, Tally
from gpurep_kernels.motifs.triplets import (
    CODES,
    NO_ITEM,
    SearchTooLargeError,
    is_plain,
)
from gpurep_kernels.ranges import within_budget

MAX_CANDIDATES = 20_000_000  # in one round
MAX_ROUND_ROWS = 500_000_000  # reads to scan in one round
ROWS_AT_ONCE = 250_000  # before each list is multiplied by its candidates


class Thresholds(NamedTuple):
    least_cases: int
    most_controls: int
    least_separation: int
    merges: int


class _Motifs(NamedTuple):
    items: np.ndarray  # (motif, column), padded with NO_ITEM; a 4-mer is two triplets
    roots: np.ndarray  # the list of an atomic vector that holds all the motif's reads
    controls: np.ndarray

    def select(self, which: np.ndarray | slice) -> "_Motifs":
        return _Motifs(*(column[which] for column in self))


class _Round:
    """One merging of `motifs`, whose roots have `sizes` reads. It refuses to explode."""

    def __init__(self, motifs: _Motifs, sizes: np.ndarray, is_last: bool) -> None:
        if sizes.sum() > MAX_ROUND_ROWS:
            raise SearchTooLargeError
        self.motifs, self.sizes, self.is_last = motifs, sizes, is_last
        self.merged: list[_Motifs] = []
        # Work is limited by fixed runs of motifs, so that memory has no say in what is refused.
        self.run_starts = np.array([run.start for run in within_budget(sizes, ROWS_AT_ONCE)])
        self.scanned = np.zeros(len(self.run_starts), np.int64)

    def scan(self, motifs: np.ndarray, rows: np.ndarray) -> None:
        np.add.at(self.scanned, self.run_starts.searchsorted(motifs, "right") - 1, rows)
        if self.scanned.max() > MAX_ROUND_ROWS:
            raise SearchTooLargeError

    def keep(self, children: _Motifs) -> None:
        self.merged.append(children)
        if sum(len(part.roots) for part in self.merged) > MAX_CANDIDATES:
            raise SearchTooLargeError


class Heuristic:
    """One run. `visited` counts the motifs whose separation it has tested."""

    def __init__(self, lots: Lots, is_case: np.ndarray, thresholds: Thresholds) -> None:
        self.device, self.thresholds, self.visited = lots.device, thresholds, 0
        self.tally = Tally(lots, is_case)
        self.index = Index(lots, self.device.spare_memory())

    def search(self, advance: Callable[[float], None] = lambda rounds: None) -> np.ndarray:
        """The items of every motif found, one row each."""
        counts, rows = self.tally.census(self.thresholds.least_cases)
        chosen = self._atomic_vectors(counts)
        if not len(chosen):
            return np.empty((0, 2 + 2 * self.thresholds.merges), np.int32)
        atoms, rows = counts.select(chosen), rows[chosen]
        if rows.sum() > MAX_ROUND_ROWS:
            raise SearchTooLargeError
        by_root = partial(self.index.by_root, atoms.items, rows)

        def shortest(own: np.ndarray, listed: Listed) -> _Motifs:
            source, items, controls = self._with_fourmers(atoms.select(own), listed)
            items = np.pad(
                items, ((0, 0), (0, 2 * self.thresholds.merges)), constant_values=NO_ITEM
            )
            return _Motifs(items, own[source], controls)

        motifs = _distinct(list(by_root(np.arange(len(rows)), shortest)))
        found = []
        for merges in range(self.thresholds.merges + 1):
            is_found = motifs.controls <= self.thresholds.most_controls
            found.append(motifs.items[is_found])
            if merges == self.thresholds.merges or is_found.all():
                break
            motifs, is_last = motifs.select(~is_found), merges + 1 == self.thresholds.merges
            round_ = _Round(motifs, rows[motifs.roots], is_last)
            for share in by_root(motifs.roots, partial(self._merge, round_)):
                advance(share)
            motifs = _distinct(round_.merged)
        return np.unique(np.concatenate(found), axis=0)

    def _merge(self, round_: _Round, own: np.ndarray, roots: Listed) -> float:
        """Repeat the first steps inside some motifs' reads, and join what they give to them."""
        found = self.tally.most_found(round_.sizes[own], self.thresholds.least_cases)
        costs = np.maximum(round_.sizes[own] / ROWS_AT_ONCE, found / self.tally.most_records)
        for batch in within_budget(costs, 1):
            parents = round_.motifs.select(own[batch])
            lists = roots.select(batch).having(parents.items)
            counts = self._frequent(lists)
            atoms = counts.select(self._atomic_vectors(counts))
            round_.scan(own[batch][atoms.lists], lists.sizes[atoms.lists])
            source, items, controls = self._with_fourmers(atoms, lists.select(atoms.lists))
            parents = parents.select(atoms.lists[source])
            items[(items[:, :, None] == parents.items[:, None]).any(axis=2)] = NO_ITEM
            children = _Motifs(np.hstack([items, parents.items[:, :-2]]), parents.roots, controls)
            wanted = (controls <= self.thresholds.most_controls) | (not round_.is_last)
            round_.keep(children.select(wanted & (items != NO_ITEM).any(axis=1)))
        return round_.sizes[own].sum() / round_.sizes.sum()

    def _frequent(self, lists: Listed, beside: np.ndarray | None = None) -> Counts:
        counts = self.tally.frequent(lists, self.thresholds.least_cases, beside)
        return Counts(*map(self.device.get, counts.select(is_plain(counts.items))))

    def _atomic_vectors(self, counts: Counts) -> np.ndarray:
        """Each triplet of each list at its best slot: most cases, fewest controls, and first."""
        triplets = counts.lists.astype(np.int64) * CODES + counts.items % CODES
        order = np.lexsort((counts.items, counts.controls, -counts.cases, triplets))
        best = order[np.diff(triplets[order], prepend=-1) != 0]
        return best[self._separate(counts.select(best))]

    def _with_fourmers(self, atoms: Counts, lists: Listed) -> tuple[np.ndarray, ...]:
        """The atomic vectors and their extensions by a letter: (atom, two items, controls)."""
        longer = self._frequent(lists, atoms.items)
        longer = longer.select(longer.items != atoms.items[longer.lists])
        longer = longer.select(self._separate(longer))
        source = np.append(np.arange(len(atoms.items)), longer.lists)
        second = np.append(np.full_like(atoms.items, NO_ITEM), longer.items)
        items = np.stack([atoms.items[source], second], axis=1)
        return source, items, np.append(atoms.controls, longer.controls)

    def _separate(self, counts: Counts) -> np.ndarray:
        self.visited += len(counts.items)
        return counts.cases - counts.controls >= self.thresholds.least_separation


def _distinct(parts: list[_Motifs]) -> _Motifs:
    """Each set of items once, in descending order so that the padding comes last."""
    items, roots, controls = map(np.concatenate, zip(*parts, strict=True))
    items = -np.sort(-items, axis=1)
    order = np.lexsort((roots, *items.T))
    first = order[np.diff(items[order], axis=0, prepend=NO_ITEM).any(axis=1)]
    return _Motifs(items, roots, controls).select(first)
