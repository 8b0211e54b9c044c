"""The pipeline of Shemesh 2021, 2.4: purity filter, forest ranking, elimination, regression."""

import hashlib
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import sparse

from gpurep.errors import InputError
from gpurep.learn.learner import Fits, Learner, Linear
from gpurep.learn.metrics import f1
from gpurep.learn.solver import fit_final
from gpurep.learn.splits import inner_roles
from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array
from gpurep_kernels.learning import HELD_OUT
from gpurep_kernels.learning.columns import count_carriers, put_columns
from gpurep_kernels.learning.elimination import Eliminated, eliminate
from gpurep_kernels.learning.forest import ONE_TREE, importances
from gpurep_kernels.primitives import mix

SIZE_FOLDS = 5


@dataclass(frozen=True)
class Selection:
    """The pipeline's settings; see `EliminationClassifier`."""

    top: int = 1000
    keep: int | str = 300
    trees: int = 100
    folds: int = 10
    c: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.keep != "cv" and not (isinstance(self.keep, Integral) and self.keep >= 1):
            raise InputError(f"keep is {self.keep}; give a number of features from 1, or cv.")
        if min(self.top, self.trees, self.folds) < 1 or not self.c > 0:
            raise InputError(f"Every one of top, trees, folds and C must be positive: {self}.")


class EliminationLearner(Learner):
    """See `Learner`.

    Parameters
    ----------
    least, purity
        For each feature: the training subjects that must carry it, and the share of them that
        must be of one class.
    """

    fits_a_thread = 16

    def __init__(
        self,
        matrix: sparse.sparray,
        subjects: np.ndarray,
        least: np.ndarray,
        purity: np.ndarray,
        selection: Selection,
        device: Device,
    ) -> None:
        self.matrix, self.subjects = sparse.csc_array(matrix, dtype=float, copy=True), subjects
        self.selection, self.device, self.width = selection, device, matrix.shape[1]
        self.least, self.purity = device.put(least), device.put(purity)
        # The kernels take no negative values. Neither forests nor z-scores notice a shift.
        self.floors = np.minimum(self.matrix.min(axis=0).toarray().ravel(), 0)
        shifted = self.matrix
        if self.floors.any():
            ones = sparse.csc_array(np.ones((len(subjects), 1)))
            shifted = sparse.csc_array(self.matrix - ones @ sparse.csc_array(self.floors[None]))
        shifted.eliminate_zeros()
        entries = shifted.indptr, shifted.indices, shifted.data, subjects
        self.by_subject = put_columns(device, *entries)
        self.by_value = put_columns(device, *entries, by_value=True)

    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        features, found = self._eliminate(roles)
        fits, slots = np.nonzero(found.kept)
        places = fits, features[fits, slots]
        weights = sparse.csr_array((found.weights[fits, slots], places), (len(roles), self.width))
        scores = (weights @ self.matrix.T).toarray()
        scores += (found.intercepts - weights @ self.floors)[:, None]
        if not describe:
            return Fits(scores)
        selected = np.zeros(weights.shape, bool)
        selected[places] = True
        return Fits(scores, weights.toarray(), selected)

    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        features, found = self._eliminate(is_case.astype(np.int8)[None])
        chosen = features[0, found.kept[0] & (found.weights[0] != 0)]
        x = self.matrix[:, chosen].toarray()
        means, deviations = x.mean(axis=0), x.std(axis=0)
        solution, solver = fit_final(
            (x - means) / deviations, is_case, np.ones(len(x)), self.selection.c, solver
        )
        weights = np.zeros(self.width)
        weights[chosen] = solution[:-1] / deviations
        return Linear(weights, solution[-1] - weights[chosen] @ means, solver)

    def _eliminate(self, roles: np.ndarray) -> tuple[np.ndarray, Eliminated]:
        seeds = self._seeds(roles)
        features = self._ranked(roles, seeds)
        if self.selection.keep == "cv":
            keep = self._best_sizes(roles, seeds, features)
        else:
            keep = np.full(len(roles), self.selection.keep)
        found = eliminate(self.device, self.by_value, features, roles, keep, self.selection.c)
        return features, found

    def _seeds(self, roles: np.ndarray) -> np.ndarray:
        """A fit's seed comes from its own roles, so the lot that it is in does not matter."""
        salt = str(self.selection.seed).encode()
        digests = (hashlib.blake2b(salt + row.tobytes(), digest_size=8).digest() for row in roles)
        return np.frombuffer(b"".join(digests), "<u8")[:, None]

    def _inner(self, roles: np.ndarray, seeds: np.ndarray, folds: int) -> np.ndarray:
        if folds == 1:
            return roles[:, None, :]
        keys = mix(seeds + np.arange(self.subjects.max() + 1, dtype=np.uint64))
        return inner_roles(roles, self.subjects, (keys >> np.uint64(24)) / 2.0**40, folds)

    def _eligible(self, roles: np.ndarray) -> Array:
        cases, controls = count_carriers(self.device, self.by_subject, self.device.put(roles))
        carriers = cases + controls
        pure = self.device.xp.maximum(cases, controls) >= self.purity * carriers - 1e-9
        return (carriers >= self.least) & (carriers > 0) & pure

    def _ranked(self, roles: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Each fit's `top` features in column order, padded with -1."""
        device, selection, width = self.device, self.selection, self.width
        if width == 0:
            return np.full((len(roles), 1), -1)
        eligible = self._eligible(roles)
        # A forest has nothing to choose where all features fit.
        crowded = eligible & (eligible.sum(axis=1) > selection.top)[:, None]
        forest_seeds = mix(~seeds + np.arange(selection.folds, dtype=np.uint64))
        inner = self._inner(roles, seeds, selection.folds)
        sums = importances(device, self.by_value, crowded, inner, forest_seeds, selection.trees)
        # One key holds importance and column, so that any sort breaks ties the same way.
        excess = max(0, (ONE_TREE * selection.trees * selection.folds * width).bit_length() - 62)
        keys = device.xp.where(
            eligible, ((sums >> excess) + 1) * width - 1 - device.xp.arange(width), -1
        )
        best = device.get(device.xp.sort(keys, axis=1)[:, -selection.top :])
        columns = np.sort(np.where(best >= 0, width - 1 - best % width, width), axis=1)
        return np.where(columns < width, columns, -1)

    def _best_sizes(self, roles: np.ndarray, seeds: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The number of features with the best mean F1 over folds; the smallest of equals."""
        total = np.zeros((len(roles), features.shape[1] + 1))
        down_to_one = np.ones(len(roles))
        for inner in self._inner(roles, seeds, SIZE_FOLDS).transpose(1, 0, 2):
            calls = eliminate(
                self.device,
                self.by_value,
                features,
                inner,
                down_to_one,
                self.selection.c,
                trace=True,
            ).calls
            total += f1(calls, (roles == 1)[:, None], ((inner == HELD_OUT) & (roles >= 0))[:, None])
        return 1 + total[:, 1:].round(9).argmax(axis=1)
