"""Evens out depth between the classes, so that it cannot make a motif significant.

A rare motif turns up more often in a deeper sample. Within each batch, every subject is cut down
to the depth that the other class has at the same quantile, if that is less. Depth here is the
number of different sequences of one locus. Where a carrier needs several reads, the same is done
for the sequences with two reads or more, then three, and so on.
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
    """Each read's weight in the tests, or 0. The draw depends on content, never on order."""
    units, lists = space.units, space.everything
    rows_of = np.split(space.device.get(lists.rows), lists.stops[:-1])
    random = np.random.default_rng([seed, 0x7415])
    salts = random.integers(2**64, size=len(rows_of), dtype=np.uint64)
    weights = np.zeros(len(space.counts), np.uint8)
    for locus in np.flatnonzero(np.bincount(space.loci)):
        draws = [
            _Draw(space, rows[space.loci[rows] == locus], salt)
            for rows, salt in zip(rows_of, salts, strict=True)
        ]
        for level in range(space.host.least_weight):
            depths = np.array([draw.able_to_pass(level).sum() for draw in draws])
            targets = matched_depths(depths, units.is_case, units.batches)
            for draw, target in zip(draws, targets, strict=True):
                draw.promote(level, target)
        for draw in draws:
            if space.host.least_weight == 1:
                weights[draw.rows] = draw.weights[draw.of_row]
            else:  # copies of a sequence would each add its weight again
                weights[draw.rows[np.unique(draw.of_row, return_index=True)[1]]] = draw.weights
    return weights


class _Draw:
    """The different sequences among some reads, and the weight that each has reached."""

    def __init__(self, space: SearchSpace, rows: np.ndarray, salt: np.uint64) -> None:
        hashes, of_row = np.unique(space.hashes[rows], return_inverse=True)
        self.rows, self.of_row = rows, of_row.astype(np.int32)
        self.counts = np.bincount(of_row, space.counts[rows])
        # When each would first be read, had sequencing gone on at random and stopped early.
        self.arrivals = -np.log((mix(hashes ^ salt) + 1.0) / 2.0**64) / self.counts
        self.weights = np.zeros(len(hashes), np.uint8)

    def able_to_pass(self, level: int) -> np.ndarray:
        return (self.weights == level) & (self.counts > level)

    def promote(self, level: int, how_many: int) -> None:
        """Add one to the weight of the earliest sequences that can go beyond `level`."""
        able = np.flatnonzero(self.able_to_pass(level))
        if how_many:
            self.weights[able[np.argpartition(self.arrivals[able], how_many - 1)[:how_many]]] += 1
