"""Visits every motif of up to three items that enough units carry.

Each motif is grown from its rarest item, the root, within that item's reads. Roots come rarest
first: they are cheap, and what they find can raise the threshold for the dearer ones.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from gpurep_kernels.kernel import Array
from gpurep_kernels.motifs.index import Index, Listed
from gpurep_kernels.motifs.lots import Lots
from gpurep_kernels.motifs.presence import MAX_PARTNERS, Recorder, Triangles
from gpurep_kernels.motifs.tally import Tally
from gpurep_kernels.motifs.triplets import CODES, SearchTooLargeError
from gpurep_kernels.ranges import steps, within_budget

MAX_ROOT_WORDS = 400_000_000
WORDS_A_BATCH_ROW = 8  # of `Device.batch_rows`: a CPU's triangles then stay in its cache
ROOT_COST_IN_ROWS = 200
TRIANGLES_SHARE = 0.25  # of the room
MOST_PARTNERS_AT_ONCE = 0.25  # as a share of `Tally.most_records`, since sorting them takes more

Advance = Callable[[float], None]


class Roots(NamedTuple):
    """The frequent items, commonest first, with their possible cases and their reads."""

    items: np.ndarray
    cases: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, lots: Lots, possible_cases: np.ndarray, least_cases: int) -> "Roots":
        counts, rows = Tally(lots, possible_cases).census(least_cases)
        order = np.argsort(-rows, kind="stable")
        return cls(counts.items[order], counts.cases[order], rows[order])

    @property
    def shares(self) -> np.ndarray:
        """Roughly, each one's share of the work."""
        costs = self.rows + ROOT_COST_IN_ROWS
        return costs / max(1, costs.sum())


class Visitor(Protocol):
    """Takes triangles that between them hold every motif with `least_cases`, which it may raise."""

    least_cases: int

    def visit(self, triangles: Triangles) -> None: ...


class Walk:
    """Makes the triangles of `roots`, which are known by their ranks."""

    def __init__(self, lots: Lots, possible_cases: np.ndarray, roots: Roots) -> None:
        self.lots, self.device, self.roots, self.shares = lots, lots.device, roots, roots.shares
        self.recorder = Recorder(lots, len(possible_cases))
        self.tally = Tally(lots, possible_cases, count_controls=False)
        rank_of = np.full(lots.slots.edges[2] * CODES, len(roots.items), np.int32)
        rank_of[roots.items] = np.arange(len(roots.items))
        self.items, self.rank_of = self.device.put(roots.items), self.device.put(rank_of)
        room = self.device.spare_memory()
        self.index, self.most_words = Index(lots, room), max(1, int(TRIANGLES_SHARE * room) // 8)

    def through(self, ranks: np.ndarray, visitor: Visitor, advance: Advance) -> None:
        """Show the visitor the triangles of some roots, given rarest first."""
        index, items, rows = self.index, self.roots.items, self.roots.rows
        words = self.recorder.words_needed(ranks + 1)
        # A common root's triangles are smaller than its reads, so one pass can serve far more.
        is_streamed = self._takes_all(ranks) & (8 * words < index.gathered_bytes * rows[ranks])
        is_streamed &= not self.lots.is_held
        listed, streamed = ranks[~is_streamed], ranks[is_streamed]
        for batch in index.batches(items[listed], rows[listed]):
            self._of_listed(listed[batch], visitor, advance)
        for run in within_budget(self._streaming_costs(streamed), 1):
            if len(live := self._live(streamed[run], visitor)):
                self._of_roots(index.streamed(items[live]), live, visitor)
            advance(self.shares[streamed[run]].sum())

    def _streaming_costs(self, ranks: np.ndarray) -> np.ndarray:
        """The share of the memory for triangles, lists or partners, whichever is most."""
        words = self.recorder.words_needed(ranks + 1) / self.most_words
        lists = self.roots.rows[ranks] * self.lots.largest_share * 4 / (8 * self.most_words)
        return np.maximum.reduce([words, lists, self._partner_costs(ranks + 1)])

    def _partner_costs(self, partners: np.ndarray) -> np.ndarray:
        return partners / (MOST_PARTNERS_AT_ONCE * self.tally.most_records)

    def _live(self, ranks: np.ndarray, visitor: Visitor) -> np.ndarray:
        return ranks[self.roots.cases[ranks] >= visitor.least_cases]

    def _takes_all(self, ranks: np.ndarray) -> np.ndarray:
        """A common root has few commoner items, and taking them all is cheaper than sifting."""
        words = self.recorder.words_needed(ranks + 1)
        return words < np.minimum(32 * self.roots.rows[ranks], 2**25)

    def _of_listed(self, ranks: np.ndarray, visitor: Visitor, advance: Advance) -> None:
        everything, ranks = self.shares[ranks].sum(), self._live(ranks, visitor)
        advance(everything - self.shares[ranks].sum())
        if not len(ranks):
            return
        rows = self.roots.rows[ranks]
        listed = self.index.lists(self.roots.items[ranks], rows)
        partners = np.where(
            self._takes_all(ranks), ranks + 1, self.tally.most_found(rows, visitor.least_cases)
        )
        costs = (rows + ROOT_COST_IN_ROWS) / self.device.batch_rows
        for batch in within_budget(np.maximum(costs, self._partner_costs(partners)), 1):
            live = self.roots.cases[ranks[batch]] >= visitor.least_cases
            if live.any():
                self._of_roots(listed.select(batch).select(live), ranks[batch][live], visitor)
            advance(self.shares[ranks[batch]].sum())

    def _of_roots(self, listed: Listed, ranks: np.ndarray, visitor: Visitor) -> None:
        partners, counts = self._partners(listed, ranks, visitor.least_cases)
        words, offsets = self.recorder.words_needed(counts), np.append(0, counts.cumsum())
        if counts.max() > MAX_PARTNERS or words.max() > MAX_ROOT_WORDS:
            raise SearchTooLargeError
        budget = WORDS_A_BATCH_ROW * self.device.batch_rows if listed.is_whole else self.most_words
        for batch in within_budget(words, min(budget, self.most_words)):
            some = partners[int(offsets[batch.start]) : int(offsets[batch.stop])]
            if words[batch.start] <= self.most_words:
                visitor.visit(self.recorder.record(listed.select(batch), some, counts[batch]))
                continue
            for few in self._split(some):
                visitor.visit(self.recorder.record(listed.select(batch), few, np.array([len(few)])))

    def _partners(
        self, listed: Listed, ranks: np.ndarray, least_cases: int
    ) -> tuple[Array, np.ndarray]:
        """Each root followed by the commoner items that could join it, and how many those are."""
        xp, put, takes_all = self.device.xp, self.device.put, self._takes_all(ranks)
        owner, rank = map(put, steps(np.zeros_like(ranks), (ranks + 1) * takes_all, 1))
        if len(sifted := np.flatnonzero(~takes_all)):
            frequent = self.tally.frequent(listed.select(sifted), least_cases)
            owner = xp.concatenate([owner, put(sifted)[frequent.lists]])
            rank = xp.concatenate([rank, self.rank_of[frequent.items]])
        root_rank = put(ranks)[owner]
        place = (rank + 1) * (rank != root_rank)  # the root first, then the commonest
        keys = xp.sort((owner << 32 | place)[rank <= root_rank])
        owner, place = keys >> 32, keys & 0xFFFFFFFF
        counts = np.diff(self.device.get(xp.searchsorted(owner, xp.arange(len(ranks) + 1))))
        return self.items[xp.where(place == 0, put(ranks)[owner], place - 1)], counts

    def _split(self, partners: Array) -> Iterator[Array]:
        """For a root whose triangle is too large: itself with each two blocks of its partners."""
        sizes = np.arange(64, len(partners) + 64, 64)
        most = int(sizes[self.recorder.words_needed(sizes) <= self.most_words].max(initial=64))
        step = (most - 1) // 2
        blocks = [partners[first : first + step] for first in range(1, len(partners), step)]
        for pair in combinations(blocks, min(2, len(blocks))):
            yield self.device.xp.concatenate([partners[:1], *pair])
