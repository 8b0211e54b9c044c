"""Brings samples to one depth, so that depth cannot pass for disease."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpurep.backend import Backend, resolve
from gpurep.features.lots import CHAINS, COLUMNS, DRAWN, NAMES, Lot
from gpurep.features.repertoires import Repertoires
from gpurep.features.threads import turn
from gpurep.io.arrays import codes
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import content_hashes
from gpurep_kernels.primitives import mix

LARGEST_URN = 10**9  # NumPy's limit on drawing without replacement


class EqualDepth(TransformerMixin, BaseEstimator):
    """Use the same number of reads from each sample, chain by chain.

    The outcome depends on the sample's content and the seed, not on its name, its row order or
    the other samples. A sample with too few reads keeps them all.

    Parameters
    ----------
    depth
        Reads to use, or a number for each chain. By default, those of the shallowest sample.
    draw
        Draw the reads, without replacement. Otherwise every read stays, and encoders give the
        frequencies to be expected of such a draw. Those are less noisy, but only a linear model
        is then blind to depth.

    Attributes
    ----------
    depths_
        Reads kept, by chain.
    """

    def __init__(
        self,
        depth: int | dict[str, int] | None = None,
        *,
        draw: bool = True,
        seed: int = 0,
        backend: Backend = "auto",
    ) -> None:
        self.depth, self.draw, self.seed, self.backend = depth, draw, seed, backend

    def fit(self, X: Repertoires, y: Any = None) -> Self:
        if isinstance(self.depth, dict):
            self.depths_ = self.depth
        else:
            totals = {chain: X.chain(chain).totals() for chain in CHAINS}
            self.depths_ = {
                chain: self.depth or int(reads[reads > 0].min())
                for chain, reads in totals.items()
                if reads.any()
            }
        return self

    def transform(self, X: Repertoires) -> Repertoires:
        check_is_fitted(self)
        backend = "cpu" if self.backend == "auto" else self.backend  # hashing repays no GPU's start
        return X.then(Depth(self.depths_, self.draw, self.seed, backend))


@dataclass(frozen=True)
class Depth:
    """The `Step` of `EqualDepth`. The rows stay as they are, with other counts or chances."""

    depths: dict[str, int]
    draws: bool
    seed: int
    backend: Backend

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS if self.draws else ("count", "locus")

    def __call__(self, lot: Lot) -> Lot:
        urns = 2 * lot.sample_of_read + lot.is_light
        sizes = np.maximum(np.bincount(urns, lot.counts, 2 * lot.size), 1)
        depths = np.minimum([self.depths.get(chain, np.inf) for chain in CHAINS] * lot.size, sizes)
        reads = lot.reads.drop_columns([DRAWN] * (DRAWN in lot.reads.column_names))
        if not self.draws:
            return lot.recounted(reads.append_column(DRAWN, [(depths / sizes)[urns]]))

        hashes, counts = _row_hashes(lot, resolve(self.backend)), lot.counts.copy()
        for urn in np.flatnonzero(depths < sizes):
            first, stop = lot.edges[urn // 2 : urn // 2 + 2]
            rows = first + np.flatnonzero(urns[first:stop] == urn)
            rows = rows[np.argsort(hashes[rows])]
            seed = [self.seed, int(hashes[rows].sum())]
            counts[rows] = _draw(counts[rows], int(depths[urn]), seed)
        return lot.recounted(reads.set_column(reads.column_names.index("count"), "count", [counts]))


def _draw(urn: np.ndarray, depth: int, seed: list[int]) -> np.ndarray:
    total, random = int(urn.sum()), np.random.default_rng(seed)
    if total >= LARGEST_URN:
        return random.multinomial(depth, urn / total)
    return random.multivariate_hypergeometric(urn, depth)


def _row_hashes(lot: Lot, device: Device) -> np.ndarray:
    with turn(device) as own:
        hashes = own.get(content_hashes(own, lot.junctions(own)))
    hashes ^= mix(lot.counts.astype(np.uint64))
    for column in (name for name in NAMES if not name.endswith("_gene")):
        indices, names = codes(lot.reads[column])
        of_name = np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
        hashes = mix(hashes ^ of_name[indices])
    return hashes
