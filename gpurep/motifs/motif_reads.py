"""The reads of the motifs that a search has found."""

from collections.abc import Iterator
from os.path import commonprefix

import numpy as np

from gpurep.backend import spare_memory
from gpurep.io.stash import Stash, Ticket
from gpurep.motifs.notation import Motif
from gpurep.motifs.space import Flanks, SearchSpace
from gpurep.progress import stage
from gpurep_kernels.motifs.index import Index, Listed
from gpurep_kernels.motifs.lists import agreement, restrict
from gpurep_kernels.motifs.lots import Lot, taken
from gpurep_kernels.motifs.triplets import CODES, NO_ITEM, TripletReads, slot_zero
from gpurep_kernels.ranges import steps, within_budget

ROWS_AT_ONCE = 20_000_000
SHARE, BYTES_A_ROW = 1 / 8, 48  # of the spare memory, for a batch's lists and for all kept reads


class MotifReads:
    """Finds the reads of many motifs, each a row of `items`, and keeps their numbers in a stash.

    With `extend`, it also notes the letters beside each item on which all the reads agree.
    """

    def __init__(self, space: SearchSpace, items: np.ndarray, *, extend: bool) -> None:
        self.space, self.items, self.device, self.extend = space, items, space.device, extend
        self._tickets: list[list[Ticket]] = [[] for _ in items]
        self._flanks: dict[int, Flanks] = {}
        if len(items):
            rarity = np.where(items == NO_ITEM, np.inf, space.rows_with(items))
            self._find(items[np.arange(len(items)), rarity.argmin(axis=1)])

    def rows(self, motif: int) -> np.ndarray:
        """The numbers of a motif's reads, ascending."""
        return self._stash.get(*self._tickets[motif])

    def extended(self, motif: int) -> Motif:
        """A motif with its parts lengthened for as long as all its reads agree."""
        return self.space.motif(self.items[motif], self._flanks[motif])

    def _find(self, rarest: np.ndarray) -> None:
        roots, root_of = np.unique(rarest, return_inverse=True)
        rows, room = self.space.rows_with(roots), self.device.spare_memory()
        sizes, self._stash = rows[root_of], Stash(SHARE * spare_memory())
        budget = min(ROWS_AT_ONCE, SHARE * min(room, spare_memory()) / BYTES_A_ROW)

        def work(own: np.ndarray, listed: Listed) -> int:
            for lot in listed:
                for batch in within_budget(lot.lists.sizes, budget):
                    some = own[batch]
                    lists = restrict(
                        self.device, lot.reads, lot.lists.select(batch), self.items[some]
                    )
                    found = lists.sizes > 0
                    self._keep(some[found], lot._replace(lists=lists.select(found)))
            return sizes[own].sum()

        with stage("Finding the motifs' reads", sizes.sum()) as advance:
            for done in Index(self.space.lots, room).by_root(roots, rows, root_of, work):
                advance(done)

    def _keep(self, motifs: np.ndarray, lot: Lot) -> None:
        if not len(motifs):
            return
        device, lists = self.device, lot.lists
        rows = lists.rows[device.put(steps(lists.starts, lists.stops, 1)[1])]
        numbers = np.split(device.get(lot.numbered(rows)), lists.sizes.cumsum()[:-1])
        for motif, own in zip(motifs.tolist(), numbers, strict=True):
            self._tickets[motif].append(self._stash.put(own))
        if self.extend:
            for motif, flanks in zip(motifs.tolist(), self._agreed(motifs, lot), strict=True):
                both = zip(flanks, self._flanks.get(motif, flanks), strict=True)
                self._flanks[motif] = [commonprefix(pair) or b"" for pair in both]  # noqa: RUF071

    def _agreed(self, motifs: np.ndarray, lot: Lot) -> Iterator[Flanks]:
        device, items = self.device, self.items[motifs]
        reaches = agreement(device, lot.reads, lot.lists, items).tolist()
        examples = taken(device, lot.reads, lot.lists.rows[device.put(lot.lists.starts)])
        examples = TripletReads._make([*map(device.get, examples[:-2]), *examples[-2:]])
        letters = examples.classes.tobytes()
        for read, (own, reach) in enumerate(zip(items.tolist(), reaches, strict=True)):
            flanks = []
            for item, (back, forward) in zip(own, reach, strict=True):
                if item != NO_ITEM:
                    slot = item // CODES
                    at = slot_zero(examples, read, int(slot >= examples.slots.edges[1])) + slot
                    flanks += [letters[at - back : at][::-1], letters[at + 3 : at + 3 + forward]]
            yield flanks
