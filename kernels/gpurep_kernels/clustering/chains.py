"""How far apart two clusters are, when each is a chain of members.

Pairs of sequences are ordered by a 64-bit *key*: their distance, then the XOR of their hashes. Two
clusters' key is the largest between their members.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, Packed, distance
from gpurep_kernels.kernel import Array
from gpurep_kernels.primitives import as_int

NONE = -1
UNSETTLED = np.uint64(0)  # in place of a key that was too much work; harmless if a real key is 0


class Tuning(NamedTuple):
    """The pairs of members at which one way of measuring two clusters gives way to the next."""

    thread: int  # following chains is slow, so one thread leaves more than this to `settling`
    team: int  # which lays out more than this flat, and shares them among teams
    edge: int  # with more than this on average, sorting a round's edges beats measuring again


TUNINGS = {"cpu": Tuning(512, 0, 40), "gpu": Tuning(48, 1 << 16, 400)}


class Chains(NamedTuple):
    """Clusters of packed sequences. A cluster is named by its first member, the root."""

    packed: Packed
    following: Array  # int32: the next member, or NONE
    sizes: Array  # int32: the members, at a root
    groups: Array  # int32
    limits: Array  # uint8: the largest distance allowed in each sequence's cluster
    tuning: Tuning


class Edges(NamedTuple):
    """Pairs of clusters, in no order. Unused slots have `first` NONE."""

    first: Array  # int32
    second: Array  # int32, above `first`
    keys: Array  # uint64


def singletons(
    device: Device,
    packed: Packed,
    group_offsets: np.ndarray,
    limits: np.ndarray,
    tuning: Tuning | None = None,
) -> Chains:
    """Each sequence by itself, given where the groups start and each one's largest distance."""
    groups = device.put(np.arange(len(limits), dtype=np.int32).repeat(np.diff(group_offsets)))
    following = device.xp.full(len(groups), NONE, np.int32)
    sizes = device.xp.ones(len(groups), np.int32)
    limit_of = device.put(limits.astype(np.uint8))[groups]
    return Chains(packed, following, sizes, groups, limit_of, tuning or TUNINGS[device.name])


def bound_above(distance: int) -> int:
    """The least key of a pair with more mismatches than `distance`."""
    return (distance + 1) << int(HASH_BITS)


@register_jitable
def bound_for(chains: Chains, member: int, bound: np.uint64) -> np.uint64:
    """`bound`, lowered to the member's own limit."""
    return min(bound, (np.uint64(chains.limits[member]) + np.uint64(1)) << HASH_BITS)


@register_jitable
def from_member(chains: Chains, i: int, b: int, bound: np.uint64, patience: int) -> tuple:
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
    worst, i, patience = np.uint64(0), as_int(a), chains.tuning.thread
    while i != NONE and worst < bound and patience >= 0:
        key, patience = from_member(chains, i, b, bound, patience)
        worst, i = max(worst, key), as_int(chains.following[np.uint32(i)])
    return worst if patience >= 0 or worst >= bound else UNSETTLED
