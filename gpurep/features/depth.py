"""Brings samples to one depth, so that depth cannot pass for disease."""

import zlib
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpurep.backend import Backend, resolve
from gpurep.features.repertoires import CHAINS, COLUMNS, DRAWN, LIGHT_LOCI, NAMES, Repertoires
from gpurep.io.arrays import codes, ragged
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, content_hashes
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
        loci, names = codes(X.reads["locus"])
        urns = 2 * X.sample_of_read + np.isin(names, LIGHT_LOCI)[loci]
        sizes = np.maximum(np.bincount(urns, X.counts, 2 * len(X)), 1)
        depths = np.minimum([self.depths_.get(chain, np.inf) for chain in CHAINS] * len(X), sizes)
        reads = X.reads.select(COLUMNS)
        if not self.draw:
            return Repertoires(reads.append_column(DRAWN, [(depths / sizes)[urns]]), X.samples)

        hashes = _row_hashes(X, resolve(self.backend, core_seconds=0))
        order, counts = np.argsort(urns, kind="stable"), X.counts.copy()
        for urn, rows in enumerate(np.split(order, np.bincount(urns).cumsum()[:-1])):
            if depths[urn] < sizes[urn]:
                rows = rows[np.argsort(hashes[rows])]
                seed = [self.seed, int(hashes[rows].sum())]
                counts[rows] = _draw(counts[rows], int(depths[urn]), seed)
        reads = reads.set_column(COLUMNS.index("count"), "count", [counts])
        return Repertoires(reads.filter(counts > 0), X.samples)


def _draw(urn: np.ndarray, depth: int, seed: list[int]) -> np.ndarray:
    total, random = int(urn.sum()), np.random.default_rng(seed)
    if total >= LARGEST_URN:
        return random.multinomial(depth, urn / total)
    return random.multivariate_hypergeometric(urn, depth)


def _row_hashes(X: Repertoires, device: Device) -> np.ndarray:
    junctions = Ragged(*map(device.put, ragged(X.reads["junction_aa"])))
    hashes = device.get(content_hashes(device, junctions)) ^ mix(X.counts.astype(np.uint64))
    for column in (name for name in NAMES if not name.endswith("_gene")):
        indices, names = codes(X.reads[column])
        of_name = np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
        hashes = mix(hashes ^ of_name[indices])
    return hashes
