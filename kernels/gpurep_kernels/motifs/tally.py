"""Counts the case and control units that carry each item, within lists of reads."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.lists import on_device
from gpurep_kernels.motifs.triplets import (
    BASE,
    CODES,
    ReadLists,
    TripletReads,
    covered,
    is_plain,
    item_at,
)
from gpurep_kernels.primitives import as_int, atomic_add

# An item's entry in a team's table is one word. From the top: the stamp of the list (24 bits),
# the last unit seen (11), that unit's weight so far (5), and the controls and cases (12 each).
_STAMP, _UNIT, _WEIGHT, _CONTROLS = (np.uint64(shift) for shift in (40, 29, 24, 12))
_WEIGHT_BITS, _BOTH_COUNTS, _ONE_COUNT = (np.uint64(2**bits - 1) for bits in (5, 24, 12))
_STAMPS = 2**24
_END = -1


class Counts(NamedTuple):
    """The frequent items of some lists, in no order."""

    lists: Array
    items: Array
    cases: Array
    controls: Array

    def select(self, which: Any) -> "Counts":
        return Counts(*(column[which] for column in self))


@register_jitable
def _noted(entry: np.uint64, tag: np.uint64, weight: Any, least: Any, step: np.uint64) -> tuple:
    """An entry after one more read, and whether its unit has just become a carrier.

    `tag` holds the stamp and the unit. Nothing here branches, since none of it can be predicted.
    """
    zero = np.uint64(0)
    counts = entry & _BOTH_COUNTS if entry >> _STAMP == tag >> _STAMP else zero
    before = (entry >> _WEIGHT) & _WEIGHT_BITS if entry >> _UNIT == tag >> _UNIT else zero
    after = min(before + np.uint64(weight), np.uint64(least))
    is_new = (before != after) & (after == np.uint64(least))
    return tag | (after << _WEIGHT) | (counts + (step if is_new else zero)), is_new


@team_kernel(128, team_bytes=20 << 20)
def _tally(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    reads: TripletReads,
    lists: ReadLists,
    slot_ranges: Array,
    stamps: Array,
    steps: Array,
    least_cases: np.uint64,
    tables: Array,
    rows: Array,
    claimed: Array,
    counts: Counts,
) -> None:
    """`steps` is what each unit adds to an entry. `rows`, unless empty, counts items' reads."""
    table, latest = tables[team], _END
    low, high = slot_ranges[task, 0], slot_ranges[task, 1]
    for at in range(lists.starts[task], lists.stops[task]):
        read = lists.rows[at]
        step, weight = steps[reads.units[read]], reads.weights[read]
        tag = (np.uint64(stamps[task]) << _STAMP) | (np.uint64(reads.units[read]) << _UNIT)
        goal = least_cases if step == np.uint64(1) else _BOTH_COUNTS
        for side in range(2 if step else 0):
            first, stop, zero = covered(reads, read, side, lane, lanes)
            for slot in range(max(first, low + (lane - low) % lanes), min(stop, high), lanes):
                item = item_at(reads.classes, zero, slot)
                entry, is_new = _noted(table[item], tag, weight, reads.least_weight, step)
                table[item] = entry
                if rows.shape[1]:
                    rows[team, item] += 1
                if np.uint64(is_new) * (entry & _ONE_COUNT) == goal:
                    record = atomic_add(claimed, 0, 1)
                    # Until the counts are final, `cases` chains this lane's records.
                    counts.items[record], counts.cases[record] = item, latest
                    latest = record
    while latest != _END:
        record, latest = latest, as_int(counts.cases[latest])
        entry = table[counts.items[record]]
        counts.lists[record], counts.cases[record] = task, entry & _ONE_COUNT
        counts.controls[record] = (entry >> _CONTROLS) & _ONE_COUNT


class Tally:
    """Counts items under one labelling. Without `count_controls`, `frequent` skips their reads."""

    def __init__(
        self, device: Device, reads: TripletReads, is_case: np.ndarray, count_controls: bool = True
    ) -> None:
        self.device, self.reads, self.slots = device, reads, reads.slots.edges[2]
        steps = np.where(is_case, 1, 1 << int(_CONTROLS)).astype(np.uint64)
        self.census_steps = device.put(steps)
        self.steps = device.put(steps * (is_case | count_controls))
        teams = device.teams(_tally, sys.maxsize)
        self.tables = device.xp.zeros((teams, self.slots * CODES), np.uint64)
        self.next_stamp = 1

    def census(self, units: ReadLists, least_cases: int) -> tuple[Counts, np.ndarray]:
        """The frequent items of all reads, given a list for each unit, and each item's rows."""
        device, rows = self.device, self.device.xp.zeros(self.tables.shape, np.int32)
        self.tables.fill(0)
        stamps, self.next_stamp = np.ones(len(units.starts), np.int64), 2
        self._launch(units, None, stamps, self.census_steps, int(_BOTH_COUNTS), rows, 0)
        total = device.get(self.tables.sum(axis=0))  # the counts cannot carry into other fields
        cases, controls = (
            (each & _ONE_COUNT).astype(np.int32) for each in (total, total >> _CONTROLS)
        )
        items = np.flatnonzero(cases >= least_cases).astype(np.int32)
        items = items[is_plain(items)]
        counts = Counts(np.zeros_like(items), items, cases[items], controls[items])
        return counts, device.get(rows.sum(axis=0))[items]

    def frequent(
        self, lists: ReadLists, least_cases: int, slot_ranges: np.ndarray | None = None
    ) -> Counts:
        """The items that `least_cases` carry within each list, in all slots or a range each.

        The result is on the device, and includes items that are not `is_plain`.
        """
        count, no_rows = len(lists.starts), self.device.xp.empty((0, 0), np.int32)
        # Each frequent item takes `least_cases` of the lists' triplets.
        room = int(lists.sizes.sum()) * (self.slots if slot_ranges is None else 3) // least_cases
        room = min(room, count * self.slots * CODES)
        if self.next_stamp + count > _STAMPS:
            self.tables.fill(0)
            self.next_stamp = 1
        stamps = self.next_stamp + np.arange(count)
        self.next_stamp += count
        counts, found = self._launch(
            lists, slot_ranges, stamps, self.steps, least_cases, no_rows, room
        )
        return counts.select(slice(found))

    def _launch(
        self,
        lists: ReadLists,
        slot_ranges: np.ndarray | None,
        stamps: np.ndarray,
        steps: Array,
        least_cases: int,
        rows: Array,
        room: int,
    ) -> tuple[Counts, int]:
        device = self.device
        if slot_ranges is None:
            slot_ranges = np.tile([0, self.slots], (len(stamps), 1))
        counts = Counts(*(device.xp.empty(room, np.int32) for _ in Counts._fields))
        claimed = device.xp.zeros(1, np.int64)
        device.launch(
            _tally,
            len(stamps),
            *(self.reads, on_device(device, lists), device.put(slot_ranges.astype(np.int64))),
            *(
                device.put(stamps),
                steps,
                np.uint64(least_cases),
                self.tables,
                rows,
                claimed,
                counts,
            ),
        )
        return counts, int(claimed[0])


@team_kernel(128)
def _count_letters(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    reads: TripletReads,
    lists: ReadLists,
    counts: Array,
) -> None:
    for at in range(lists.starts[task], lists.stops[task]):
        for side in range(2):
            first, stop, zero = covered(reads, lists.rows[at], side, lane, lanes)
            for slot in range(first, stop, lanes):
                counts[task, np.uint64(slot), reads.classes[np.uint64(zero + slot)]] += 1


def letter_counts(device: Device, reads: TripletReads, lists: ReadLists) -> np.ndarray:
    """Rows by (list, slot, class of the letter there)."""
    counts = device.xp.zeros((len(lists.starts), reads.slots.edges[2], BASE), np.int32)
    device.launch(_count_letters, len(counts), reads, on_device(device, lists), counts)
    return device.get(counts)
