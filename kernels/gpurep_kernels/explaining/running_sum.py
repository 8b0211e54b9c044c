"""Enrichment scores (Subramanian 2005) of all the sets of a partition, in one walk down a list."""

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, heavy_kernel

TOTAL, SUM, SEEN, HIGHEST, LOWEST = range(5)


@heavy_kernel
def _walk(i: int, orders: Array, weights: Array, sets: Array, sizes: Array, work: Array) -> None:
    order, weight, own = orders[i], weights[i % weights.shape[0]], work[i]
    count = len(order)
    for rank in range(count):
        own[np.uint32(sets[np.uint32(order[rank])]), TOTAL] += weight[rank]
    # A set's running sum only falls between its members, so its extremes lie just around them.
    for rank in range(count):
        s = np.uint32(sets[np.uint32(order[rank])])
        missed = (rank - own[s, SEEN]) / max(count - sizes[s], 1)
        scale = 1 / max(own[s, TOTAL], 1e-300)
        own[s, LOWEST] = min(own[s, LOWEST], own[s, SUM] * scale - missed)
        own[s, SUM] += weight[rank]
        own[s, SEEN] += 1
        own[s, HIGHEST] = max(own[s, HIGHEST], own[s, SUM] * scale - missed)


def enrichment_scores(
    device: Device, orders: np.ndarray, weights: np.ndarray, sets: np.ndarray
) -> np.ndarray:
    """Each set's largest deviation from zero, with its sign, as lists x sets.

    Parameters
    ----------
    orders
        Lists x ranks: the item at each rank.
    weights
        The weight at each rank, none negative: one row for each list, or one for all.
    sets
        Each item's set, numbered from 0.
    """
    sizes = np.bincount(sets)
    work = device.xp.zeros((len(orders), len(sizes), LOWEST + 1))
    arrays = orders.astype(np.int32, copy=False), weights, sets.astype(np.int32), sizes
    device.launch(_walk, len(orders), *map(device.put, arrays), work)
    found = device.get(work)
    highest, lowest = found[..., HIGHEST], found[..., LOWEST]
    return np.where(highest + lowest > 1e-12, highest, lowest)
