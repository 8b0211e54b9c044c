"""Assigns sequences to the nearest of some fixed centres."""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Packed, mismatches, word_of
from gpurep_kernels.kernel import Array, kernel

PLACE_BITS = 24
MOST_CENTRES = 1 << PLACE_BITS  # in one group


@register_jitable(forceinline=True)
def _apart(own: tuple, centres: Array, word: int, j: np.uint64) -> np.uint32:
    w = centres[word]
    return mismatches(own, (w[0, j], w[1, j], w[2, j], w[3, j], w[4, j]))


@kernel
def _nearest(
    i: int, planes: Array, groups: Array, centres: Array, ranges: Array, nearest: Array
) -> None:
    first, count, radius = ranges[groups[i], 0], ranges[groups[i], 1], ranges[groups[i], 2]
    # Distance and place share one number, so that the search is a minimum, which vectorises.
    best, own = np.uint32((radius + 1) << PLACE_BITS), word_of(planes, i, 0)
    for k in range(count):
        j = np.uint64(first + k)
        apart = np.int64(_apart(own, centres, 0, j))
        if planes.shape[1] > 1:
            for word in range(1, planes.shape[1]):
                apart += np.int64(_apart(word_of(planes, i, word), centres, word, j))
        best = min(best, np.uint32((apart << PLACE_BITS) | k))
    found = np.int64(best)
    nearest[i] = first + (found & (MOST_CENTRES - 1)) if found >> PLACE_BITS <= radius else -1


def nearest_centres(
    device: Device, sequences: Packed, groups: np.ndarray, centres: Packed, ranges: np.ndarray
) -> np.ndarray:
    """Each sequence's nearest centre, the first of equals, or -1 if none is near enough.

    Parameters
    ----------
    groups
        Each sequence's row of `ranges`.
    ranges
        For each group: its first centre, how many it has, and the most mismatches allowed.
    """
    by_plane = device.xp.ascontiguousarray(centres.planes.transpose(1, 2, 0))
    nearest = device.xp.empty(len(groups), np.int32)
    arguments = sequences.planes, device.put(groups), by_plane, device.put(ranges), nearest
    device.launch(_nearest, len(groups), *arguments)
    return device.get(nearest)
