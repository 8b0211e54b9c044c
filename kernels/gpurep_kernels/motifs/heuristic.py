"""The Haystack Heuristic (Apeltsin 2017): a greedy search through lopsided motifs.

One step goes beyond the paper and changes no result: a motif with too few cases is not extended,
since extending can only lose cases.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.motifs.lists import reads_of_items, restrict
from gpurep_kernels.motifs.tally import Counts, Tally
from gpurep_kernels.motifs.triplets import (
    CODES,
    NO_ITEM,
    ReadLists,
    SearchTooLargeError,
    TripletReads,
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


class Heuristic:
    """One run. `visited` counts the motifs whose separation it has tested."""

    def __init__(
        self, device: Device, reads: TripletReads, is_case: np.ndarray, thresholds: Thresholds
    ) -> None:
        self.device, self.reads, self.thresholds = device, reads, thresholds
        self.tally = Tally(device, reads, is_case)
        self.visited = 0

    def search(
        self, units: ReadLists, advance: Callable[[float], None] = lambda rounds: None
    ) -> np.ndarray:
        """The items of every motif found, one row each, given a list of reads for each unit."""
        counts, rows = self.tally.census(units, self.thresholds.least_cases)
        chosen = self._atomic_vectors(counts)
        if rows[chosen].sum() > MAX_ROUND_ROWS:
            raise SearchTooLargeError
        atoms = counts.select(chosen)
        roots = reads_of_items(self.device, self.reads, units.rows, atoms.items)
        source, items, controls = self._with_fourmers(atoms, roots)
        padding = np.full((len(items), 2 * self.thresholds.merges), NO_ITEM, np.int32)
        motifs = _distinct([_Motifs(np.hstack([items, padding]), source, controls)])
        found = []
        for merges in range(self.thresholds.merges + 1):
            is_found = motifs.controls <= self.thresholds.most_controls
            found.append(motifs.items[is_found])
            if merges == self.thresholds.merges or is_found.all():
                break
            motifs = self._merge(
                motifs.select(~is_found), roots, merges + 1 == self.thresholds.merges
            )
            advance(1)
        return np.unique(np.concatenate(found), axis=0)

    def _merge(self, motifs: _Motifs, roots: ReadLists, is_last: bool) -> _Motifs:
        """Repeat the first steps inside each motif's reads, and join what they give to it."""
        sizes, merged = roots.sizes[motifs.roots], []
        if sizes.sum() > MAX_ROUND_ROWS:
            raise SearchTooLargeError
        for batch in within_budget(sizes, ROWS_AT_ONCE):
            parents = motifs.select(batch)
            lists = restrict(self.device, self.reads, roots.select(parents.roots), parents.items)
            counts = self._frequent(lists)
            atoms = counts.select(self._atomic_vectors(counts))
            if lists.sizes[atoms.lists].sum() > MAX_ROUND_ROWS:
                raise SearchTooLargeError
            narrowed = restrict(
                self.device, self.reads, lists.select(atoms.lists), atoms.items[:, None]
            )
            source, items, controls = self._with_fourmers(atoms, narrowed)
            parents = parents.select(atoms.lists[source])
            items[(items[:, :, None] == parents.items[:, None]).any(axis=2)] = NO_ITEM
            children = _Motifs(np.hstack([items, parents.items[:, :-2]]), parents.roots, controls)
            wanted = (controls <= self.thresholds.most_controls) | (not is_last)
            merged.append(children.select(wanted & (items != NO_ITEM).any(axis=1)))
            if sum(len(part.roots) for part in merged) > MAX_CANDIDATES:
                raise SearchTooLargeError
        return _distinct(merged)

    def _frequent(self, lists: ReadLists, slot_ranges: np.ndarray | None = None) -> Counts:
        counts = self.tally.frequent(lists, self.thresholds.least_cases, slot_ranges)
        return Counts(*map(self.device.get, counts.select(is_plain(counts.items))))

    def _atomic_vectors(self, counts: Counts) -> np.ndarray:
        """Each triplet of each list at its best slot: most cases, fewest controls, and first."""
        triplets = counts.lists.astype(np.int64) * CODES + counts.items % CODES
        order = np.lexsort((counts.items, counts.controls, -counts.cases, triplets))
        best = order[np.diff(triplets[order], prepend=-1) != 0]
        return best[self._separate(counts.select(best))]

    def _with_fourmers(self, atoms: Counts, lists: ReadLists) -> tuple[np.ndarray, ...]:
        """The atomic vectors and their extensions by a letter: (atom, two items, controls)."""
        slots, edges = atoms.items // CODES, np.array(self.reads.slots.edges)
        side = (slots >= edges[1]).astype(int)
        ranges = np.stack([slots - 1, slots + 2], axis=1).clip(
            edges[side, None], edges[side + 1, None]
        )
        longer = self._frequent(lists, ranges)
        longer = longer.select(longer.items != atoms.items[longer.lists])
        longer = longer.select(self._separate(longer))
        source = np.append(np.arange(len(slots)), longer.lists)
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
