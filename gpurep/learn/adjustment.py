"""Joins covariates to a repertoire's score, within each fit's training samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.features.covariates import (
    Covariate,
    covariate_values,
    find_covariates,
    read_covariates,
    warn_of_new_levels,
)
from gpurep.io.tables import TableSource, name_of
from gpurep.learn.learner import Fits, Learner, Linear
from gpurep.learn.metrics import auc
from gpurep.learn.solver import newton
from gpurep.learn.stacking import class_weights
from gpurep_kernels.learning import HELD_OUT

CELLS_AT_ONCE = 1 << 22  # fits x samples x covariates


@dataclass(frozen=True)
class Adjustment:
    """A saved model's last step: `slope` x the repertoire's log-odds, plus the covariates' part."""

    covariates: list[Covariate]
    slope: float
    weights: list[float]
    intercept: float

    def apply(self, scores: np.ndarray, source: TableSource, samples: pd.DataFrame) -> np.ndarray:
        table = read_covariates(source, samples)
        values = covariate_values(table, self.covariates, name_of(source))
        warn_of_new_levels(table, self.covariates)
        return self.slope * scores + values @ self.weights + self.intercept


class AdjustedLearner(Learner):
    """A learner with covariates.

    Parameters
    ----------
    table
        From `read_covariates`, for the learner's samples.
    jointly
        The learner scores each training sample as if it were left out, so one regression can
        weigh that score against the covariates. Otherwise the two log-odds are added.
    """

    def __init__(
        self, inner: Learner, table: pd.DataFrame, name: str, is_case: np.ndarray, jointly: bool
    ) -> None:
        self.inner, self.jointly = inner, jointly
        self.device, self.width, self.fits_a_thread = inner.device, inner.width, inner.fits_a_thread
        self.covariates = find_covariates(table, name)
        self.values = covariate_values(table, self.covariates, name)
        for covariate, values in zip(self.covariates, self.values.T, strict=True):
            if np.ptp(values[is_case]) == np.ptp(values[~is_case]) == 0:
                raise InputError(
                    f'{name}: the column "{covariate.column}" repeats the label. Delete it.'
                )

    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        fits = self.inner.fit(roles, describe=describe)
        fits.scores = self.adjusted(fits.scores, roles)
        return fits

    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        return self.inner.fit_all(is_case, solver)

    def adjusted(self, scores: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Log-odds from the repertoire's `scores` and the covariates, as fits x samples."""
        solved = self._solve(scores, roles)
        return solved[:, :1] * scores + solved[:, 1:-1] @ self.values.T + solved[:, -1:]

    def adjustment(self, is_case: np.ndarray) -> Adjustment:
        roles = is_case.astype(np.int8)[None]
        scores = self.inner.fit(roles).scores if self.jointly else np.zeros(roles.shape)
        slope, *weights, intercept = self._solve(scores, roles)[0].tolist()
        return Adjustment(self.covariates, slope, weights, intercept)

    def _solve(self, scores: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Each fit's slope, weights and intercept."""
        solved = self._regress(scores * self.jointly, roles)
        if not self.jointly:
            solved[:, 0] = 1
        elif (backward := solved[:, 0] < 0).any():  # a score that points the wrong way is noise
            solved[backward] = self._regress(0 * scores[backward], roles[backward])
        return solved

    def _regress(self, scores: np.ndarray, roles: np.ndarray) -> np.ndarray:
        lots, size = [], max(1, CELLS_AT_ONCE // self.values.size)
        for first in range(0, len(roles), size):
            own = roles[first : first + size]
            training = np.where(own == HELD_OUT, 0, scores[first : first + size])
            shared = np.broadcast_to(self.values, (len(own), *self.values.shape))
            lots.append(newton(np.dstack([training, shared]), own == 1, class_weights(own)))
        return np.concatenate(lots)


def contributions(
    scores: dict[str, np.ndarray], is_case: np.ndarray, roles: np.ndarray, saved: Adjustment
) -> dict[str, Any]:
    """What each side adds to the other's mean AUC, in the same holdouts."""
    both, repertoire, covariates = (
        float(auc(scores[part], is_case, roles == HELD_OUT).mean())
        for part in ("both", "repertoire", "covariates")
    )
    return {
        "repertoire_auc": repertoire,
        "covariates_auc": covariates,
        "repertoire_adds": both - covariates,
        "covariates_add": both - repertoire,
        "weights": {c.name: w for c, w in zip(saved.covariates, saved.weights, strict=True)},
    }
