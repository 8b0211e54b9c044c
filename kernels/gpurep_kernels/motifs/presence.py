"""Records, for one root item, which pairs of other items each unit has in one read with it.

A root's *partners* are numbered from 0, the root itself. Bit `z` of row `y` in a unit's triangle
says that the unit carries the root with partners `y` and `z`; so column 0 holds the motifs of two
items, and its top the root alone. One read sets all its pairs by ORing one row into others, 64
motifs to an instruction. A *cell* is one word of the triangle.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.lists import on_device
from gpurep_kernels.motifs.triplets import (
    CODES,
    MAX_SLOTS,
    ReadLists,
    TripletReads,
    covered,
    item_at,
)
from gpurep_kernels.primitives import atomic_add, barrier
from gpurep_kernels.ranges import steps

MAX_PARTNERS = 32_768 - 64
ROWS_A_TASK = 4096
# A team's fast memory holds one read: its row of bits, and the list of its partners.
_COUNT = MAX_PARTNERS // 64
_LIST = _COUNT + 1


class Triangles(NamedTuple):
    """Root `r` has `partners[partner_offsets[r]:partner_offsets[r + 1]]`.

    Its triangles start at `words[bases[r]]`, `cells[r]` words a unit. Where carriers need more
    than one read, further sets of triangles follow: the last is for one read, the first for all.
    """

    partners: Array
    partner_offsets: Array
    cells: Array
    bases: Array
    words: Array  # uint64
    units: int


@register_jitable
def row_start(y: Any) -> Any:
    """The first cell of row `y`, which has `y // 64 + 1` of them."""
    block = y >> 6
    return (32 * block + (y & 63)) * (block + 1)


@register_jitable
def _team_add(shared: Array, index: Any, amount: np.uint64, lanes: int) -> Any:
    if lanes > 1:
        return atomic_add(shared, index, amount)
    old = shared[index]  # a lone lane is spared the cost of locking
    shared[index] = old + amount
    return old


@register_jitable
def _first_of_unit(reads: TripletReads, rows: Array, start: int, stop: int, unit: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if reads.units[rows[middle]] < unit:
            start = middle + 1
        else:
            stop = middle
    return start


@team_kernel(64, shared_size=_LIST + MAX_SLOTS, shared_dtype=np.uint64, max_teams=512)
def _record(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    reads: TripletReads,
    lists: ReadLists,
    tasks: Array,
    numbering: Array,
    triangles: Triangles,
) -> None:
    root, number_of, words = tasks[task, 0], numbering[team], triangles.words
    partners = triangles.partners[
        triangles.partner_offsets[root] : triangles.partner_offsets[root + 1]
    ]
    for number in range(lane, len(partners), lanes):
        number_of[partners[number]] = number
    cells, one = triangles.cells[root], np.uint64(1)
    level_step = np.uint64(cells * triangles.units)
    start = _first_of_unit(reads, lists.rows, lists.starts[root], lists.stops[root], tasks[task, 1])
    for at in range(
        start, _first_of_unit(reads, lists.rows, start, lists.stops[root], tasks[task, 2])
    ):
        read = lists.rows[at]
        for word in range(lane, (len(partners) + 63) // 64, lanes):
            shared[word] = 0
        shared[_COUNT] = 0
        barrier()
        for side in range(2):
            first, stop, zero = covered(reads, read, side, lane, lanes)
            for slot in range(first, stop, lanes):
                number = np.int64(number_of[item_at(reads.classes, zero, slot)])
                if number >= 0:
                    _team_add(shared, np.uint64(number >> 6), one << np.uint64(number & 63), lanes)
                    shared[np.uint64(_LIST) + _team_add(shared, _COUNT, one, lanes)] = number
        barrier()
        base = triangles.bases[root] + reads.units[read] * cells
        for _ in range(reads.weights[read]):
            for entry in range(lane, np.int64(shared[_COUNT]), lanes):
                y = np.int64(shared[np.uint64(_LIST + entry)])
                _add_row(words, base + row_start(y), shared, y, reads.least_weight, level_step)
        barrier()
    barrier()
    for number in range(lane, len(partners), lanes):
        number_of[partners[number]] = -1


@register_jitable
def _add_row(words: Array, start: int, row: Array, y: int, levels: int, step: np.uint64) -> None:
    for word in range((y >> 6) + 1):
        cell, bits = np.uint64(start + word), row[np.uint64(word)]
        for _ in range(levels - 1):
            words[cell] |= words[cell + step] & bits
            cell += step
        words[cell] |= bits


class Recorder:
    """Fills triangles for batch after batch of roots."""

    def __init__(self, device: Device, reads: TripletReads, units: int) -> None:
        self.device, self.reads, self.units = device, reads, units
        shape = device.teams(_record, _record.max_teams), reads.slots.edges[2] * CODES
        self.numbering = device.xp.full(shape, -1, np.int16)
        self.words = device.xp.empty(0, np.uint64)

    def words_needed(self, partner_counts: np.ndarray) -> np.ndarray:
        return row_start(partner_counts) * self.units * self.reads.least_weight

    def record(self, lists: ReadLists, partners: np.ndarray, counts: np.ndarray) -> Triangles:
        """The triangles of roots with these reads, and `counts` each of `partners`."""
        device, ends = self.device, np.append(0, self.words_needed(counts).cumsum())
        if len(self.words) < ends[-1]:
            self.words = device.xp.empty(int(ends[-1]), np.uint64)
        self.words[: int(ends[-1])] = 0
        layout = partners, np.append(0, counts.cumsum()), row_start(counts), ends
        triangles = Triangles(*map(device.put, layout), self.words, self.units)
        pieces = np.clip(lists.sizes // ROWS_A_TASK, 1, self.units)
        root, piece = steps(np.zeros_like(pieces), pieces, 1)
        first_unit, stop_unit = (self.units * each // pieces[root] for each in (piece, piece + 1))
        tasks = device.put(np.stack([root, first_unit, stop_unit], axis=1))
        lists = on_device(device, lists)
        device.launch(_record, len(root), self.reads, lists, tasks, self.numbering, triangles)
        return triangles
