"""Brings samples to one depth, so that depth cannot pass for disease."""

import zlib
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpurep.backend import Backend, resolve
from gpurep.features.repertoires import CHAINS, COLUMNS, LIGHT_LOCI, NAMES, Repertoires
from gpurep.io.arrays import codes, ragged
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, pack
from gpurep_kernels.primitives import mix

LARGEST_URN = 10**9  # NumPy's limit on drawing without replacement


class EqualDepth(TransformerMixin, BaseEstimator):
    """Draw the same number of reads from each sample, without replacement, chain by chain.

    The reads drawn depend on the sample's content and the seed, not on its name, its row order
    or the other samples. A sample with too few reads keeps them all.

    Parameters
    ----------
    depth
        Reads to keep, or a number for each chain. By default, those of the shallowest sample.

    Attributes
    ----------
    depths_
        Reads kept, by chain.
    """

    def __init__(
        self, depth: int | dict[str, int] | None = None, *, seed: int = 0, backend: Backend = "auto"
    ) -> None:
        self.depth, self.seed, self.backend = depth, seed, backend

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
        hashes = _row_hashes(X, resolve(self.backend, core_seconds=0))
        loci, names = codes(X.reads["locus"])
        light = np.isin(names, LIGHT_LOCI)[loci]
        edges = np.searchsorted(X.sample_of_read, np.arange(len(X) + 1))
        kept, counts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start, stop in zip(edges[:-1], edges[1:], strict=True):
            for chain, depth in self.depths_.items():
                rows = start + np.flatnonzero(light[start:stop] == (chain == "light"))
                rows = rows[np.argsort(hashes[rows])]
                if len(rows):
                    # Equal rows become one, so that it does not matter how a file split them.
                    firsts = np.flatnonzero(np.append(True, np.diff(hashes[rows]) != 0))
                    rows, urn = rows[firsts], np.add.reduceat(X.counts[rows], firsts)
                    drawn = _draw(urn, depth, [self.seed, int(hashes[rows].sum())])
                    kept.append(rows[drawn > 0])
                    counts.append(drawn[drawn > 0])
        reads = X.reads.take(np.concatenate(kept))
        column = pa.array(np.concatenate(counts))
        return Repertoires(reads.set_column(COLUMNS.index("count"), "count", column), X.samples)


def _draw(urn: np.ndarray, depth: int, seed: list[int]) -> np.ndarray:
    total, random = int(urn.sum()), np.random.default_rng(seed)
    if total <= depth:
        return urn
    if total >= LARGEST_URN:
        return random.multinomial(depth, urn / total)
    method = "count" if total < 8 * len(urn) else "marginals"
    return random.multivariate_hypergeometric(urn, depth, method=method)  # type: ignore[arg-type]


def _row_hashes(X: Repertoires, device: Device) -> np.ndarray:
    junctions = Ragged(*map(device.put, ragged(X.reads["junction_aa"])))
    hashes = device.get(pack(device, junctions, longest=0).hashes)
    for column in (name for name in NAMES if not name.endswith("_gene")):
        indices, names = codes(X.reads[column])
        of_name = np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
        hashes = mix(hashes ^ of_name[indices])  # type: ignore[arg-type]
    return hashes
