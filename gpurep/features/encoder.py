"""What all encoders share."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gpurep.backend import Backend, resolve
from gpurep.errors import InputError
from gpurep.features.repertoires import Repertoires
from gpurep_kernels.device import Device

CORE_SECONDS_A_ROW = 1e-6


class Encoder(TransformerMixin, BaseEstimator):
    """Turns `Repertoires` into a sparse matrix of samples x features. It never sees labels.

    Parameters
    ----------
    chain
        Use only ``"heavy"`` or ``"light"`` reads.
    unit
        Frequencies count ``"reads"``, or ``"rows"``, which blunts clonal expansions.

    Attributes
    ----------
    features_
        One row for each column, named in `feature`. It is all that `fit` learns.
    """

    chain: str | None
    unit: str
    backend: Backend
    features_: pd.DataFrame

    def fit(self, X: Repertoires, y: Any = None) -> Self:
        self.features_ = self._find(*self._prepare(X)).reset_index(drop=True)
        return self

    def transform(self, X: Repertoires) -> sparse.csr_array:
        check_is_fitted(self)
        X, device = self._prepare(X)
        if X.reads.num_rows == 0 or self.features_.empty:
            return sparse.csr_array((len(X), len(self.features_)))
        matrix = sparse.csr_array(self._measure(X, device))
        # Estimators of scikit-learn take 32-bit indices only.
        matrix.indices = matrix.indices.astype(np.int32)
        matrix.indptr = matrix.indptr.astype(np.int32)
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.features_["feature"].to_numpy(object)

    def _prepare(self, X: Repertoires) -> tuple[Repertoires, Device]:
        if not isinstance(X, Repertoires):
            raise InputError(f"X is a {type(X).__name__}; give Repertoires.load(store).")
        X = X.chain(self.chain)
        return X, resolve(self.backend, core_seconds=CORE_SECONDS_A_ROW * X.reads.num_rows)

    def _find(self, X: Repertoires, device: Device) -> pd.DataFrame:
        raise NotImplementedError

    def _measure(self, X: Repertoires, device: Device) -> sparse.sparray | np.ndarray:
        raise NotImplementedError


def frequencies(sums: sparse.sparray, totals: np.ndarray) -> sparse.csr_array:
    """Each row divided by its total."""
    result = sparse.csr_array(sums, dtype=float)
    result.data = result.data / totals.repeat(np.diff(result.indptr))
    return result
