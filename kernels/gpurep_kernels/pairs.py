"""The all-pairs scan: finds the pairs of clusters, within groups, that are closer than a bound.

Neighbours are the case of one member a cluster.
"""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.chains import (
    NONE,
    Chains,
    Edges,
    bound_above,
    bound_for,
    farthest,
    live_edges,
    singletons,
)
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, PLANES, Packed, mismatches, word_of
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.primitives import atomic_add, barrier, lowest_bit
from gpurep_kernels.ranges import steps

LANES = 128
ROWS_A_LANE = 4  # each column that is loaded serves this many rows
TASK_ROWS = LANES * ROWS_A_LANE
TASK_COLUMNS = 16_384
TILE = 512  # columns held in the team's fast memory
SPAN = 32  # columns that one bit mask covers
# A CPU thread claims slots for edges in runs, since cores are slow to share a counter.
SLOTS_A_CLAIM = {"cpu": 64, "gpu": 1}


@register_jitable
def _near_masks(tile: Array, start: int, rows: tuple, radius: np.uint32) -> tuple:
    """For each of four rows, a bit for each of SPAN columns that is within `radius` of it."""
    m0 = m1 = m2 = m3 = np.uint32(0)
    for offset in range(SPAN):
        at = np.uint64(start) + np.uint64(offset)
        column = (
            tile[at],
            tile[at + np.uint64(TILE)],
            tile[at + np.uint64(2 * TILE)],
            tile[at + np.uint64(3 * TILE)],
            tile[at + np.uint64(4 * TILE)],
        )
        bit, zero = np.uint32(1 << offset), np.uint32(0)
        m0 = np.uint32(m0 | (bit if mismatches(rows[0], column) <= radius else zero))
        m1 = np.uint32(m1 | (bit if mismatches(rows[1], column) <= radius else zero))
        m2 = np.uint32(m2 | (bit if mismatches(rows[2], column) <= radius else zero))
        m3 = np.uint32(m3 | (bit if mismatches(rows[3], column) <= radius else zero))
    wide = np.uint64(SPAN)
    return np.uint64(m0) | (np.uint64(m1) << wide), np.uint64(m2) | (np.uint64(m3) << wide)


@team_kernel(LANES, shared_size=PLANES * TILE)
def _scan(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    tile: Array,
    tasks: Array,
    chains: Chains,
    roots: Array,
    step_bound: np.uint64,
    claim: int,
    give_up: int,
    claimed: Array,
    edges: Edges,
) -> None:
    """The roots' first words give a lower bound; only pairs that pass it are measured in full."""
    row_start, row_stop, column_stop = tasks[task, 0], tasks[task, 1], tasks[task, 3]
    planes, bound = chains.packed.planes, bound_for(chains, roots[row_start], step_bound)
    radius = np.uint32((bound - np.uint64(1)) >> HASH_BITS)
    slot = slot_stop = 0
    for tile_start in range(tasks[task, 2], column_stop, TILE):
        width = min(TILE, column_stop - tile_start)
        barrier()
        for column in range(lane, width, lanes):
            for plane in range(PLANES):
                tile[plane * TILE + column] = planes[roots[tile_start + column], 0, plane]
        barrier()
        for row in range(row_start + lane * ROWS_A_LANE, row_stop, lanes * ROWS_A_LANE):
            if slot > give_up:
                break
            rows = (
                word_of(planes, roots[row], 0),
                word_of(planes, roots[min(row + 1, row_stop - 1)], 0),
                word_of(planes, roots[min(row + 2, row_stop - 1)], 0),
                word_of(planes, roots[min(row + 3, row_stop - 1)], 0),
            )
            for start in range(max(0, row - tile_start) // SPAN * SPAN, width, SPAN):
                near, later = _near_masks(tile, start, rows, radius)
                while near | later:
                    if near:
                        hit = lowest_bit(near)
                        near &= near - np.uint64(1)
                    else:
                        hit = lowest_bit(later) + 2 * SPAN
                        later &= later - np.uint64(1)
                    i, j = row + hit // SPAN, tile_start + start + hit % SPAN
                    if i >= j or i >= row_stop or j >= column_stop:
                        continue
                    key = farthest(chains, roots[i], roots[j], bound)
                    if key >= bound:
                        continue
                    if slot == slot_stop:
                        slot = atomic_add(claimed, 0, claim)
                        slot_stop = slot + claim
                    if slot < len(edges.keys):
                        edges.first[slot], edges.second[slot] = roots[i], roots[j]
                        edges.keys[slot] = key
                    slot += 1


def _tasks(group_offsets: np.ndarray) -> np.ndarray:
    """Rectangles (row start, row stop, column start, column stop) over each group's triangle."""
    starts, stops = group_offsets[:-1], group_offsets[1:]
    group, row_start = steps(starts, stops - 1, TASK_ROWS)
    band, column_start = steps(row_start, stops[group], TASK_COLUMNS)
    row_start, stop = row_start[band], stops[group][band]
    row_stop = np.minimum(row_start + TASK_ROWS, stop)
    column_stop = np.minimum(column_start + TASK_COLUMNS, stop)
    return np.stack([row_start, row_stop, column_start, column_stop], axis=1)


def close_pairs(
    device: Device,
    chains: Chains,
    roots: Array,
    group_offsets: np.ndarray,
    bound: int,
    *,
    expected: int,
    limit: int,
) -> Edges | None:
    """The pairs of clusters whose key is below `bound`, or None if there are well over `limit`.

    Parameters
    ----------
    roots
        The first sequence of each cluster, ascending.
    group_offsets
        Where each group starts in `roots`, and where the last one ends.
    expected
        Room for the first try. Every pair is counted but only those that fit are written, so a
        second try knows how much it needs.
    """
    xp, claim = device.xp, SLOTS_A_CLAIM[device.name]
    tasks = device.put(_tasks(group_offsets))
    unused = (claim - 1) * len(tasks)
    room = min(expected, limit) + unused
    while True:
        edges = Edges(xp.full(room, NONE, np.int32), *(xp.empty(room, t) for t in ("i4", "u8")))
        claimed = xp.zeros(1, np.int64)
        device.launch(
            _scan,
            len(tasks),
            *(tasks, chains, roots, np.uint64(bound)),
            *(claim, limit + unused, claimed, edges),
        )
        needed = int(claimed[0])
        if needed > limit + unused:
            return None
        if needed <= room:
            return live_edges(device, chains, Edges(*(each[:needed] for each in edges)), bound)
        room = needed


def neighbors(
    device: Device, packed: Packed, group_offsets: np.ndarray, radius: int, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Sorted (i, j, distance) for i < j in one group within `radius`; None if over `limit`."""
    xp, count = device.xp, len(packed.hashes)
    chains = singletons(device, packed, xp.full(count, radius, np.uint8))
    roots, bound = xp.arange(count, dtype=np.int32), bound_above(radius)
    edges = close_pairs(
        device, chains, roots, group_offsets, bound, expected=4 * count, limit=limit
    )
    if edges is None or len(edges.keys) > limit:
        return None
    order = xp.argsort((edges.first.astype(np.int64) << 32) | edges.second)
    apart = (edges.keys[order] >> HASH_BITS).astype(np.uint8)
    return device.get(edges.first[order]), device.get(edges.second[order]), device.get(apart)
