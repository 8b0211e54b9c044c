"""Moves two-bit calls about, counts them, and turns them into numbers.

Numbers for people lie in *slots*: person i is at (i % 16) * width + i // 16. One shift then
decodes a whole run of words, which a CPU vectorises and a GPU reads as neighbours.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, heavy_kernel, team_kernel
from gpurep_kernels.learning.algebra import share
from gpurep_kernels.primitives import popcount

LOW_BITS = np.uint32(0x55555555)
CPU_BLOCK, GPU_BLOCK_CELLS = 256, 1 << 28  # the most that is unpacked at once
BLOCK_SHARE = 1 / 4  # of the spare memory
MOST_IN_A_BYTE = 255
SUM_PARTS = 256  # fixed, so that sums round alike on every device


def within_memory(device: Device, most: int, bytes_each: int) -> int:
    """How many things to take in a block: `most`, unless memory is short."""
    return max(1, min(most, int(BLOCK_SHARE * device.spare_memory()) // bytes_each))


def width_of(people: int) -> int:
    """Words in a row: whole vectors of 16, unless the row is shorter than one."""
    words = -(-people // 16)
    return words if words < 16 else -(-words // 16) * 16


def slots_of(people: int) -> np.ndarray:
    word, place = np.divmod(np.arange(people), 16)
    return place * width_of(people) + word


def pack(codes: np.ndarray) -> np.ndarray:
    """Rows x people of two-bit codes, as words."""
    padded = np.zeros((len(codes), 16 * width_of(codes.shape[1])), np.uint8)
    padded[:, : codes.shape[1]] = codes
    four = padded.view(np.uint32)
    return (four | four >> 6 | four >> 12 | four >> 18).astype(np.uint8).view(np.uint32)


def by_code(values: np.ndarray, missing: Any) -> np.ndarray:
    """Tables for `decode`, from rows of the values of 0, 1 and 2 copies, and that of no call."""
    none, one, two = values.T
    return np.column_stack([two, np.broadcast_to(missing, len(values)), one, none])


@register_jitable(forceinline=True)
def decode(word: Any, place: Any, table: tuple) -> Any:
    """The table's entry for the code of one person in a word."""
    low = np.uint32(word & np.uint32(1 << 2 * place)) != 0
    high = np.uint32(word & np.uint32(2 << 2 * place)) != 0
    two, missing, one, none = table
    return (none if low else one) if high else (missing if low else two)


@register_jitable(forceinline=True)
def table_of(tables: Array, row: Any) -> tuple:
    return tables[row, 0], tables[row, 1], tables[row, 2], tables[row, 3]


@register_jitable(forceinline=True)
def add_variant(lane: int, lanes: int, row: Array, table: tuple, sums: Array) -> None:
    """Add a variant's values to 16 x width `sums`."""
    for place in range(16):
        own = sums[place]
        for w in share(lane, lanes, len(row)):
            own[w] += decode(row[w], place, table)


@heavy_kernel
def _select(variant: int, words: Array, runs: Array, out: Array) -> None:
    source, target = words[variant], out[variant]
    for r in range(len(runs)):
        target[runs[r, 3]] |= ((source[runs[r, 0]] >> runs[r, 1]) & runs[r, 2]) << runs[r, 4]


def select_people(device: Device, words: Array, people: np.ndarray) -> Array:
    """The words of those people, in that order. Neighbours move together."""
    places = np.arange(len(people))
    first = np.flatnonzero(
        (np.diff(people, prepend=-2) != 1) | (people % 16 == 0) | (places % 16 == 0)
    )
    masks = (1 << 2 * np.diff(first, append=len(people))) - 1
    runs = [people[first] // 16, people[first] % 16 * 2, masks, first // 16, first % 16 * 2]
    out = device.xp.zeros((len(words), width_of(len(people))), np.uint32)
    device.launch(_select, len(words), words, device.put(np.stack(runs, 1).astype(np.uint32)), out)
    return out


@heavy_kernel
def _count(variant: int, words: Array, masks: Array, out: Array) -> None:
    row = words[variant]
    for group in range(len(masks)):
        mask = masks[group]
        lows = highs = both = np.uint32(0)
        for w in range(len(row)):
            low, high = np.uint32(row[w] & mask[w]), np.uint32((row[w] >> 1) & mask[w])
            lows = np.uint32(lows + popcount(low))
            highs = np.uint32(highs + popcount(high))
            both = np.uint32(both + popcount(np.uint32(low & high)))
        out[variant, group, 0] = both
        out[variant, group, 1] = highs - both
        out[variant, group, 3] = lows - both


def count_calls(device: Device, words: Array, groups: np.ndarray) -> np.ndarray:
    """Groups x variants x (0, 1, 2 copies, no call), for a boolean groups x people."""
    out = device.xp.zeros((len(words), len(groups), 4), np.int32)
    device.launch(_count, len(words), words, device.put(pack(groups)), out)
    counts = device.get(out).transpose(1, 0, 2)
    counts[..., 2] = groups.sum(axis=1)[:, None] - counts[..., 0] - counts[..., 1] - counts[..., 3]
    return counts


@team_kernel(lanes=256)
def _count_missing(
    part: int, team: int, lane: int, lanes: int, shared: Array, words: Array, out: Array
) -> None:
    for variant in range(part * MOST_IN_A_BYTE, min((part + 1) * MOST_IN_A_BYTE, len(words))):
        row = words[variant]
        for place in range(4):
            own = out[part, place]
            for w in share(lane, lanes, len(row)):
                missing = np.uint32(row[w] & ~(row[w] >> 1))
                own[w] += np.uint32((missing >> 2 * place) & 0x01010101)


def count_missing(device: Device, words: Array, people: int) -> np.ndarray:
    """The calls that each person lacks. A word counts for four people at once, a byte for each."""
    out = device.xp.zeros((-(-len(words) // MOST_IN_A_BYTE), 4, words.shape[1]), np.uint32)
    device.launch(_count_missing, len(out), words, out)
    return device.get(out).view(np.uint8).sum(axis=0, dtype=np.int32).T.ravel()[:people]


@team_kernel(lanes=256)
def _sum(
    part: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    words: Array,
    tables: Array,
    out: Array,
) -> None:
    size = (len(words) + len(out) - 1) // len(out)
    for variant in range(part * size, min((part + 1) * size, len(words))):
        add_variant(lane, lanes, words[variant], table_of(tables, variant), out[part])


def sum_variants(device: Device, words: Array, tables: np.ndarray, people: int) -> np.ndarray:
    """For each person, the sum over variants of the table's entry, in the tables' type."""
    parts = min(SUM_PARTS, 1 + len(words) // 512)
    out = device.xp.zeros((parts, 16, words.shape[1]), tables.dtype)
    device.launch(_sum, parts, words, device.put(tables), out)
    return device.get(out).sum(axis=0).ravel()[slots_of(people)]


@team_kernel(lanes=256)
def _unpack(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    words: Array,
    tables: Array,
    out: Array,
) -> None:
    row, table = words[index], table_of(tables, index)
    for place in range(16):
        own = out[index, place]
        for w in share(lane, lanes, len(row)):
            own[w] = decode(row[w], place, table)


def unpack(device: Device, words: Array, tables: Array) -> Array:
    """Variants x slots of the tables' entries."""
    out = device.xp.empty((len(words), 16, words.shape[1]), tables.dtype)
    device.launch(_unpack, len(words), words, tables, out)
    return out.reshape(len(words), -1)


class Blocks:
    """Runs a job on slices of variants: large ones in turn on a GPU, small ones on each core."""

    def __init__(self, device: Device, words: Array) -> None:
        self.threads = getattr(device, "threads", 1)
        self.device = CpuDevice() if self.threads > 1 else device
        size = CPU_BLOCK if device.name == "cpu" else GPU_BLOCK_CELLS // (16 * words.shape[1])
        size = within_memory(device, size, 64 * words.shape[1] * self.threads)
        self.slices = [slice(first, first + size) for first in range(0, len(words), size)]
        self.libraries = ThreadpoolController()

    def run(self, job: Callable[[Device, slice], None]) -> None:
        def work(thread: int) -> None:
            for rows in self.slices[thread :: self.threads]:
                job(self.device, rows)

        with self.libraries.limit(limits=1), ThreadPoolExecutor(self.threads) as pool:
            others = [pool.submit(work, thread) for thread in range(1, self.threads)]
            work(0)
            for other in others:
                other.result()
