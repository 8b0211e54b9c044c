"""Evens out depth between the classes, so that it cannot make a motif significant.

A rare motif turns up more often in a deeper sample. Within each batch, every subject is cut down
to the depth that the other class has at the same quantile, if that is less. Depth here is the
number of different sequences of one locus. Where a carrier needs several reads, the same is done
for the sequences with two reads or more, then three, and so on.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from gpurep.backend import spare_memory
from gpurep.io.arrays import codes
from gpurep.io.stash import Stash
from gpurep.motifs.space import SearchSpace
from gpurep.progress import stage
from gpurep_kernels.hamming import Ragged, content_hashes
from gpurep_kernels.motifs.triplets import MAX_WEIGHT
from gpurep_kernels.primitives import mix

STASH_SHARE = 0.25  # of the spare memory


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
    units, edges, levels = space.units, space.lots.edges, space.lots.least_weight
    salts = np.random.default_rng([seed, 0x7415]).integers(2**64, size=len(edges) - 1, dtype="u8")
    loci, counts = space.column("locus", lambda column: codes(column)[0]), space.counts
    draws_of: dict[int, list[_Draw]] = {locus: [] for locus in pd.unique(loci)}
    rows_of = [slice(*ends) for ends in pairwise(edges)]
    stash = Stash(STASH_SHARE * spare_memory())
    with stage("Evening out depth", edges[-1]) as advance:
        for rows, hashes, salt in zip(rows_of, _hashes(space), salts, strict=True):
            for locus, draws in draws_of.items():
                own = loci[rows] == locus
                draws.append(_Draw(hashes[own], counts[rows][own], salt, stash))
            advance(len(hashes))
    weights = np.zeros(edges[-1], np.uint8)
    for locus, draws in draws_of.items():
        for level in range(levels):
            depths = np.array([draw.able_to_pass(level).sum() for draw in draws])
            targets = matched_depths(depths, units.is_case, units.batches)
            for draw, target in zip(draws, targets, strict=True):
                draw.promote(level, target)
        for rows, draw in zip(rows_of, draws, strict=True):
            own, of_row = np.flatnonzero(loci[rows] == locus), stash.get(draw.of_row)
            if levels == 1:
                weights[rows][own] = draw.weights[of_row]
            else:  # copies of a sequence would each add its weight again
                weights[rows][own[np.unique(of_row, return_index=True)[1]]] = draw.weights
    return weights


def _hashes(space: SearchSpace) -> Iterator[np.ndarray]:
    """The hashes of each unit's reads."""
    for reads, units, _ in space.lots:
        for start, stop in zip(units.starts.tolist(), units.stops.tolist(), strict=True):
            own = Ragged(reads.classes, reads.offsets[start : stop + 1])
            yield space.device.get(content_hashes(space.device, own))


class _Draw:
    """The different sequences among some reads, and the weight that each has reached."""

    def __init__(
        self, hashes: np.ndarray, counts: np.ndarray, salt: np.uint64, stash: Stash
    ) -> None:
        hashes, of_row = np.unique(hashes, return_inverse=True)
        counts = np.bincount(of_row, counts)
        self.stash, self.of_row = stash, stash.put(of_row.astype(np.int32))
        # When each would first be read, had sequencing gone on at random and stopped early.
        self.arrivals = stash.put(-np.log((mix(hashes ^ salt) + 1.0) / 2.0**64) / counts)
        self.counts = np.minimum(counts, MAX_WEIGHT).astype(np.uint8)
        self.weights = np.zeros(len(hashes), np.uint8)

    def able_to_pass(self, level: int) -> np.ndarray:
        return (self.weights == level) & (self.counts > level)

    def promote(self, level: int, how_many: int) -> None:
        """Add one to the weight of the earliest sequences that can go beyond `level`."""
        able = np.flatnonzero(self.able_to_pass(level))
        if how_many:
            arrivals = self.stash.get(self.arrivals)[able]
            self.weights[able[np.argpartition(arrivals, how_many - 1)[:how_many]]] += 1
