"""Finds the reads that have some items, and how far those reads agree."""

import sys
from collections.abc import Iterator

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, heavy_kernel, kernel, team_kernel
from gpurep_kernels.motifs.lots import Lot, Lots
from gpurep_kernels.motifs.triplets import (
    CODES,
    NO_ITEM,
    OTHER,
    ReadLists,
    Slots,
    TripletReads,
    covered,
    has_item,
    item_at,
    slot_zero,
)
from gpurep_kernels.primitives import as_int

CHUNKS_A_TEAM, LEAST_CHUNK_ROWS = 2, 4096
CURSORS_SHARE, CURSOR_BYTES = 1 / 16, 12


def _wanted(device: Device, slots: Slots, items: np.ndarray) -> tuple[int, int, Array]:
    """The first and stop slots of some items, and each item's place among them, or -1."""
    low, high = int(items.min(initial=2**31 - 1)) // CODES, int(items.max(initial=0)) // CODES + 1
    places = device.xp.full(slots.edges[2] * CODES, -1, np.int32)
    places[device.put(items)] = device.xp.arange(len(items), dtype=np.int32)
    return low, high, places


@kernel
def _mark(
    index: int, reads: TripletReads, rows: Array, low: int, high: int, places: Array, marks: Array
) -> None:
    found = False
    for side in range(2):
        first, stop, zero = covered(reads, rows[index], side, 0, 1)
        for slot in range(max(first, low), min(stop, high)):
            found |= places[item_at(reads.classes, zero, slot)] >= 0
    marks[index] = found


def reads_with_any(lots: Lots, items: np.ndarray) -> Iterator[tuple[Lot, Array]]:
    """Each lot, and its listed reads that have any of the items."""
    device, wanted = lots.device, _wanted(lots.device, lots.slots, items)
    for lot in lots:
        marks = device.xp.empty(len(lot.lists.rows), np.bool_)
        device.launch(_mark, len(marks), lot.reads, lot.lists.rows, *wanted, marks)
        yield lot, lot.lists.rows[device.xp.flatnonzero(marks)]


@team_kernel(128)
def _index(
    chunk: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    reads: TripletReads,
    rows: Array,
    low: int,
    high: int,
    list_of_item: Array,
    cursors: Array,
    found: Array,
) -> None:
    """Advance a cursor for each listed item of each read; write the read if `found` has room."""
    chunks = cursors.shape[0]
    for at in range(len(rows) * chunk // chunks, len(rows) * (chunk + 1) // chunks):
        read = rows[at]
        for side in range(2):
            first, stop, zero = covered(reads, read, side, lane, lanes)
            for slot in range(max(first, low + (lane - low) % lanes), min(stop, high), lanes):
                target = list_of_item[item_at(reads.classes, zero, slot)]
                if target >= 0:
                    if len(found):
                        found[cursors[chunk, target]] = read
                    cursors[chunk, target] += 1


def reads_of_items(
    device: Device, reads: TripletReads, rows: Array, items: np.ndarray
) -> ReadLists:
    """For each of some distinct items, those of `rows` that have it: fewer than 2^31 in all."""
    fitting = int(CURSORS_SHARE * device.spare_memory()) // (CURSOR_BYTES * max(1, len(items)))
    useful = CHUNKS_A_TEAM * device.teams(_index, sys.maxsize)
    xp, chunks = device.xp, max(1, min(useful, fitting, 1 + len(rows) // LEAST_CHUNK_ROWS))
    arguments = reads, rows, *_wanted(device, reads.slots, items)
    cursors = xp.zeros((chunks, len(items)), np.int32)
    device.launch(_index, chunks, *arguments, cursors, xp.empty(0, np.int32))
    sizes = device.get(cursors.sum(axis=0, dtype=np.int64))
    stops = sizes.cumsum()
    starts = device.put((stops - sizes).astype(np.int32))
    cursors = xp.cumsum(cursors, axis=0, dtype=np.int32) - cursors + starts
    found = xp.empty(int(sizes.sum()), np.int32)
    device.launch(_index, chunks, *arguments, xp.ascontiguousarray(cursors), found)
    return ReadLists(found, stops - sizes, stops)


@heavy_kernel
def _restrict(
    task: int, reads: TripletReads, source: ReadLists, items: Array, ends: Array, found: Array
) -> None:
    end = ends[task]
    for at in range(source.starts[task], source.stops[task]):
        matches = True
        for item in items[task]:
            if item != NO_ITEM and not has_item(reads, source.rows[at], item):
                matches = False
                break
        if matches:
            found[end] = source.rows[at]
            end += 1
    ends[task] = end


def on_device(device: Device, lists: ReadLists) -> ReadLists:
    """The lists as a kernel takes them."""
    return ReadLists(lists.rows, device.put(lists.starts), device.put(lists.stops))


def restrict(device: Device, reads: TripletReads, lists: ReadLists, items: np.ndarray) -> ReadLists:
    """The reads of each list that have all the items in its row of `items`.

    The result takes as much memory as the lists would if none shared their rows.
    """
    starts = lists.sizes.cumsum() - lists.sizes
    ends, found = device.put(starts.copy()), device.xp.zeros(int(lists.sizes.sum()), np.int32)
    source = on_device(device, lists)
    device.launch(_restrict, len(starts), reads, source, device.put(items), ends, found)
    return ReadLists(found, starts, device.get(ends))


@heavy_kernel
def _reach(task: int, reads: TripletReads, lists: ReadLists, items: Array, reach: Array) -> None:
    for column in range(items.shape[1]):
        if items[task, column] == NO_ITEM:
            continue
        slot = items[task, column] // CODES
        side = 1 if slot >= reads.slots.edges[1] else 0
        for forward in range(2):
            steps, agreed = 0, True
            while agreed:
                place, letter = (slot + 3 + steps if forward else slot - 1 - steps), -1
                for at in range(lists.starts[task], lists.stops[task]):
                    read = lists.rows[at]
                    there = slot_zero(reads, read, side) + place
                    inside = reads.offsets[read] <= there < reads.offsets[read + 1]
                    found = as_int(reads.classes[there]) if inside else OTHER
                    agreed = found != OTHER and (letter < 0 or found == letter)
                    letter = found
                    if not agreed:
                        break
                steps += agreed
            reach[task, column, forward] = steps


def agreement(
    device: Device, reads: TripletReads, lists: ReadLists, items: np.ndarray
) -> np.ndarray:
    """On how many letters before and after each item its list agrees. No list is empty."""
    reach = device.xp.zeros((*items.shape, 2), np.int32)
    device.launch(_reach, len(items), reads, on_device(device, lists), device.put(items), reach)
    return device.get(reach)
