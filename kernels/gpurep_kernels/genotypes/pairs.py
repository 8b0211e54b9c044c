"""Compares people with one another: alleles shared by state, and the relationship matrix."""

from collections.abc import Callable, Iterator

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import GPU_BLOCK_CELLS, slots_of, unpack, within_memory
from gpurep_kernels.kernel import Array, heavy_kernel, team_kernel
from gpurep_kernels.learning.algebra import share
from gpurep_kernels.primitives import popcount

DEPTH = 8  # words of 64 variants that are compared before the counts are stored
TILE_ROWS, TILE_COLUMNS = 16, 256
PAIRS_AT_ONCE = {"cpu": 1 << 21, "gpu": 1 << 25}
PAIR_BYTES, CELL_BYTES = 64, 12  # with what is worked out from them
PANEL = 1024  # people whose products are made at once


@heavy_kernel
def _transpose(index: int, words: Array, planes: Array) -> None:
    tiles, stacks = planes.shape[0], planes.shape[1]
    word, w = index // (tiles * 16), index % (tiles * 16)
    for place in range(16):
        high = same = np.uint64(0)
        if w < words.shape[1]:
            for bit in range(min(64, len(words) - 64 * word)):
                code = np.uint64(words[64 * word + bit, w] >> 2 * place)
                high |= ((code >> np.uint64(1)) & np.uint64(1)) << np.uint64(bit)
                same |= (~(code ^ (code >> np.uint64(1))) & np.uint64(1)) << np.uint64(bit)
        at = 2 * TILE_COLUMNS * (word % DEPTH) + w % 16 * 16 + place
        planes[w // 16, word // DEPTH % stacks, at] = high
        planes[w // 16, word // DEPTH % stacks, at + TILE_COLUMNS] = same


@team_kernel(lanes=TILE_COLUMNS)
def _compare(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    planes: Array,
    first: int,
    out: Array,
) -> None:
    groups = (len(out) + TILE_ROWS - 1) // TILE_ROWS
    tile, top = index // groups, index % groups * TILE_ROWS
    if tile * TILE_COLUMNS >= first + top + TILE_ROWS:
        return
    for stack in range(planes.shape[1]):
        theirs = planes[tile, stack]
        for row in range(top, min(top + TILE_ROWS, len(out))):
            ours, counts = planes[(first + row) // TILE_COLUMNS, stack], out[row, tile]
            i = np.uint64((first + row) % TILE_COLUMNS)
            for j in share(lane, lanes, TILE_COLUMNS):
                called = opposed = half = np.uint64(0)
                for depth in range(DEPTH):
                    high, same = np.uint64(512 * depth), np.uint64(512 * depth + 256)
                    a, a_same = ours[high + i], ours[same + i]
                    b, b_same = theirs[high + j], theirs[same + j]
                    both = (a | a_same) & (b | b_same)
                    called += popcount(both)
                    opposed += popcount(a_same & b_same & (a ^ b))
                    half += popcount(both & (a_same ^ b_same))
                counts[j] += opposed
                counts[j + np.uint64(256)] += half
                counts[j + np.uint64(512)] += called


def shared_states(device: Device, words: Array, people: int) -> Iterator[tuple[int, Array]]:
    """Yield a first row, and (IBS 0, IBS 1, both called) x rows x people up to the last row.

    Only entries on and below the diagonal are meant.
    """
    tiles, stacks = -(-people // TILE_COLUMNS), -(-len(words) // (64 * DEPTH))
    planes = device.xp.empty((tiles, stacks, 2 * DEPTH * TILE_COLUMNS), np.uint64)
    device.launch(_transpose, stacks * DEPTH * tiles * 16, words, planes)
    size = max(TILE_ROWS, within_memory(device, PAIRS_AT_ONCE[device.name], PAIR_BYTES) // people)
    for first in range(0, people, size):
        stop = min(first + size, people)
        reach = -(-stop // TILE_COLUMNS)
        out = device.xp.zeros((stop - first, reach, 3 * TILE_COLUMNS), np.uint32)
        device.launch(_compare, reach * -(-len(out) // TILE_ROWS), planes, first, out)
        counts = out.reshape(len(out), reach, 3, TILE_COLUMNS).transpose(2, 0, 1, 3)
        yield first, counts.reshape(3, len(out), -1)[..., :stop]


def relationships(
    device: Device, words: Array, tables: np.ndarray, people: int, advance: Callable[[float], None]
) -> Array:
    """People x people: the mean product of the tables' entries, over variants that both have."""
    xp, slots = device.xp, device.put(slots_of(people))
    entries, matrix = device.put(tables.astype(np.float32)), xp.zeros((people, people), np.float32)
    cells = within_memory(device, GPU_BLOCK_CELLS if device.name == "gpu" else 1 << 24, CELL_BYTES)
    size = max(1, cells // people)
    for start in range(0, len(words), size):
        rows = slice(start, start + size)
        values = xp.take(unpack(device, words[rows], entries[rows]), slots, axis=1).T
        for top in range(0, people, PANEL):
            stop, panel = top + PANEL, values[top : top + PANEL]
            matrix[top:stop, top:stop] += xp.matmul(panel, panel.T)  # NumPy computes one triangle
            if top:
                matrix[top:stop, :top] += xp.matmul(panel, values[:top].T)
        advance(len(entries[rows]))
    for first, counts in shared_states(device, words, people):
        stop = counts.shape[2]
        means = matrix[first:stop, :stop] / xp.maximum(counts[2], 1).astype(np.float32)
        order, square = xp.arange(stop - first), means[:, first:]
        means[:, first:] = xp.where(order[:, None] >= order, square, square.T)
        matrix[first:stop, :stop] = means
        matrix[:first, first:stop] = means[:, :first].T
    return matrix
