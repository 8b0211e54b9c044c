"""Gives sequences, in any order, to the nearest of millions of fixed centres.

A sequence within `r` mismatches of a centre equals it in one of any `r + 1` disjoint blocks of
positions. So a crowded group's centres are filed under each block's hash, and a sequence meets only
those in its own buckets. Any other group is a single bucket.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import WORD_RESIDUES, every_nth_place, mismatches, word_of
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import as_int, mix

PLACE_BITS = 24  # a group has fewer centres than that
CROWD = 128  # centres that take as long to compare as one bucket takes to find
LEAST_BLOCK = 3  # residues
# By count of blocks, and then by block.
BLOCK_MASKS = np.array(
    [[every_nth_place(block, max(blocks, 1)) for block in range(16)] for blocks in range(16)],
    np.uint64,
)


class Centres(NamedTuple):
    """Bucket `b` has the entries `starts[b]:starts[b + 1]`."""

    planes: Array  # uint32 (word, plane, entry)
    places: Array  # uint32: each entry's centre, counted from its group's first
    starts: Array
    groups: Array  # first centre, radius, words, blocks, first bucket, buckets a block
    masks: Array


@register_jitable(forceinline=True)
def _hash(word: tuple, mask: np.uint64, buckets: int) -> int:
    half = np.uint64(WORD_RESIDUES)
    low = (np.uint64(word[0]) & mask) | ((np.uint64(word[1]) & mask) << half)
    high = (np.uint64(word[2]) & mask) | ((np.uint64(word[3]) & mask) << half)
    return as_int(mix(low ^ mix(high ^ mix(np.uint64(word[4]) & mask))) & np.uint64(buckets - 1))


@register_jitable(forceinline=True)
def _entry(planes: Array, word: int, j: np.uint64) -> tuple:
    w = planes[word]
    return w[0, j], w[1, j], w[2, j], w[3, j], w[4, j]


@kernel
def _search(i: int, planes: Array, groups: Array, centres: Centres, nearest: Array) -> None:
    nearest[i] = -1
    if groups[i] < 0:
        return
    group, own = centres.groups[groups[i]], word_of(planes, i, 0)
    radius, words, blocks, buckets = group[1], group[2], group[3], group[5]
    # Distance and place share one number, so that the search is a minimum, which vectorises.
    best = np.uint32((radius + 1) << PLACE_BITS)
    for block in range(blocks):
        bucket = group[4] + block * buckets + _hash(own, centres.masks[blocks, block], buckets)
        start = centres.starts[bucket]
        for k in range(centres.starts[bucket + 1] - start):
            j = np.uint64(start + k)
            apart = as_int(mismatches(own, _entry(centres.planes, 0, j)))
            if words > 1:
                for word in range(1, words):
                    other = _entry(centres.planes, word, j)
                    apart += as_int(mismatches(word_of(planes, i, word), other))
            best = min(best, np.uint32((apart << PLACE_BITS) | as_int(centres.places[j])))
    if as_int(best) >> PLACE_BITS <= radius:
        nearest[i] = group[0] + (as_int(best) & ((1 << PLACE_BITS) - 1))


def file_centres(
    device: Device,
    planes: np.ndarray,
    sizes: np.ndarray,
    lengths: np.ndarray,
    radii: np.ndarray,
    crowd: int = CROWD,
) -> Centres:
    """File packed centres, which come group by group.

    Parameters
    ----------
    sizes, lengths, radii
        For each group: its centres, the residues compared, and the most mismatches allowed.
    """
    long_enough = np.minimum(lengths, WORD_RESIDUES) >= LEAST_BLOCK * (radii + 1)
    is_hashed = long_enough & (sizes > crowd * (radii + 1))
    blocks = np.where(is_hashed, radii + 1, 1)
    buckets = np.where(is_hashed, 1 << np.log2(sizes).astype(np.int64), 1)
    firsts, first_buckets = (np.append(0, each.cumsum()) for each in (sizes, blocks * buckets))
    group_of, filed, under = np.arange(len(sizes)).repeat(sizes), [], []
    for block in range(blocks.max()):
        filed.append(np.flatnonzero(blocks[group_of] > block))
        group, word = group_of[filed[-1]], tuple(planes[filed[-1], 0].T)
        hashes = _hash(word, BLOCK_MASKS[blocks[group], block], buckets[group])
        under.append(first_buckets[group] + block * buckets[group] + hashes)
    keys = np.concatenate(under)
    entries = np.concatenate(filed)[np.argsort(keys)]
    words = np.maximum(1, -(-lengths // WORD_RESIDUES))
    arrays = (
        planes[entries].transpose(1, 2, 0),
        (entries - firsts[group_of[entries]]).astype(np.uint32),
        np.append(0, np.bincount(keys, minlength=first_buckets[-1]).cumsum()),
        np.column_stack([firsts[:-1], radii, words, blocks, first_buckets[:-1], buckets]),
        BLOCK_MASKS,
    )
    return Centres(*map(device.put, arrays))


def search_centres(
    device: Device, planes: Array, groups: np.ndarray, centres: Centres
) -> np.ndarray:
    """Each sequence's nearest centre, the first of equals; -1 if none is near or its group is."""
    nearest = device.xp.empty(len(groups), np.int32)
    device.launch(_search, len(groups), planes, device.put(groups), centres, nearest)
    return device.get(nearest)
