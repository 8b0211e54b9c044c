"""Works out the keys between clusters that were too large for one thread."""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.clustering.chains import NONE, UNSETTLED, Chains, Edges, bound_for, from_member
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, PLANES, mismatches
from gpurep_kernels.kernel import Array, heavy_kernel, team_kernel
from gpurep_kernels.primitives import as_int, atomic_add, atomic_max, barrier
from gpurep_kernels.ranges import steps

LANES = 64
TASK_ROWS, TASK_COLUMNS = 256, 4096


def live_edges(device: Device, chains: Chains, edges: Edges, bound: int) -> Edges:
    """The edges in use, with every key worked out and below `bound`."""
    xp = device.xp
    unsettled = xp.flatnonzero((edges.keys == UNSETTLED) & (edges.first != NONE))
    if len(unsettled):
        pairs = member_pairs(chains, edges.first[unsettled], edges.second[unsettled])
        is_large = pairs > chains.tuning.team
        if len(large := unsettled[is_large]):
            _settle_flat(device, chains, edges, large, bound)
            unsettled = unsettled[~is_large]
        device.launch(_settle, len(unsettled), unsettled, chains, edges, np.uint64(bound))
    live = xp.flatnonzero(edges.first != NONE)
    return Edges(*(column[live] for column in edges))


def member_pairs(chains: Chains, first: Array, second: Array) -> Array:
    return chains.sizes[first].astype(np.int64) * chains.sizes[second]


@team_kernel(LANES, shared_size=LANES + 1, shared_dtype=np.uint64)
def _settle(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    worst_of: Array,
    unsettled: Array,
    chains: Chains,
    edges: Edges,
    step_bound: np.uint64,
) -> None:
    """Lanes take turns at one chain's members. The last shared word says that one has failed."""
    edge = unsettled[task]
    i, bound = as_int(edges.first[edge]), bound_for(chains, edges.first[edge], step_bound)
    worst, skip = np.uint64(0), as_int(lane)
    if lane == 0:
        worst_of[LANES] = 0
    barrier()
    while True:
        while skip and i != NONE:
            i, skip = as_int(chains.following[i]), skip - 1
        if i == NONE:
            break
        worst, skip = (
            max(worst, from_member(chains, i, edges.second[edge], bound, 2**62)[0]),
            lanes,
        )
        if atomic_add(worst_of, LANES, np.uint64(worst >= bound)):
            break
    worst_of[lane] = worst
    barrier()
    if lane == 0:
        for other in range(lanes):
            worst = max(worst, worst_of[other])
        edges.keys[edge] = worst
        if worst >= bound:
            edges.first[edge] = NONE


def _settle_flat(device: Device, chains: Chains, edges: Edges, chosen: Array, bound: int) -> None:
    xp, ends = device.xp, device.get(device.xp.stack([edges.first[chosen], edges.second[chosen]]))
    roots, places = np.unique(ends, return_inverse=True)
    sizes = device.get(chains.sizes[device.put(roots)]).astype(np.int64)
    starts, total = sizes.cumsum() - sizes, int(sizes.sum())
    planes = xp.empty((chains.packed.planes.shape[1], PLANES, total), np.uint32)
    hashes = xp.empty(total, np.uint64)
    device.launch(_lay_out, len(roots), chains, *map(device.put, (roots, starts)), planes, hashes)

    places = places.reshape(ends.shape)
    rows, columns = np.where(sizes[places[0]] < sizes[places[1]], places, places[::-1])
    stops = starts + sizes
    edge, row = steps(starts[rows], stops[rows], TASK_ROWS)
    strip, column = steps(starts[columns][edge], stops[columns][edge], TASK_COLUMNS)
    edge, row = edge[strip], row[strip]
    row_stop = np.minimum(row + TASK_ROWS, stops[rows][edge])
    column_stop = np.minimum(column + TASK_COLUMNS, stops[columns][edge])
    tasks = device.put(np.stack([edge, row, row_stop, column, column_stop], axis=1))
    step_bound = np.uint64(bound)
    device.launch(_measure, len(tasks), tasks, chosen, planes, hashes, chains, edges, step_bound)
    limits = (chains.limits[edges.first[chosen]].astype(np.uint64) + np.uint64(1)) << HASH_BITS
    edges.first[chosen[edges.keys[chosen] >= xp.minimum(limits, step_bound)]] = NONE


@heavy_kernel
def _lay_out(
    cluster: int, chains: Chains, roots: Array, starts: Array, planes: Array, hashes: Array
) -> None:
    member, place = as_int(roots[cluster]), starts[cluster]
    while member != NONE:
        hashes[place] = chains.packed.hashes[member]
        for word in range(planes.shape[0]):
            for plane in range(PLANES):
                planes[word, plane, place] = chains.packed.planes[member, word, plane]
        member, place = as_int(chains.following[member]), place + 1


@register_jitable
def _flat_word(planes: Array, word: int, place: int) -> tuple:
    w, at = np.uint64(word), np.uint64(place)
    return planes[w, 0, at], planes[w, 1, at], planes[w, 2, at], planes[w, 3, at], planes[w, 4, at]


@team_kernel(2 * LANES)
def _measure(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    tasks: Array,
    chosen: Array,
    planes: Array,
    hashes: Array,
    chains: Chains,
    edges: Edges,
    step_bound: np.uint64,
) -> None:
    """Raises an edge's key to the largest in one rectangle of its members' pairs."""
    edge, start, stop = chosen[tasks[task, 0]], tasks[task, 3] + lane, tasks[task, 4]
    worst, bound = edges.keys[edge], bound_for(chains, edges.first[edge], step_bound)
    for i in range(tasks[task, 1], tasks[task, 2]):
        if worst >= bound:
            break
        row, row_hash = _flat_word(planes, 0, i), hashes[i]
        if planes.shape[0] == 1:  # a loop of its own, which a CPU vectorises
            for step in range((stop - start + lanes - 1) // lanes):
                j = start + step * lanes
                apart = np.uint64(mismatches(row, _flat_word(planes, 0, j)))
                worst = max(worst, (apart << HASH_BITS) | (row_hash ^ hashes[np.uint64(j)]))
            continue
        for j in range(start, stop, lanes):
            apart = np.uint64(0)
            for word in range(planes.shape[0]):
                apart += mismatches(_flat_word(planes, word, i), _flat_word(planes, word, j))
            worst = max(worst, (apart << HASH_BITS) | (row_hash ^ hashes[j]))
    if worst > edges.keys[edge]:
        atomic_max(edges.keys, edge, worst)
