"""Counts the case and control units that carry each item, within lists of reads."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.lists import on_device
from gpurep_kernels.motifs.triplets import (
    BASE,
    CODES,
    MAX_WEIGHT,
    ReadLists,
    TripletReads,
    covered,
    is_plain,
    item_at,
)
from gpurep_kernels.primitives import atomic_add

# The columns of a team's table of items.
STAMP, UNIT_AND_WEIGHT, ROWS, CASE, CONTROL = range(5)
_UNIT_STEP = 2 * MAX_WEIGHT
_END = -1


class Counts(NamedTuple):
    """The frequent items of some lists, in no order."""

    lists: Array
    items: Array
    cases: Array
    controls: Array

    def select(self, which: np.ndarray) -> "Counts":
        return Counts(*(column[which] for column in self))


@register_jitable
def _note(table: Array, item: int, stamp: int, unit: int, weight: int, least: int) -> bool:
    """Add a read to an item's entry, and say whether its unit has just become a carrier."""
    if table[item, STAMP] != stamp:
        table[item, STAMP], table[item, UNIT_AND_WEIGHT] = stamp, -_UNIT_STEP
        table[item, ROWS] = table[item, CASE] = table[item, CONTROL] = 0
    table[item, ROWS] += 1
    before = table[item, UNIT_AND_WEIGHT] - unit * _UNIT_STEP
    if before < 0 or before >= _UNIT_STEP:
        before = 0
    table[item, UNIT_AND_WEIGHT] = unit * _UNIT_STEP + min(before + weight, least)
    return before < least <= before + weight


@team_kernel(128, max_teams=64)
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
    is_case: Array,
    count_controls: bool,
    least_cases: int,
    tables: Array,
    claimed: Array,
    counts: Counts,
) -> None:
    """Entries with another stamp are stale, so the table is never cleared."""
    table, stamp, latest = tables[team], stamps[task], _END
    low, high = slot_ranges[task, 0], slot_ranges[task, 1]
    for at in range(lists.starts[task], lists.stops[task]):
        read = lists.rows[at]
        unit, weight = reads.units[read], reads.weights[read]
        kind = CASE if is_case[unit] else CONTROL
        for side in range(2 if is_case[unit] or count_controls else 0):
            first, stop, zero = covered(reads, read, side, lane, lanes)
            for slot in range(max(first, low + (lane - low) % lanes), min(stop, high), lanes):
                item = item_at(reads.classes, zero, slot)
                if _note(table, item, stamp, unit, weight, reads.least_weight):
                    table[item, kind] += 1
                    if kind == CASE and table[item, CASE] == least_cases:
                        record = atomic_add(claimed, 0, 1)
                        if record < len(counts.items):
                            # Until the counts are final, `cases` chains this lane's records.
                            counts.items[record], counts.cases[record] = item, latest
                            latest = record
    while latest != _END:
        record, latest = latest, np.int64(counts.cases[latest])
        entry = table[counts.items[record]]
        counts.lists[record] = task
        counts.cases[record], counts.controls[record] = entry[CASE], entry[CONTROL]


class Tally:
    """Counts items under one labelling. Without `count_controls`, `frequent` skips their reads."""

    def __init__(
        self, device: Device, reads: TripletReads, is_case: np.ndarray, count_controls: bool = True
    ) -> None:
        self.device, self.reads, self.is_case = device, reads, device.put(is_case)
        self.count_controls = count_controls
        self.slots = reads.slots.edges[2]
        teams = device.teams(_tally, _tally.max_teams)
        self.tables = device.xp.zeros((teams, self.slots * CODES, 5), np.int32)
        self.stamp = 0

    def census(self, units: ReadLists, least_cases: int) -> tuple[Counts, np.ndarray]:
        """The frequent items of all reads, given a list for each unit, and each item's rows."""
        self.stamp += 1
        self._launch(units, None, np.full(len(units.starts), self.stamp), True, 0, 0)
        total = self.device.xp.zeros((self.slots * CODES, 3), np.int32)
        for team in range(len(self.tables)):
            total += self.tables[team, :, ROWS:] * (self.tables[team, :, :1] == self.stamp)
        rows, cases, controls = self.device.get(total).T
        items = np.flatnonzero(cases >= least_cases).astype(np.int32)
        items = items[is_plain(items)]
        return Counts(np.zeros_like(items), items, cases[items], controls[items]), rows[items]

    def frequent(
        self, lists: ReadLists, least_cases: int, slot_ranges: np.ndarray | None = None
    ) -> Counts:
        """The items that `least_cases` carry within each list, in all slots or a range each."""
        count = len(lists.starts)
        room = count * (self.slots * 4 if slot_ranges is None else 8)
        while True:
            stamps = self.stamp + 1 + np.arange(count)
            self.stamp += count
            counts, needed = self._launch(
                lists, slot_ranges, stamps, self.count_controls, least_cases, room
            )
            if needed <= room:
                counts = Counts(*(self.device.get(column[:needed]) for column in counts))
                return counts.select(is_plain(counts.items))
            room = needed

    def _launch(
        self,
        lists: ReadLists,
        slot_ranges: np.ndarray | None,
        stamps: np.ndarray,
        count_controls: bool,
        least_cases: int,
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
            *(device.put(stamps), self.is_case, count_controls, int(least_cases)),
            *(self.tables, claimed, counts),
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
