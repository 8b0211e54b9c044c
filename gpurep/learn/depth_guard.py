"""Uses every read where that is safe, and an equal draw where depth goes with the label.

Expected frequencies have the same mean at any depth, but a deep sample's scatter less, which a
ranking can notice. Drawn reads give depth no such way in, at the cost of the reads not drawn.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from gpurep.learn.learner import Fits, Learner, Linear
from gpurep.learn.metrics import auc
from gpurep_kernels.learning import HELD_OUT

ALARM = 0.1  # two-sided; a link too weak to raise it is also too weak to pass for disease


def goes_with_labels(depths: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """For each fit, whether a rank test links its training labels to any row of `depths`."""
    cases, controls = (roles == 1).sum(axis=1), (roles == 0).sum(axis=1)
    error = np.sqrt((cases + controls + 1) / (12 * cases * controls))
    aucs = auc(depths[:, None, :], roles == 1, roles != HELD_OUT)
    return (np.abs(aucs - 0.5) > -ndtri(ALARM / 2) * error).any(axis=0)


class DepthGuard(Learner):
    """Gives each fit to one of two learners of the same features. `depths` has a row a chain."""

    def __init__(self, expected: Learner, drawn: Learner, depths: np.ndarray) -> None:
        self.learners, self.depths = (expected, drawn), depths
        self.device, self.width = expected.device, expected.width
        self.fits_a_thread = expected.fits_a_thread

    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        draws = goes_with_labels(self.depths, roles)
        lots = [
            learner.fit(roles[chosen], describe=describe)
            for learner, chosen in zip(self.learners, (~draws, draws), strict=True)
            if chosen.any()
        ]
        places = np.argsort(np.argsort(draws, kind="stable"))

        def merged(arrays: list) -> np.ndarray:
            return np.concatenate(arrays)[places]

        fits = Fits(merged([lot.scores for lot in lots]))
        if describe:
            fits.weights = merged([lot.weights for lot in lots])
            fits.selected = merged([lot.selected for lot in lots])
            fits.parts = {key: merged([lot.parts[key] for lot in lots]) for key in lots[0].parts}
        return fits

    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        draws = bool(goes_with_labels(self.depths, is_case.astype(np.int8)[None])[0])
        return replace(self.learners[draws].fit_all(is_case, solver), of_drawn_reads=draws)
