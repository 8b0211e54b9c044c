"""What all encoders share, and the one pass over the reads that serves them all."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.backend import Backend, resolve
from gpurep.features.lots import Lot, Step
from gpurep.features.repertoires import Repertoires, check_repertoires
from gpurep_kernels.device import Device

CORE_SECONDS_A_ROW = 1e-6

Tally = Callable[[Lot], Any]  # gives an array, a sparse array or a frame, with a row a sample


class Encoder:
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

    def parameters(self) -> dict[str, Any]:
        """The arguments that make an unfitted copy."""
        return {name: getattr(self, name) for name in sorted(signature(type(self)).parameters)}

    def fit(self, X: Repertoires, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Repertoires, y: Any = None) -> sparse.csr_array:
        return encode([self], X, self._device(X), fit=True)[0][0]

    def _device(self, X: Repertoires) -> Device:
        check_repertoires(X)
        return resolve(self.backend, core_seconds=CORE_SECONDS_A_ROW * X.chain(self.chain).rows)

    @classmethod
    def _discover(cls, encoders: Sequence[Any], X: Repertoires, device: Device) -> None:
        """Fit those encoders of this class that cannot tally before they have features."""

    def _tally(self, device: Device) -> Tally:
        raise NotImplementedError

    def _find(self, tallied: Any) -> pd.DataFrame:
        return self.features_

    def _measure(self, tallied: Any) -> sparse.sparray | np.ndarray:
        return tallied


def encode(
    encoders: Sequence[Encoder],
    X: Repertoires,
    device: Device,
    depths: Sequence[Step | None] = (None,),
    *,
    fit: bool = False,
) -> list[list[sparse.csr_array]]:
    """For each of `depths`, each encoder's matrix. With `fit`, they are fitted at the first."""
    if fit:
        seen = X.then(depths[0]) if depths[0] and depths[0].draws else X
        for kind in dict.fromkeys(type(each) for each in encoders):
            kind._discover([each for each in encoders if type(each) is kind], seen, device)
    job = partial(_tally_all, [(each.chain, each._tally(device)) for each in encoders], depths)
    columns = list(zip(*X.each_lot(job, device, "Measuring features"), strict=True))
    matrices = []
    for place, encoder in enumerate([*encoders] * len(depths)):
        tallied = _stacked(columns.pop(0)) if len(X) else None
        if fit and place < len(encoders):
            encoder.features_ = encoder._find(tallied).reset_index(drop=True)
        if X.chain(encoder.chain).rows == 0 or encoder.features_.empty:
            matrices.append(sparse.csr_array((len(X), len(encoder.features_))))
        else:
            matrices.append(_narrow(sparse.csr_array(encoder._measure(tallied))))
    return [matrices[i : i + len(encoders)] for i in range(0, len(matrices), len(encoders))]


def _tally_all(
    tallies: list[tuple[str | None, Tally]], depths: Sequence[Step | None], lot: Lot
) -> list:
    lots = (depth(lot) if depth else lot for depth in depths)
    return [tally(each.chain(chain)) for each in lots for chain, tally in tallies]


def _stacked(lots: Sequence[Any]) -> Any:
    if len(lots) == 1:
        return lots[0]
    if isinstance(lots[0], pd.DataFrame):
        return pd.concat(lots).fillna(0.0)
    return sparse.vstack(lots, format="csr") if sparse.issparse(lots[0]) else np.concatenate(lots)


def _narrow(matrix: sparse.csr_array) -> sparse.csr_array:
    """Estimators of scikit-learn take 32-bit indices only, so give those where they suffice."""
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def frequencies(sums: sparse.sparray, totals: np.ndarray) -> sparse.csr_array:
    """Each row divided by its total."""
    result = sparse.csr_array(sums, dtype=float)
    result.data = result.data / totals.repeat(np.diff(result.indptr))
    return result
