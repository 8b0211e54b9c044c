"""Multiple-instance logistic regression on the Atchley factors of 3-mers (Ostmeyer 2017)."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import ThreadpoolController

from gpurep.backend import rows_at_once
from gpurep.backend.threads import side_by_side
from gpurep.errors import InputError
from gpurep.features.placed import RESIDUE_FACTORS, instances_named
from gpurep.learn.learner import Fits, Learner, Linear
from gpurep.learn.matrix import FeatureMatrix
from gpurep.learn.solver import newton
from gpurep.learn.stacking import LEAST_SLOPE, class_weights, largest
from gpurep_kernels.device import Device
from gpurep_kernels.explaining.pooling import descend

SINGLED_OUT = 2  # instances from which a fit starts, beside the mean difference of the classes
CELLS_AT_ONCE = {"cpu": 1 << 18, "gpu": 1 << 26}  # instances x fits
BYTES_A_CELL = 40
_libraries = cache(ThreadpoolController)


class Fitted(NamedTuple):
    """One row a fit. A bag's log-odds are `slopes` x its pooled score + `intercepts`."""

    weights: np.ndarray  # five factors for each of three residues, and then position
    slopes: np.ndarray
    intercepts: np.ndarray
    log_odds: np.ndarray


class Bags:
    """Bags of 3-mers, to be fitted under any roles.

    Parameters
    ----------
    shares
        Bags x instances; rows have one sum. Only a CPU takes a sparse matrix.
    residues, positions
        Each instance's three rows of `RESIDUE_FACTORS`, and its place from -1 to 1.
    """

    def __init__(
        self, shares: Any, residues: np.ndarray, positions: np.ndarray, device: Device
    ) -> None:
        self.shares, self.residues, self.device = shares, residues, device
        self.factors = np.column_stack([RESIDUE_FACTORS[residues].reshape(-1, 15), positions])
        self.on_device = (
            shares if sparse.issparse(shares) else device.put(shares),
            device.put(self.factors),
        )

    def fit(self, roles: np.ndarray) -> Fitted:
        """For each row of `roles`, the start that ends with the least training loss."""
        cells = len(self.factors) * (1 + SINGLED_OUT)
        # The matrices are too thin to share among threads, so each takes whole lots.
        threads = getattr(self.device, "threads", 1)
        fitting = rows_at_once(self.device, BYTES_A_CELL, BYTES_A_CELL) // threads
        size = max(1, min(CELLS_AT_ONCE[self.device.name], fitting) // cells)
        lots = [roles[first : first + size] for first in range(0, len(roles), size)]
        with _libraries().limit(limits=1):
            found = list(side_by_side(self._best, lots, threads))
        weights, scores = map(np.concatenate, zip(*found, strict=True))
        parts = class_weights(roles)
        means = np.average(scores, axis=1, weights=parts)[:, None]
        spreads = np.sqrt(np.average((scores - means) ** 2, axis=1, weights=parts))[:, None] + 1e-9
        standard = np.where(parts > 0, (scores - means) / spreads, 0)
        solution = newton(standard[..., None], roles == 1, parts)
        slopes = np.maximum(solution[:, :1], LEAST_SLOPE) / spreads
        intercepts = solution[:, 1:] - slopes * means
        return Fitted(weights, slopes[:, 0], intercepts[:, 0], slopes * scores + intercepts)

    def _best(self, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = self._starts(roles)
        tries = starts.shape[1]
        weights, scores, losses = descend(
            self.device, *self.on_device, roles.repeat(tries, axis=0), np.concatenate(starts)
        )
        best = losses.reshape(-1, tries).round(8).argmin(axis=1) + tries * np.arange(len(roles))
        return weights[best], scores[best]

    def _starts(self, roles: np.ndarray) -> np.ndarray:
        """The loss has many minima, so fits also start on the 3-mers that most favour cases."""
        parts = class_weights(roles) / np.count_nonzero(roles >= 0, axis=1, keepdims=True)
        differences = (parts * (2 * roles - 1)) @ self.shares
        broad = differences @ self.factors
        broad *= 0.1 / (np.linalg.norm(broad, axis=1, keepdims=True) + 1e-12)
        evidence = (differences / np.sqrt(parts @ self.shares + 1e-12)).round(10)
        leading = np.argsort(-evidence, axis=1, kind="stable")[:, :SINGLED_OUT]
        narrow = _singling_out()[self.residues[leading]].reshape(*leading.shape, 15)
        return np.concatenate([broad[:, None], np.pad(narrow, ((0, 0), (0, 0), (0, 1)))], axis=1)


class BagLearner(Learner):
    """See `Learner`. Whole samples are the bags, and features are their instances."""

    fits_a_thread = 32

    def __init__(self, features: FeatureMatrix, device: Device) -> None:
        self.deviations, self.device, self.width = features.deviations, device, features.width
        names = pd.concat(block.encoder.features_["feature"] for block in features.blocks)
        if names.empty:
            raise InputError("No CDR3 is long enough to hold a 3-mer. Leave out --preset.")
        self.bags = Bags(features.joined().toarray(), *instances_named(names), device)

    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        fitted = self.bags.fit(roles)
        if not describe:
            return Fits(fitted.log_odds)
        weights = self._effects(fitted, roles)[0]
        return Fits(fitted.log_odds, weights, largest(weights * self.deviations))

    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        roles = is_case.astype(np.int8)[None]
        fitted = self.bags.fit(roles)
        weights, scales = self._effects(fitted, roles)
        intercept = fitted.intercepts - fitted.slopes * np.log(scales)
        return Linear(weights[0], float(intercept[0]), "native", pooling=float(fitted.slopes[0]))

    def _effects(self, fitted: Fitted, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Instances' odds, and the scale that makes them slopes of the mean training bag."""
        odds = np.exp(fitted.weights @ self.bags.factors.T)
        parts = class_weights(roles)
        mean_bags = parts @ self.bags.shares / parts.sum(axis=1, keepdims=True)
        scales = fitted.slopes / (odds * mean_bags).sum(axis=1)
        return odds * scales[:, None], scales


@cache
def _singling_out() -> np.ndarray:
    """For each residue, modest weights under which it outscores the other 19."""
    weights = np.zeros_like(RESIDUE_FACTORS)
    for _ in range(300):
        expected = softmax(weights @ RESIDUE_FACTORS.T, axis=1) @ RESIDUE_FACTORS
        weights += 0.3 * (RESIDUE_FACTORS - expected - 0.1 * weights)
    return weights
