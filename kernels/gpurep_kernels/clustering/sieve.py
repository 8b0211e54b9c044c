"""An exact filter that spares most pairs of a large group.

Deal a sequence's places into `radius + extra` parts. Two sequences within `radius` mismatches
agree on at least `extra` whole parts. So for each choice of that many parts, a *mask*, sorting
by the letters there brings the candidates together.
"""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import PLANES, every_nth_place
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import mix

MOST_MASKS = 60
SAMPLED_PAIRS = 8192
# Comparing so many pairs takes as long as sorting one row. A CPU sorts on one of its threads.
PAIRS_LIKE_A_SORTED_ROW = {"cpu": 300, "gpu": 1000}
LEAST_GAIN = {"cpu": 1e6, "gpu": 2e9}  # pairs spared for each mask, which pay for its launches


class Band(NamedTuple):
    """Sequences in an order, where each is to be compared with those after it, up to its reach.

    A pair counts only if the last of `masks` is the first on which it agrees.
    """

    order: Array  # int32
    reach: Array  # int32
    masks: Array  # uint32


def bands(
    device: Device, planes: Array, roots: Array, groups: Array, offsets: np.ndarray, radius: int
) -> Iterator[Band]:
    """Bands that hold, once, every pair of `roots` in one group that may be within `radius`.

    `groups` has each root's group, and `offsets` where each group starts in `roots`.
    """
    masks, is_sieved = _plan(device, planes, roots, offsets, radius)
    stops = np.where(is_sieved, 0, offsets[1:]).astype(np.int32)
    yield Band(roots, device.put(stops)[groups], device.put(np.zeros(1, np.uint32)))
    if is_sieved.any():
        chosen = device.put(is_sieved)[groups]
        ranks = device.put(is_sieved.cumsum(dtype=np.int32) - 1)[groups[chosen]]
        yield from sorted_bands(device, planes, roots[chosen], ranks, int(is_sieved.sum()), masks)


def sorted_bands(
    device: Device, planes: Array, roots: Array, groups: Array, group_count: int, masks: np.ndarray
) -> Iterator[Band]:
    """A band for each mask. Each takes the place of the one before."""
    xp = device.xp
    bits = np.uint64(len(planes).bit_length()), np.uint64(group_count.bit_length())
    keys = xp.empty(len(roots), np.uint64)
    order, reach = xp.empty_like(roots), xp.empty_like(roots)
    for count, mask in enumerate(masks, 1):
        device.launch(_sort_keys, len(roots), planes, roots, groups, mask, *bits, keys)
        keys.sort()
        device.launch(_runs, len(roots), keys, bits[0], order, reach)
        yield Band(order, reach, device.put(masks[:count]))


def masks_for(radius: int, extra: int) -> np.ndarray:
    count = radius + extra
    parts = [every_nth_place(part, count) for part in range(count)]
    return np.array([sum(chosen) for chosen in combinations(parts, extra)], np.uint32)


def _plan(
    device: Device, planes: Array, roots: Array, offsets: np.ndarray, radius: int
) -> tuple[np.ndarray, np.ndarray]:
    """The masks that spare the most work, and the groups that gain by them."""
    sizes = np.diff(offsets).astype(float)
    row_cost = PAIRS_LIKE_A_SORTED_ROW[device.name] * getattr(device, "threads", 1) ** 0.7
    best, most = (np.zeros(0, np.uint32), np.zeros(len(sizes), bool)), 0.0
    large = np.flatnonzero(sizes > 1 + 2 * (radius + 1) * row_cost)
    if not len(large):
        return best
    differences = _sampled_differences(device, planes, roots, offsets[large], sizes[large])
    for extra in range(1, 4):
        if comb(radius + extra, extra) > MOST_MASKS:
            break
        masks = masks_for(radius, extra)
        passing = np.count_nonzero((differences & masks[:, None]) == 0) / len(differences)
        gains = sizes * ((1 - passing) * sizes / 2 - len(masks) * row_cost)
        if (gain := gains[gains > 0].sum() - len(masks) * LEAST_GAIN[device.name]) > most:
            best, most = (masks, gains > 0), gain
    return best


def _sampled_differences(
    device: Device, planes: Array, roots: Array, starts: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Where the first words of some random pairs differ. It steers the speed, not the result."""
    random = np.random.default_rng(0)
    group = random.choice(len(sizes), SAMPLED_PAIRS, p=sizes**2 / np.sum(sizes**2))
    places = starts[group] + (random.random((2, SAMPLED_PAIRS)) * sizes[group]).astype(np.int64)
    words = device.get(planes[roots[device.put(places)]])[:, :, 0]
    return np.bitwise_or.reduce(words[0] ^ words[1], axis=1)


@kernel
def _sort_keys(
    i: int,
    planes: Array,
    roots: Array,
    groups: Array,
    mask: np.uint32,
    root_bits: np.uint64,
    group_bits: np.uint64,
    keys: Array,
) -> None:
    """The group, then a hash of the masked letters, then the root."""
    hashed = np.uint64(0)
    for plane in range(PLANES):
        hashed = mix(hashed ^ np.uint64(planes[roots[i], 0, plane] & mask))
    group = np.uint64(groups[i]) << (np.uint64(64) - group_bits)
    keys[i] = group | (hashed >> (group_bits + root_bits) << root_bits) | np.uint64(roots[i])


@kernel
def _runs(i: int, keys: Array, root_bits: np.uint64, order: Array, reach: Array) -> None:
    """Most runs are short, so the search for the end takes doubling steps before halving ones."""
    run = keys[i] >> root_bits
    order[i] = keys[i] - (run << root_bits)
    last, step = i, 1
    while last + step < len(keys) and keys[last + step] >> root_bits == run:
        last, step = last + step, 2 * step
    while step > 1:
        step //= 2
        if last + step < len(keys) and keys[last + step] >> root_bits == run:
            last += step
    reach[i] = last + 1 if last > i else 0
