"""Visits every motif of up to three items that enough units carry.

Each motif is grown from its rarest item, the root, within that item's reads. Roots come rarest
first: they are cheap, and what they find can raise the threshold for the dearer ones.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array
from gpurep_kernels.motifs.judging import Findings, judge, labellings
from gpurep_kernels.motifs.lists import reads_of_items
from gpurep_kernels.motifs.presence import MAX_PARTNERS, Recorder, Triangles
from gpurep_kernels.motifs.tally import Tally
from gpurep_kernels.motifs.triplets import (
    CODES,
    NO_ITEM,
    ReadLists,
    SearchTooLargeError,
    TripletReads,
)
from gpurep_kernels.ranges import steps, within_budget

LISTED_ROWS = 200_000_000  # entries of the index that are held at once
MAX_ROOT_WORDS = 400_000_000
WORDS_A_BATCH_ROW = 8  # of `Device.batch_rows`: a CPU's triangles then stay in its cache
ROOT_COST_IN_ROWS = 200

Advance = Callable[[float], None]


class _Walk:
    """Yields triangles that between them hold every motif with `least_cases` possible cases.

    The caller may raise `least_cases` between batches.
    """

    def __init__(
        self, device: Device, reads: TripletReads, possible_cases: np.ndarray, least_cases: int
    ) -> None:
        self.device, self.reads, self.least_cases = device, reads, least_cases
        self.recorder = Recorder(device, reads, len(possible_cases))
        self.tally = Tally(device, reads, possible_cases, count_controls=False)

    def triangles(self, units: ReadLists, advance: Advance) -> Iterator[Triangles]:
        counts, rows = self.tally.census(units, self.least_cases)
        order = np.argsort(-rows, kind="stable")
        items, cases, rows = counts.items[order], counts.cases[order], rows[order].astype(int)
        rank_of = np.full(self.reads.slots.edges[2] * CODES, len(items), np.int32)
        rank_of[items] = np.arange(len(items))
        ranked = self.device.put(items), self.device.put(rank_of)
        costs, rarest_first = rows + ROOT_COST_IN_ROWS, np.arange(len(items))[::-1]
        shares = costs / costs.sum()
        for listed in within_budget(rows[::-1], LISTED_ROWS):
            ranks = rarest_first[listed]
            lists = reads_of_items(self.device, self.reads, units.rows, items[ranks])
            for batch in within_budget(costs[ranks], self.device.batch_rows):
                live = cases[ranks[batch]] >= self.least_cases
                if live.any():
                    roots = lists.select(batch).select(live)
                    yield from self._of_roots(roots, ranks[batch][live], *ranked)
                advance(shares[ranks[batch]].sum())

    def _of_roots(
        self, lists: ReadLists, ranks: np.ndarray, items: Array, rank_of: Array
    ) -> Iterator[Triangles]:
        # A common root has few commoner items, and taking them all is cheaper than sifting them.
        takes_all = self.recorder.words_needed(ranks + 1) < np.minimum(32 * lists.sizes, 2**25)
        sifted = np.flatnonzero(~takes_all)
        frequent = self.tally.frequent(lists.select(sifted), self.least_cases)
        xp, put = self.device.xp, self.device.put
        owner, rank = map(put, steps(np.zeros_like(ranks), (ranks + 1) * takes_all, 1))
        owner = xp.concatenate([owner, put(sifted)[frequent.lists]])
        rank, root_rank = xp.concatenate([rank, rank_of[frequent.items]]), put(ranks)[owner]
        place = (rank + 1) * (rank != root_rank)  # the root first, then the commonest
        keys = xp.sort((owner << 32 | place)[rank <= root_rank])
        owner, place = keys >> 32, keys & 0xFFFFFFFF
        partners = items[xp.where(place == 0, put(ranks)[owner], place - 1)]
        counts = np.diff(self.device.get(xp.searchsorted(owner, xp.arange(len(ranks) + 1))))
        words, offsets = self.recorder.words_needed(counts), np.append(0, counts.cumsum())
        if counts.max() > MAX_PARTNERS or words.max() > MAX_ROOT_WORDS:
            raise SearchTooLargeError
        for batch in within_budget(words, WORDS_A_BATCH_ROW * self.device.batch_rows):
            some = partners[int(offsets[batch.start]) : int(offsets[batch.stop])]
            yield self.recorder.record(lists.select(batch), some, counts[batch])


def find_motifs(
    device: Device,
    reads: TripletReads,
    units: ReadLists,
    is_case: np.ndarray,
    least_cases: int,
    most_controls: int,
    *,
    max_hits: int,
    may_raise: bool,
    advance: Advance = lambda share: None,
) -> tuple[np.ndarray, int]:
    """Every motif that meets the thresholds, and in which each item removes some control.

    Beyond `max_hits`, `least_cases` is raised if `may_raise`, so the result is always complete.

    Returns
    -------
    Each motif's items, descending and padded with NO_ITEM, and the final `least_cases`.
    """
    xp, labels = device.xp, labellings(device, is_case[None], most_controls)
    walk, hits = _Walk(device, reads, is_case, least_cases), np.empty((0, 5), np.int32)
    buffer, best = xp.empty((max_hits, 5), np.int32), xp.zeros(most_controls + 1, np.int32)
    for triangles in walk.triangles(units, advance):
        while True:
            findings = Findings(best, buffer, xp.zeros(1, np.int64))
            judge(device, triangles, labels, np.array([walk.least_cases]), findings)
            if len(hits) + (found := int(findings.claimed[0])) <= max_hits:
                break
            if not may_raise:
                raise SearchTooLargeError
            walk.least_cases += 1
            hits = hits[hits[:, 3] >= walk.least_cases]
        hits = np.concatenate([hits, device.get(buffer[:found])]) if found else hits
    return _irredundant(hits), walk.least_cases


def _irredundant(hits: np.ndarray) -> np.ndarray:
    """The kernel cannot see a motif without its root; drop the hits that gain nothing by theirs."""
    controls_of = {
        tuple(sorted({*items} - {NO_ITEM}, reverse=True)): controls
        for *items, _, controls in hits.tolist()
    }
    kept = [
        items + (NO_ITEM,) * (3 - len(items))
        for items, controls in sorted(controls_of.items())
        if not any(
            controls_of.get(fewer) == controls
            for size in range(1, len(items))
            for fewer in combinations(items, size)
        )
    ]
    return np.array(kept, np.int32).reshape(-1, 3)


def best_by_labelling(
    device: Device,
    reads: TripletReads,
    units: ReadLists,
    is_case: np.ndarray,
    least_cases: int,
    most_controls: int,
    leaders: int,
    advance: Advance = lambda share: None,
) -> tuple[np.ndarray, int]:
    """The most cases of any motif, by (row of `is_case`, number of controls), in one search.

    The threshold rises to what the best `leaders` labellings have reached with no control, and is
    returned too. Entries below it are 0, and so are those that do not beat column 0.
    """
    xp, labels = device.xp, labellings(device, is_case, most_controls)
    walk = _Walk(device, reads, is_case.max(axis=0), least_cases)
    best = np.zeros((len(is_case), most_controls + 1), np.int32)
    findings = Findings(
        xp.zeros(best.size, np.int32), xp.empty((0, 5), np.int32), xp.zeros(1, np.int64)
    )
    for triangles in walk.triangles(units, advance):
        judge(device, triangles, labels, np.maximum(best[:, 0] + 1, walk.least_cases), findings)
        best = -device.get(findings.negated_best).reshape(best.shape)
        walk.least_cases = max(walk.least_cases, int(np.sort(best[:, 0])[-leaders]))
    best[:, 1:] *= best[:, 1:] > best[:, :1]
    return best * (best >= walk.least_cases), walk.least_cases
