"""Evens out depth between the classes, so that it cannot make a motif significant.

A rare motif turns up more often in a deeper sample. Within each batch, every subject is cut down
to the depth that the other class has at the same quantile, if that is less. Depth here is the
number of different sequences.
"""

import numpy as np

from gpurep.motifs.space import SearchSpace
from gpurep_kernels.primitives import mix


def matched_depths(depths: np.ndarray, is_case: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """The depth to keep for each unit."""
    targets = depths.copy()
    for batch in np.unique(batches):
        for label in (True, False):
            own = np.flatnonzero((batches == batch) & (is_case == label))
            others = depths[(batches == batch) & (is_case != label)]
            if len(own) and len(others):
                own = own[np.argsort(depths[own], kind="stable")]
                quantiles = (np.arange(len(own)) + 0.5) / len(own)
                theirs = np.quantile(others, quantiles, method="inverted_cdf")
                targets[own] = np.minimum(depths[own], theirs)
    return targets


def thinned(space: SearchSpace, seed: int) -> np.ndarray:
    """Which reads stay. The draw depends on their content, never on their order."""
    lists = space.everything
    rows_of = np.split(space.device.get(lists.rows), lists.stops[:-1])
    sequences = [np.unique(space.hashes[rows], return_inverse=True) for rows in rows_of]
    depths = np.array([len(hashes) for hashes, _ in sequences])
    targets = matched_depths(depths, space.units.is_case, space.units.batches)
    salts = np.random.default_rng([seed, 0x7415]).integers(2**64, size=len(depths), dtype=np.uint64)
    kept = np.ones(len(space.counts), bool)
    for rows, (hashes, of_row), target, salt in zip(
        rows_of, sequences, targets, salts, strict=True
    ):
        if target < len(hashes):
            # When each would first be read, had sequencing gone on at random and stopped early.
            uniform = (mix(hashes ^ salt) + 1.0) / 2.0**64
            arrival = -np.log(uniform) / np.bincount(of_row, space.counts[rows])
            kept[rows] = (arrival <= np.partition(arrival, target - 1)[target - 1])[of_row]
    return kept
