"""The encoders as scikit-learn transformers.

Commands use the plain encoders, since importing scikit-learn takes longer than a small job.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpurep.backend import Backend
from gpurep.checks import check_count
from gpurep.errors import InputError
from gpurep.features import annotations, clusters, kmers, placed
from gpurep.features.depth import Depth
from gpurep.features.encoder import Encoder, encode
from gpurep.features.lots import CHAINS
from gpurep.features.repertoires import Repertoires, check_repertoires
from gpurep.io.names import listed


class _Transformer(Encoder, TransformerMixin, BaseEstimator):
    def transform(self, X: Repertoires) -> sparse.csr_array:
        check_is_fitted(self)
        return encode([self], X, self._device(X))[0][0]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.features_["feature"].to_numpy(object)


class AnnotationEncoder(annotations.AnnotationEncoder, _Transformer):
    __doc__ = annotations.AnnotationEncoder.__doc__


class AtchleyEncoder(kmers.AtchleyEncoder, _Transformer):
    __doc__ = kmers.AtchleyEncoder.__doc__


class ClusterEncoder(clusters.ClusterEncoder, _Transformer):
    __doc__ = clusters.ClusterEncoder.__doc__


class KmerEncoder(kmers.KmerEncoder, _Transformer):
    __doc__ = kmers.KmerEncoder.__doc__


class PlacedKmerEncoder(placed.PlacedKmerEncoder, _Transformer):
    __doc__ = placed.PlacedKmerEncoder.__doc__


class EqualDepth(TransformerMixin, BaseEstimator):
    """Use the same number of reads from each sample, chain by chain.

    The outcome depends on the sample's content and the seed, not on its name, its row order or
    the other samples. A sample with too few reads keeps them all.

    Parameters
    ----------
    depth
        Reads to use, or a number for each of ``"heavy"`` and ``"light"``. By default, those of the
        shallowest sample.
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
        check_repertoires(X)
        if isinstance(self.depth, dict):
            if unknown := self.depth.keys() - set(CHAINS):
                raise InputError(f"depth names {listed(unknown)}; its keys are heavy and light.")
            self.depths_ = {chain: check_count("depth", n, 1) for chain, n in self.depth.items()}
        else:
            depth = None if self.depth is None else check_count("depth", self.depth, 1)
            totals = {chain: X.chain(chain).totals() for chain in CHAINS}
            self.depths_ = {
                chain: depth or int(reads[reads > 0].min())
                for chain, reads in totals.items()
                if reads.any()
            }
        return self

    def transform(self, X: Repertoires) -> Repertoires:
        check_is_fitted(self)
        backend = "cpu" if self.backend == "auto" else self.backend  # hashing repays no GPU's start
        return X.then(Depth(self.depths_, self.draw, self.seed, backend))
