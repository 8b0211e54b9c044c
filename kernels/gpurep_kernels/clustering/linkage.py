"""Exact complete linkage, one distance at a time, with no distance matrix.

Once all clusters closer than `d` have merged, few pairs are exactly `d` apart. One scan lists
them, and the merges at `d` happen inside that sparse graph: rounds join every two clusters that
are each other's nearest. Keys (see `chains`) make the order strict, and so the result unique.

A merged cluster keeps its lower root. Its key to any other cluster is at least that of the two
roots' old clusters, so edges between surviving roots are all that a round needs to update. Small
clusters are measured again for that. Large ones take the largest key among their old edges.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpurep_kernels.clustering.chains import (
    NONE,
    UNSETTLED,
    Chains,
    Edges,
    Tuning,
    bound_above,
    bound_for,
    farthest,
    singletons,
)
from gpurep_kernels.clustering.pairs import close_pairs
from gpurep_kernels.clustering.settling import live_edges, member_pairs
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, Packed
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import as_int, atomic_min

EDGES_A_SEQUENCE = 16  # bounds the memory: a denser level is taken in several steps
BYTES_AN_EDGE = 64  # with its copies
SPARSE_DISTANCES = 4  # up to here, close pairs are so few that two distances share a scan
WEIGHING_STEP = 3  # the clusters' sizes are sampled whenever the edges are so many times fewer
NO_KEY = np.uint64(2**64 - 1)
NO_PARTNER = np.int32(2**31 - 1)


class Forest(NamedTuple):
    """The clusters so far, one entry a sequence. All but `parent` mean something at roots."""

    parent: Array  # int32: itself at a root
    last: Array  # int32: the cluster's last member
    joined: Array  # int32: the root that was taken in this round, or NONE
    nearest_key: Array  # uint64
    partner: Array  # int32: the lowest root at the nearest key


@kernel
def _offer(e: int, edges: Edges, forest: Forest) -> None:
    key = edges.keys[e]
    for end in (edges.first[e], edges.second[e]):
        forest.joined[end] = NONE
        if key < forest.nearest_key[end]:
            atomic_min(forest.nearest_key, end, key)


@kernel
def _propose(e: int, edges: Edges, forest: Forest) -> None:
    """Keys all but never collide; the lowest partner settles it alike on every device."""
    a, b = edges.first[e], edges.second[e]
    if edges.keys[e] == forest.nearest_key[a]:
        atomic_min(forest.partner, a, b)
    if edges.keys[e] == forest.nearest_key[b]:
        atomic_min(forest.partner, b, a)


@kernel
def _merge(e: int, edges: Edges, forest: Forest, chains: Chains) -> None:
    a, b = edges.first[e], edges.second[e]
    if forest.partner[a] == b and forest.partner[b] == a:
        forest.parent[b] = a
        chains.following[forest.last[a]] = b
        chains.sizes[a] += chains.sizes[b]
        forest.last[a] = forest.last[b]
        forest.joined[a] = b


@kernel
def _update(e: int, edges: Edges, forest: Forest, chains: Chains, step_bound: np.uint64) -> None:
    a, b = edges.first[e], edges.second[e]
    key = edges.keys[e] if forest.parent[a] == a and forest.parent[b] == b else NO_KEY
    bound, is_settled = bound_for(chains, a, step_bound), True
    for end, other in ((a, b), (b, a)):
        forest.nearest_key[end], forest.partner[end] = NO_KEY, NO_PARTNER
        if key < bound and forest.joined[end] != NONE:
            added = farthest(chains, forest.joined[end], other, bound)
            key, is_settled = max(key, added), is_settled and added != UNSETTLED
    edges.keys[e] = key if is_settled else UNSETTLED
    if key >= bound:
        edges.first[e] = NONE


@kernel
def _name_ends(e: int, edges: Edges, forest: Forest, ends: Array) -> None:
    """The pair of surviving roots that an edge now joins, as one number."""
    for end in (edges.first[e], edges.second[e]):
        forest.nearest_key[end], forest.partner[end] = NO_KEY, NO_PARTNER
    a, b = as_int(forest.parent[edges.first[e]]), as_int(forest.parent[edges.second[e]])
    ends[e] = (min(a, b) << 32) | max(a, b)


@kernel
def _combine(i: int, ends: Array, keys: Array, forest: Forest, combined: Edges) -> None:
    """Two clusters stay close only if each old cluster of one had an edge to each of the other."""
    a, b = ends[i] >> 32, ends[i] & 0xFFFFFFFF
    last = i + (1 << (as_int(forest.joined[a] != NONE) + as_int(forest.joined[b] != NONE))) - 1
    combined.first[i], combined.second[i], combined.keys[i] = NONE, b, keys[i]
    if a != b and last < len(ends) and ends[last] == ends[i]:
        combined.first[i] = a
        for other in range(i + 1, last + 1):
            combined.keys[i] = max(combined.keys[i], keys[other])


@kernel
def _find_root(i: int, parent: Array, root: Array) -> None:
    node = i
    while parent[node] != node:
        node = as_int(parent[node])
    root[i] = node


def _merge_all(device: Device, chains: Chains, forest: Forest, edges: Edges, bound: int) -> None:
    xp, is_heavy, weighed_at = device.xp, False, np.inf
    while count := len(edges.keys):
        if not is_heavy and count < weighed_at / WEIGHING_STEP:
            some = slice(None, None, count // 1000 + 1)
            pairs = member_pairs(chains, edges.first[some], edges.second[some])
            is_heavy, weighed_at = float(pairs.mean()) > chains.tuning.edge, count
        device.launch(_offer, count, edges, forest)
        device.launch(_propose, count, edges, forest)
        device.launch(_merge, count, edges, forest, chains)
        if is_heavy:
            ends = xp.empty(count, np.int64)
            device.launch(_name_ends, count, edges, forest, ends)
            order = xp.argsort(ends)
            device.launch(_combine, count, ends[order], edges.keys[order], forest, edges)
        else:
            device.launch(_update, count, edges, forest, chains, np.uint64(bound))
        edges = live_edges(device, chains, edges, bound)


def complete_linkage(
    device: Device,
    packed: Packed,
    group_offsets: np.ndarray,
    limits: np.ndarray,
    *,
    least_distance: int = 1,
    max_edges: int | None = None,
    tuning: Tuning | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Array:
    """Each sequence's cluster, numbered from 0 in the order of their first members.

    Parameters
    ----------
    group_offsets
        Where each group starts, and where the last one ends.
    limits
        Each group's largest distance within a cluster.
    least_distance
        No two sequences of a group are closer than this.
    max_edges, tuning
        Most pairs to hold at once, and how to measure them. Neither changes the result.
    advance
        Called with each further share of the work that is done.
    """
    xp, count = device.xp, len(packed.hashes)
    roots = xp.arange(count, dtype=np.int32)
    forest = Forest(
        parent=roots.copy(),
        last=roots.copy(),
        joined=xp.full(count, NONE, np.int32),
        nearest_key=xp.full(count, NO_KEY, np.uint64),
        partner=xp.full(count, NO_PARTNER, np.int32),
    )
    chains = singletons(device, packed, group_offsets, limits, tuning)
    first_of_group = device.put(group_offsets.astype(np.int32))
    max_edges = max_edges or int(
        np.clip(device.spare_memory() // BYTES_AN_EDGE, count, EDGES_A_SEQUENCE * count)
    )
    # Every merge with a key below `done` has been made.
    done, end = bound_above(least_distance - 1), bound_above(int(limits.max(initial=0)))
    start, stride = done, end
    while done < end:
        level = done >> int(HASH_BITS)
        bound = min(end, done + stride, bound_above(level + (level < SPARSE_DISTANCES)))
        roots = roots[(forest.parent[roots] == roots) & (chains.limits[roots] >= level)]
        offsets = device.get(xp.searchsorted(roots, first_of_group))
        limit = max_edges if bound - done > 1 else count**2
        edges = close_pairs(device, chains, roots, offsets, bound, limit)
        if edges is None:
            stride = (bound - done) // 2
            continue
        _merge_all(device, chains, forest, edges, bound)
        advance((bound - done) / (end - start))
        done, stride = bound, 2 * stride
    root = xp.empty(count, np.int32)
    device.launch(_find_root, count, forest.parent, root)
    return (xp.cumsum(root == xp.arange(count), dtype=np.int32) - 1)[root]
