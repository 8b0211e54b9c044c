"""Records, for one root item, which pairs of other items each unit has in one read with it.

A root's *partners* are numbered from 0, the root itself. Bit `z` of row `y` in a unit's triangle
says that the unit carries the root with partners `y` and `z`; so column 0 holds the motifs of two
items, and its top the root alone. One read sets all its pairs by ORing one row into others, 64
motifs to an instruction. A *cell* is one word of the triangle.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.index import Listed
from gpurep_kernels.motifs.lists import on_device
from gpurep_kernels.motifs.lots import Lots
from gpurep_kernels.motifs.triplets import (
    CODES,
    ReadLists,
    TripletReads,
    covered,
    item_at,
)
from gpurep_kernels.primitives import as_int, atomic_or, barrier, lowest_bit
from gpurep_kernels.ranges import steps

MAX_PARTNERS = 32_768 - 64
ROWS_A_TASK, MOST_SHARES = 256, 1024
NO_PARTNER = MAX_PARTNERS  # its bit lies past the end of every row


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
def _set_bit(row: Array, number: Any, lanes: int) -> None:
    word, bit = np.uint64(number >> 6), np.uint64(1) << np.uint64(number & 63)
    if lanes == 1:
        row[word] |= bit  # a lone lane is spared the lock, and the branch
    elif number != NO_PARTNER:
        atomic_or(row, word, bit)


@register_jitable
def _first_of_unit(reads: TripletReads, rows: Array, start: int, stop: int, unit: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if reads.units[rows[middle]] < unit:
            start = middle + 1
        else:
            stop = middle
    return start


@register_jitable
def _add_read(
    words: Array,
    base: int,
    row: Array,
    width: int,
    own_bits: np.uint64,
    level_below: int,
    lanes: int,
) -> None:
    """OR a read's row into the rows of its partners; in an upper level, only where it repeats."""
    for block in range(width):
        partners = row[np.uint64(block)] & own_bits
        for word in range(block + 1 if partners else 0):
            bits, first = row[np.uint64(word)], base + row_start(64 * block) + word
            left = partners if bits else np.uint64(0)
            while left:
                cell = np.uint64(first + lowest_bit(left) * (block + 1))
                repeated = words[cell + np.uint64(level_below)] if level_below else bits
                if lanes == 1:
                    words[cell] |= bits & repeated
                else:
                    atomic_or(words, cell, bits & repeated)  # a GPU need not wait for this form
                left &= left - np.uint64(1)


@team_kernel(64, shared_size=NO_PARTNER // 64 + 1, shared_dtype=np.uint64, team_bytes=4 << 20)
def _record(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    row: Array,
    reads: TripletReads,
    lists: ReadLists,
    tasks: Array,
    numbering: Array,
    triangles: Triangles,
) -> None:
    root, number_of, offsets = tasks[task, 0], numbering[team], triangles.partner_offsets
    partners = triangles.partners[offsets[root] : offsets[root + 1]]
    for number in range(lane, len(partners), lanes):
        number_of[partners[number]] = number
    own_bits = np.uint64(0)
    for bit in range(lane, 64, lanes):
        own_bits |= np.uint64(1) << np.uint64(bit)
    width, level = (len(partners) + 63) // 64, triangles.cells[root] * triangles.units
    start = _first_of_unit(reads, lists.rows, lists.starts[root], lists.stops[root], tasks[task, 1])
    stop = _first_of_unit(reads, lists.rows, start, lists.stops[root], tasks[task, 2])
    share, shares, size = tasks[task, 3], tasks[task, 4], stop - start
    for at in range(start + size * share // shares, start + size * (share + 1) // shares):
        read = lists.rows[at]
        for word in range(lane, width, lanes):
            row[word] = 0
        barrier()
        for side in range(2):
            first, last, zero = covered(reads, read, side, lane, lanes)
            for slot in range(first, last, lanes):
                _set_bit(row, as_int(number_of[item_at(reads.classes, zero, slot)]), lanes)
        barrier()
        for _ in range(reads.weights[read]):
            base = triangles.bases[root] + reads.units[read] * triangles.cells[root]
            for _ in range(reads.least_weight - 1):
                _add_read(triangles.words, base, row, width, own_bits, level, lanes)
                base += level
            _add_read(triangles.words, base, row, width, own_bits, 0, lanes)
        barrier()
    barrier()
    for number in range(lane, len(partners), lanes):
        number_of[partners[number]] = NO_PARTNER


class Recorder:
    """Fills triangles for batch after batch of roots."""

    def __init__(self, lots: Lots, units: int) -> None:
        self.device, self.least_weight, self.units = lots.device, lots.least_weight, units
        shape = self.device.teams(_record, sys.maxsize), lots.slots.edges[2] * CODES
        self.numbering = self.device.xp.full(shape, NO_PARTNER, np.int16)
        self.words = self.device.xp.empty(0, np.uint64)

    def words_needed(self, partner_counts: np.ndarray) -> np.ndarray:
        return row_start(partner_counts) * self.units * self.least_weight

    def record(self, listed: Listed, partners: Array, counts: np.ndarray) -> Triangles:
        """The triangles of roots with these reads, and `counts` each of `partners`."""
        device, ends = self.device, np.append(0, self.words_needed(counts).cumsum())
        if len(self.words) < ends[-1]:
            del self.words  # first, so that there is room
            self.words = device.xp.empty(int(ends[-1]), np.uint64)
        self.words[: int(ends[-1])] = 0
        offsets, cells, bases = map(
            device.put, (np.append(0, counts.cumsum()), row_start(counts), ends)
        )
        triangles = Triangles(partners, offsets, cells, bases, self.words, self.units)
        for reads, lists, _ in listed:
            tasks = device.put(self._tasks(lists.sizes, listed.is_whole))
            lists = on_device(device, lists)
            device.launch(_record, len(tasks), reads, lists, tasks, self.numbering, triangles)
        return triangles

    def _tasks(self, sizes: np.ndarray, is_whole: bool) -> np.ndarray:
        """Rows of a root, its first and stop units, and which of how many shares of their reads."""
        # A lot has too few units to fill a GPU. Its teams write atomically, so can share a unit.
        by_share = not is_whole and self.device.name == "gpu" and self.least_weight == 1
        pieces = np.clip(sizes // ROWS_A_TASK, 1, MOST_SHARES if by_share else self.units)
        root, piece = steps(np.zeros_like(pieces), pieces * (sizes > 0), 1)
        own, only = (piece, pieces[root]), (0 * piece, 0 * piece + 1)
        (part, parts), share = (only, own) if by_share else (own, only)
        units = (self.units * each // parts for each in (part, part + 1))
        return np.stack([root, *units, *share], axis=1)
