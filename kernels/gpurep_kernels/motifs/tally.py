"""Counts the case and control units that carry each item, within lists of reads."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.index import Listed
from gpurep_kernels.motifs.lists import on_device, restrict
from gpurep_kernels.motifs.lots import Lots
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
from gpurep_kernels.ranges import within_budget

# An item's entry in a team's table is one word. From the top: the stamp of the list (24 bits),
# the last unit seen (11), that unit's weight so far (5), and the controls and cases (12 each).
_STAMP, _UNIT, _WEIGHT, _CONTROLS = (np.uint64(shift) for shift in (40, 29, 24, 12))
_WEIGHT_BITS, _BOTH_COUNTS, _ONE_COUNT = (np.uint64(2**bits - 1) for bits in (5, 24, 12))
_STAMPS = 2**24
_END = -1
_ANY = 0  # as `least_cases`: every item that a case or a control carries
RECORDS_SHARE, RECORD_BYTES, MOST_RECORDS = 1 / 8, 16, 2**30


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
    watched = _ONE_COUNT if least_cases else _BOTH_COUNTS
    for at in range(lists.starts[task], lists.stops[task]):
        read = lists.rows[at]
        step, weight = steps[reads.units[read]], reads.weights[read]
        tag = (np.uint64(stamps[task]) << _STAMP) | (np.uint64(reads.units[read]) << _UNIT)
        goal = least_cases if step == np.uint64(1) else _BOTH_COUNTS
        goal = goal if least_cases else step
        for side in range(2 if step else 0):
            first, stop, zero = covered(reads, read, side, lane, lanes)
            for slot in range(max(first, low + (lane - low) % lanes), min(stop, high), lanes):
                item = item_at(reads.classes, zero, slot)
                entry, is_new = _noted(table[item], tag, weight, reads.least_weight, step)
                table[item] = entry
                if rows.shape[1]:
                    rows[team, item] += 1
                if np.uint64(is_new) * (entry & watched) == goal:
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

    def __init__(self, lots: Lots, is_case: np.ndarray, count_controls: bool = True) -> None:
        self.lots, self.device, self.slots = lots, lots.device, lots.slots.edges[2]
        steps = np.where(is_case, 1, 1 << int(_CONTROLS)).astype(np.uint64)
        self.census_steps = self.device.put(steps)
        self.steps = self.device.put(steps * (is_case | count_controls))
        teams = self.device.teams(_tally, sys.maxsize)
        # Written now, so that the memory counts as taken.
        self.tables = self.device.xp.full((teams, self.slots * CODES), 0, np.uint64)
        self.most_records = min(
            MOST_RECORDS, RECORDS_SHARE * self.device.spare_memory() / RECORD_BYTES
        )
        self.next_stamp = 1

    def census(self, least_cases: int) -> tuple[Counts, np.ndarray]:
        """The frequent items of all reads, and each item's rows."""
        device, xp = self.device, self.device.xp
        rows, all_rows = xp.zeros(self.tables.shape, np.int32), xp.zeros(self.slots * CODES, "i8")
        self.tables.fill(0)
        self.next_stamp, unsummed = 2, 0
        for reads, units, _ in self.lots:
            if (unsummed := unsummed + len(units.rows)) >= 2**31:
                all_rows, unsummed = all_rows + rows.sum(axis=0), len(units.rows)
                rows.fill(0)
            stamps, never = np.ones(len(units.starts), np.int64), int(_BOTH_COUNTS)
            self._launch(reads, units, None, stamps, self.census_steps, never, rows, 0)
        all_rows += rows.sum(axis=0)
        del rows
        total = device.get(self.tables.sum(axis=0))  # the counts cannot carry into other fields
        items = np.flatnonzero(total & _ONE_COUNT >= least_cases).astype(np.int32)
        items = items[is_plain(items)]
        cases, controls = (
            (each & _ONE_COUNT).astype(np.int32)
            for each in (total[items], total[items] >> _CONTROLS)
        )
        return Counts(np.zeros_like(items), items, cases, controls), device.get(all_rows)[items]

    def frequent(
        self, listed: Listed, least_cases: int, beside: np.ndarray | None = None
    ) -> Counts:
        """The items that `least_cases` carry within each list.

        Given an item for each list in `beside`, only the reads that have it count, and only the
        slots next to it. The result is on the device, and includes items that are not `is_plain`.
        """
        device = self.device
        total = Counts(*(device.xp.empty(0, np.int32) for _ in Counts._fields))
        for reads, lists, _ in listed:
            found = self._in_lot(reads, lists, least_cases if listed.is_whole else _ANY, beside)
            total = Counts(*map(device.xp.concatenate, zip(total, *found, strict=True)))
            if not listed.is_whole:
                total = Counts(*map(device.put, _summed(Counts(*map(device.get, total)))))
        return total if listed.is_whole else total.select(total.cases >= least_cases)

    def most_found(self, sizes: np.ndarray, least_cases: int, slots: int | None = None) -> Array:
        """A bound on lists' frequent items, each of which takes `least_cases` of the triplets."""
        slots = slots or self.slots
        return np.minimum(sizes * slots // max(1, least_cases), slots * CODES)

    def _in_lot(
        self, reads: TripletReads, lists: ReadLists, least_cases: int, beside: np.ndarray | None
    ) -> Iterator[Counts]:
        no_rows = self.device.xp.empty((0, 0), np.int32)
        rooms = self.most_found(lists.sizes, least_cases, None if beside is None else 3)
        costs = rooms if beside is None else rooms + lists.sizes * 4 / RECORD_BYTES
        for batch in within_budget(costs + MOST_RECORDS / (_STAMPS - 1), self.most_records):
            some, ranges = lists.select(batch), None
            if beside is not None:
                some = restrict(self.device, reads, some, beside[batch, None])
                slots, edges = beside[batch] // CODES, np.array(reads.slots.edges)
                side = (slots >= edges[1]).astype(int)
                ranges = np.stack([slots - 1, slots + 2], axis=1)
                ranges = ranges.clip(edges[side, None], edges[side + 1, None])
            count = len(some.starts)
            if self.next_stamp + count > _STAMPS:
                self.tables.fill(0)
                self.next_stamp = 1
            stamps, room = self.next_stamp + np.arange(count), int(rooms[batch].sum())
            self.next_stamp += count
            found = self._launch(
                reads, some, ranges, stamps, self.steps, least_cases, no_rows, room
            )
            yield found._replace(lists=found.lists + np.int32(batch.start))

    def _launch(
        self,
        reads: TripletReads,
        lists: ReadLists,
        slot_ranges: np.ndarray | None,
        stamps: np.ndarray,
        steps: Array,
        least_cases: int,
        rows: Array,
        room: int,
    ) -> Counts:
        device = self.device
        if slot_ranges is None:
            slot_ranges = np.tile([0, self.slots], (len(stamps), 1))
        counts = Counts(*(device.xp.empty(room, np.int32) for _ in Counts._fields))
        claimed = device.xp.zeros(1, np.int64)
        device.launch(
            _tally,
            len(stamps),
            *(reads, on_device(device, lists), device.put(slot_ranges.astype(np.int64))),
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
        found = int(claimed[0])
        return Counts(*(column[:found].copy() for column in counts))


def _summed(counts: Counts) -> Counts:
    """One record for each item of each list."""
    keys = counts.lists.astype(np.int64) << 32 | counts.items
    _, first, record = np.unique(keys, return_index=True, return_inverse=True)
    sums = (np.bincount(record, column).astype(np.int32) for column in counts[2:])
    return Counts(counts.lists[first], counts.items[first], *sums)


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


def letter_counts(lots: Lots) -> np.ndarray:
    """Rows by (unit, slot, class of the letter there)."""
    device, parts = lots.device, []
    for reads, units, _ in lots:
        counts = device.xp.zeros((len(units.starts), reads.slots.edges[2], BASE), np.int32)
        device.launch(_count_letters, len(counts), reads, on_device(device, units), counts)
        parts.append(device.get(counts))
    return np.concatenate(parts)
