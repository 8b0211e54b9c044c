"""Runs a learner over holdouts and permutations."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import permuted_labels
from gpurep.learn.learner import Learner
from gpurep.learn.metrics import auc
from gpurep.learn.splits import holdout_roles
from gpurep.progress import stage
from gpurep_kernels.learning import HELD_OUT


@dataclass(frozen=True)
class Described:
    """Scores as holdouts x samples, and for each feature its sums over holdouts."""

    scores: np.ndarray
    parts: dict[tuple[str, str], np.ndarray]
    sizes: np.ndarray  # features selected in each holdout
    selections: np.ndarray
    weights: np.ndarray


def scores_of(learner: Learner, roles: np.ndarray, name: str) -> np.ndarray:
    lots = []
    with stage(name, len(roles)) as advance:
        for fits in learner.fit_in_lots(roles):
            lots.append(fits.scores)
            advance(len(fits.scores))
    return np.concatenate(lots)


def describe(learner: Learner, roles: np.ndarray) -> Described:
    scores, sizes, parts = [], [], defaultdict(list)
    selections, weights = np.zeros(learner.width, np.int64), np.zeros(learner.width)
    with stage("Holdouts", len(roles)) as advance:
        for fits in learner.fit_in_lots(roles, describe=True):
            scores.append(fits.scores)
            sizes.append(np.sum(fits.selected, axis=1))
            selections += np.sum(fits.selected, axis=0)
            weights += np.sum(fits.weights, axis=0)
            for key, part in fits.parts.items():
                parts[key].append(part)
            advance(len(fits.scores))
    joined = {key: np.concatenate(lots) for key, lots in parts.items()}
    return Described(np.concatenate(scores), joined, np.concatenate(sizes), selections, weights)


def permuted_aucs(
    learner: Learner, design: Contrast, permutations: int, holdouts: int, seed: int
) -> np.ndarray:
    """For each permutation of the whole cohort's labels, the mean AUC of its own holdouts."""
    if permutations == 0:
        return np.empty(0)
    labels = permuted_labels(design, permutations, seed)
    roles = holdout_roles(design, labels, holdouts, seed)
    scores = scores_of(learner, roles, "Permutations")
    aucs = auc(scores, labels.repeat(holdouts, axis=0), roles == HELD_OUT)
    return aucs.reshape(permutations, holdouts).mean(axis=1)


def p_value(real: float, permuted: np.ndarray) -> float | None:
    """The real labelling counts as one of the permutations (Phipson and Smyth 2010)."""
    if len(permuted) == 0:
        return None
    return float((1 + np.sum(permuted >= real - 1e-9)) / (1 + len(permuted)))
