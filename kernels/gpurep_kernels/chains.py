"""How far apart two clusters are, when each is a chain of members.

Pairs of sequences are ordered by a 64-bit *key*: their distance, then the XOR of their hashes. Two
clusters' key is the largest between their members.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, Packed, distance
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.primitives import as_int, atomic_add, barrier

NONE = -1
UNSETTLED = np.uint64(0)  # in place of a key that was too much work; harmless if a real key is 0
LANES = 64
# One GPU thread is slow, so it leaves two large clusters to a team.
PAIRS_A_THREAD = {"cpu": 2**62, "gpu": 48}


class Chains(NamedTuple):
    """Clusters of packed sequences. A cluster is named by its first member, the root."""

    packed: Packed
    following: Array  # int32: the next member, or NONE
    groups: Array  # int32
    limits: Array  # uint8: the largest distance allowed in each sequence's cluster
    patience: int  # pairs of members that one thread will compare


class Edges(NamedTuple):
    """Pairs of clusters, in no order. Unused slots have `first` NONE."""

    first: Array  # int32
    second: Array  # int32, above `first`
    keys: Array  # uint64


def singletons(
    device: Device, packed: Packed, group_offsets: np.ndarray, limits: np.ndarray
) -> Chains:
    """Each sequence by itself, given where the groups start and each one's largest distance."""
    groups = device.put(np.arange(len(limits), dtype=np.int32).repeat(np.diff(group_offsets)))
    following = device.xp.full(len(groups), NONE, np.int32)
    limit_of = device.put(limits.astype(np.uint8))[groups]
    return Chains(packed, following, groups, limit_of, PAIRS_A_THREAD[device.name])


def bound_above(distance: int) -> int:
    """The least key of a pair with more mismatches than `distance`."""
    return (distance + 1) << int(HASH_BITS)


@register_jitable
def bound_for(chains: Chains, member: int, bound: np.uint64) -> np.uint64:
    """`bound`, lowered to the member's own limit."""
    return min(bound, (np.uint64(chains.limits[member]) + np.uint64(1)) << HASH_BITS)


@register_jitable
def _from_member(chains: Chains, i: int, b: int, bound: np.uint64, patience: int) -> tuple:
    """The largest key from `i` to the chain at `b`, or any at `bound`; and the patience left."""
    planes, hashes = chains.packed
    worst, j = np.uint64(0), as_int(b)
    while j != NONE and worst < bound and patience >= 0:
        apart = np.uint64(distance(planes, i, planes, j))
        tie = hashes[np.uint32(i)] ^ hashes[np.uint32(j)]
        worst = max(worst, (apart << HASH_BITS) | tie)
        j, patience = as_int(chains.following[np.uint32(j)]), patience - 1
    return worst, patience


@register_jitable
def farthest(chains: Chains, a: int, b: int, bound: np.uint64) -> np.uint64:
    """The largest key between the chains at `a` and `b`, or any at `bound`, or UNSETTLED."""
    worst, i, patience = np.uint64(0), as_int(a), chains.patience
    while i != NONE and worst < bound and patience >= 0:
        key, patience = _from_member(chains, i, b, bound, patience)
        worst, i = max(worst, key), as_int(chains.following[np.uint32(i)])
    return worst if patience >= 0 or worst >= bound else UNSETTLED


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
            max(worst, _from_member(chains, i, edges.second[edge], bound, 2**62)[0]),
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


def live_edges(device: Device, chains: Chains, edges: Edges, bound: int) -> Edges:
    """The edges in use, with every key worked out and below `bound`."""
    xp = device.xp
    unsettled = xp.flatnonzero((edges.keys == UNSETTLED) & (edges.first != NONE))
    if len(unsettled):
        device.launch(_settle, len(unsettled), unsettled, chains, edges, np.uint64(bound))
    live = xp.flatnonzero(edges.first != NONE)
    return Edges(*(column[live] for column in edges))
