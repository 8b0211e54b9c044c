"""The reads of some items, within the device's memory.

If the cohort is not held there, one pass over its lots *gathers* the reads of as many items as fit.
Reads that are too many for that are *streamed*: listed anew in each lot, whenever they are used.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.motifs.lists import reads_of_items, reads_with_any, restrict
from gpurep_kernels.motifs.lots import Lot, Lots, joined, taken
from gpurep_kernels.motifs.triplets import ReadLists
from gpurep_kernels.ranges import within_budget

LISTED_ROWS = 200_000_000  # entries of the index that are held at once, if there is room
LISTS_SHARE, GATHERED_SHARE = 0.25, 0.5  # of the room
BATCHES_A_TIER = 32

Result = TypeVar("Result")


class Listed:
    """Lists of reads. Each lot that it yields has a part of every list; if `is_whole`, all."""

    def __init__(self, device: Device, lots: Callable[[], Iterable[Lot]], is_whole: bool) -> None:
        self.device, self.is_whole = device, is_whole
        self._lots = list(lots()).copy if is_whole else lots

    def __iter__(self) -> Iterator[Lot]:
        return iter(self._lots())

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.asarray(sum(lot.lists.sizes for lot in self))

    def select(self, which: np.ndarray | slice) -> "Listed":
        return self._changed(lambda lot: lot.lists.select(which))

    def having(self, items: np.ndarray) -> "Listed":
        """The reads of each list that have all the items in its row of `items`."""
        return self._changed(lambda lot: restrict(self.device, lot.reads, lot.lists, items))

    def _changed(self, change: Callable[[Lot], ReadLists]) -> "Listed":
        return Listed(
            self.device, lambda: (lot._replace(lists=change(lot)) for lot in self), self.is_whole
        )


class Index:
    """Lists reads in about half of `room` bytes. `rows` is always each item's number of reads."""

    def __init__(self, lots: Lots, room: int) -> None:
        self.lots, self.device = lots, lots.device
        self.gathered_bytes = 2 * lots.row_bytes + 24  # a read is copied twice, and numbered
        fitting = LISTS_SHARE / 4 if lots.is_held else GATHERED_SHARE / self.gathered_bytes
        self.most_rows = max(1, min(LISTED_ROWS, int(fitting * room)))
        self._last: tuple[np.ndarray, Listed] | None = None

    def batches(self, items: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """The places of the items to list at once, in roughly the given order."""
        # A pass looks only at the slots of its items, so neighbours go together.
        tiers = rows.cumsum() // (BATCHES_A_TIER * self.most_rows)
        order = np.arange(len(items)) if self.lots.is_held else np.lexsort((items, tiers))
        return [np.sort(order[batch]) for batch in within_budget(rows[order], self.most_rows)]

    def lists(self, items: np.ndarray, rows: np.ndarray) -> Listed:
        """A list for each item of a batch."""
        if self._last is None or not np.array_equal(self._last[0], items):
            if self.lots.is_held or rows.sum() > self.most_rows:
                listed = self.streamed(items)
            else:
                listed = Listed(self.device, lambda: [self._gathered(items)], is_whole=True)
            self._last = items, listed
        return self._last[1]

    def streamed(self, items: np.ndarray) -> Listed:
        """A list for each item, which takes only the memory of one lot's part."""
        self._last = None
        return Listed(
            self.device, lambda: (self._indexed(lot, items) for lot in self.lots), self.lots.is_held
        )

    def by_root(
        self,
        roots: np.ndarray,
        rows: np.ndarray,
        root_of: np.ndarray,
        work: Callable[[np.ndarray, Listed], Result],
    ) -> Iterator[Result]:
        """Yield `work(places in root_of, the reads of their roots)` for each batch of `roots`."""
        for batch in self.batches(roots, rows):
            if len(own := np.flatnonzero(np.isin(root_of, batch))):
                which = batch.searchsorted(root_of[own])
                yield work(own, self.lists(roots[batch], rows[batch]).select(which))

    def _indexed(self, lot: Lot, items: np.ndarray) -> Lot:
        return lot._replace(lists=reads_of_items(self.device, lot.reads, lot.lists.rows, items))

    def _gathered(self, items: np.ndarray) -> Lot:
        device, parts, numbers, self._last = self.device, [], [], None
        for lot, rows in reads_with_any(self.lots, items):
            parts.append(taken(device, lot.reads, rows))
            numbers.append(lot.numbered(rows))
        reads = joined(device, parts)
        del parts
        lists = reads_of_items(device, reads, device.xp.arange(len(reads.units), dtype="i4"), items)
        return Lot(reads, lists, device.xp.concatenate(numbers))
