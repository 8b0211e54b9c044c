"""The all-pairs scan: finds the pairs of clusters, within groups, that are closer than a bound.

Neighbours are the case of one member a cluster.
"""

from collections.abc import Iterator

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.clustering.chains import (
    NONE,
    UNSETTLED,
    Chains,
    Edges,
    bound_above,
    bound_for,
    farthest,
    singletons,
)
from gpurep_kernels.clustering.settling import live_edges
from gpurep_kernels.clustering.sieve import Band, bands
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, PLANES, Packed, differences, mismatches, word_of
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.primitives import atomic_add, barrier, lowest_bit
from gpurep_kernels.ranges import steps

LANES = 128
ROWS_A_LANE = 4  # each column that is loaded serves this many rows
TASK_ROWS = LANES * ROWS_A_LANE
TASK_COLUMNS = 16_384
EXPECTED_EDGES = 4  # a sequence, for which a first try has room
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


@register_jitable
def _belongs(planes: Array, a: int, b: int, masks: Array) -> bool:
    differ = differences(word_of(planes, a, 0), word_of(planes, b, 0))
    for earlier in range(len(masks) - 1):
        if not differ & masks[earlier]:
            return False
    return not differ & masks[len(masks) - 1]


@team_kernel(LANES, shared_size=PLANES * TILE)
def _scan(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    tile: Array,
    tasks: Array,
    chains: Chains,
    band: Band,
    step_bound: np.uint64,
    claim: int,
    give_up: int,
    claimed: Array,
    edges: Edges,
) -> None:
    """The roots' first words give a lower bound; only pairs that pass it are measured in full."""
    row_start, row_stop, column_stop = tasks[task, 0], tasks[task, 1], tasks[task, 3]
    planes, roots, reach = chains.packed.planes, band.order, band.reach
    slot = slot_stop = 0
    for tile_start in range(tasks[task, 2], column_stop, TILE):
        width = min(TILE, column_stop - tile_start)
        barrier()
        for column in range(lane, width, lanes):
            for plane in range(PLANES):
                tile[plane * TILE + column] = planes[roots[tile_start + column], 0, plane]
        barrier()
        for row in range(row_start + lane * ROWS_A_LANE, row_stop, lanes * ROWS_A_LANE):
            last = row_stop - 1
            r1, r2, r3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
            stop = min(width, max(reach[row], reach[r1], reach[r2], reach[r3]) - tile_start)
            if stop <= 0 or slot > give_up:
                continue
            a0, a1, a2, a3 = roots[row], roots[r1], roots[r2], roots[r3]
            limits = chains.limits
            radius = np.uint32(max(limits[a0], limits[a1], limits[a2], limits[a3]))
            radius = np.uint32(min(radius, np.uint32((step_bound - np.uint64(1)) >> HASH_BITS)))
            rows = (
                word_of(planes, a0, 0),
                word_of(planes, a1, 0),
                word_of(planes, a2, 0),
                word_of(planes, a3, 0),
            )
            for start in range(max(0, row - tile_start) // SPAN * SPAN, stop, SPAN):
                near, later = _near_masks(tile, start, rows, radius)
                while near | later:
                    if near:
                        hit = lowest_bit(near)
                        near &= near - np.uint64(1)
                    else:
                        hit = lowest_bit(later) + 2 * SPAN
                        later &= later - np.uint64(1)
                    i, j = row + hit // SPAN, tile_start + start + hit % SPAN
                    if i >= j or i >= row_stop or j >= column_stop or j >= reach[i]:
                        continue
                    a, b = roots[i], roots[j]
                    if band.masks[0] and not _belongs(planes, a, b, band.masks):
                        continue
                    bound = bound_for(chains, a, step_bound)
                    key = farthest(chains, a, b, bound)
                    if key >= bound:
                        continue
                    if slot == slot_stop:
                        slot = atomic_add(claimed, 0, claim)
                        slot_stop = slot + claim
                    if slot < len(edges.keys):
                        edges.first[slot], edges.second[slot], edges.keys[slot] = a, b, key
                    slot += 1


def _tasks(device: Device, reach: Array) -> np.ndarray:
    """Rectangles (row start, row stop, column start, column stop) that cover a band."""
    count, whole = len(reach), len(reach) // TASK_ROWS * TASK_ROWS
    stops = np.array([device.get(reach[whole:]).max(initial=0)], np.int64)
    if whole:
        stops = np.append(device.get(reach[:whole].reshape(-1, TASK_ROWS).max(axis=1)), stops)
    row_starts = np.arange(len(stops)) * TASK_ROWS
    strip, column_start = steps(row_starts, stops, TASK_COLUMNS)
    row_stop = np.minimum(row_starts[strip] + TASK_ROWS, count)
    column_stop = np.minimum(column_start + TASK_COLUMNS, stops[strip])
    return np.stack([row_starts[strip], row_stop, column_start, column_stop], axis=1)


def _scan_band(
    device: Device, chains: Chains, band: Band, tasks: np.ndarray, bound: int, limit: int
) -> Iterator[Edges | None]:
    """The edges in lots, or None if one lot has well over `limit`."""
    xp, claim = device.xp, SLOTS_A_CLAIM[device.name]
    unused = (claim - 1) * len(tasks)
    most = limit + unused if len(tasks) > 1 else 2**62
    room = min(EXPECTED_EDGES * len(band.order), limit) + unused
    while True:  # every pair is counted but only those that fit are written, so a second try fits
        edges = Edges(xp.full(room, NONE, np.int32), *(xp.empty(room, t) for t in ("i4", "u8")))
        claimed = xp.zeros(1, np.int64)
        device.launch(
            _scan,
            len(tasks),
            *(device.put(tasks), chains, band, np.uint64(bound), claim, most, claimed, edges),
        )
        if (needed := int(claimed[0])) <= room:
            yield live_edges(device, chains, Edges(*(each[:needed] for each in edges)), bound)
            return
        has_unsettled = needed > most and ((edges.keys == UNSETTLED) & (edges.first != NONE)).any()
        del edges
        if needed > most:
            break
        room = needed
    if not has_unsettled:
        yield None
        return
    # Unsettled pairs may prove too far apart, so they must not count against the limit.
    for lot in np.array_split(tasks, min(4, len(tasks))):
        yield from _scan_band(device, chains, band, lot, bound, limit)


def close_pairs(
    device: Device,
    chains: Chains,
    roots: Array,
    group_offsets: np.ndarray,
    bound: int,
    limit: int,
    firsts_below: int | None = None,
) -> Edges | None:
    """The pairs of clusters whose key is below `bound`, or None if there are over `limit`.

    Parameters
    ----------
    roots
        The first sequence of each cluster, ascending.
    group_offsets
        Where each group starts in `roots`, and where the last one ends.
    firsts_below
        Only the pairs whose first root is below this.
    """
    xp, radius, found = device.xp, (bound - 1) >> int(HASH_BITS), []
    planes, count = chains.packed.planes, 0
    for band in bands(device, planes, roots, chains.groups[roots], group_offsets, radius):
        if firsts_below is not None:
            band = band._replace(reach=band.reach * (band.order < firsts_below))
        if not len(tasks := _tasks(device, band.reach)):
            continue
        for edges in _scan_band(device, chains, band, tasks, bound, limit):
            count += 0 if edges is None else len(edges.keys)
            if edges is None or count > limit:
                return None
            found.append(edges)
    if not found:
        return Edges(*(xp.empty(0, kind) for kind in ("i4", "i4", "u8")))
    return found[0] if len(found) == 1 else Edges(*map(xp.concatenate, zip(*found, strict=True)))


def neighbors(
    device: Device, packed: Packed, group_offsets: np.ndarray, radius: int, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Sorted (i, j, distance) for i < j in one group within `radius`, about `most` at a time."""
    xp, count = device.xp, len(packed.hashes)
    chains = singletons(device, packed, group_offsets, np.full(len(group_offsets) - 1, radius))
    start, step = 0, count
    while start < count:
        stop = min(count, start + step)
        end = int(group_offsets[np.searchsorted(group_offsets, stop)])
        edges = close_pairs(
            *(device, chains, xp.arange(start, end, dtype=np.int32)),
            *(group_offsets.clip(start, end) - start, bound_above(radius)),
            limit=most if step > 1 else count,
            firsts_below=stop if stop < end else None,
        )
        if edges is None:
            step = max(1, (stop - start) // 4)
            continue
        order = xp.argsort((edges.first.astype(np.int64) << 32) | edges.second)
        apart = (edges.keys[order] >> HASH_BITS).astype(np.uint8)
        yield device.get(edges.first[order]), device.get(edges.second[order]), device.get(apart)
        start, step = stop, 2 * step if 3 * len(order) < most else step
