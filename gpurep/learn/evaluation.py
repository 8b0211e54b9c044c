"""Runs a learner over holdouts and permutations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpurep.backend import spread, worker_count
from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import permuted_labels
from gpurep.learn.learner import Learner
from gpurep.learn.metrics import auc
from gpurep.learn.splits import holdout_roles
from gpurep.progress import stage
from gpurep_kernels.learning import HELD_OUT

RUNS_A_WORKER = 8


@dataclass(frozen=True)
class Described:
    """Scores as holdouts x samples, and for each feature its sums over holdouts."""

    scores: np.ndarray
    parts: dict[tuple[str, str], np.ndarray]
    sizes: np.ndarray  # features selected in each holdout
    selections: np.ndarray
    weights: np.ndarray


def scores_of(learner: Learner, roles: np.ndarray, name: str) -> np.ndarray:
    return _joined(_spread(learner, roles, name, describe=False)).scores


def describe(learner: Learner, roles: np.ndarray) -> Described:
    return _joined(_spread(learner, roles, "Holdouts", describe=True))


def _spread(learner: Learner, roles: np.ndarray, name: str, describe: bool) -> Iterator[Described]:
    size = learner.fits_at_once(roles.shape[1])
    if (workers := worker_count()) > 1:
        size = -(-len(roles) // (RUNS_A_WORKER * workers))
    with stage(name, len(roles)) as advance:
        for found in spread(partial(_fit, learner, describe), _cut(roles, size)):
            advance(len(found.scores))
            yield found


def _fit(learner: Learner, describe: bool, roles: np.ndarray) -> Described:
    """In as many lots as this process needs."""
    lots = _cut(roles, learner.fits_at_once(roles.shape[1]))
    return _joined(
        Described(
            fits.scores,
            fits.parts,
            fits.selected.sum(axis=1),
            fits.selected.sum(axis=0),
            fits.weights.sum(axis=0),
        )
        for fits in (learner.fit(lot, describe=describe) for lot in lots)
    )


def _cut(roles: np.ndarray, size: int) -> list[np.ndarray]:
    """Into equal lots of at most `size`."""
    return np.array_split(roles, -(-len(roles) // size))


def _joined(lots: Iterable[Described]) -> Described:
    scores, parts, sizes = [], [], []
    selections, weights = np.zeros((), np.int64), np.zeros(())
    for lot in lots:
        scores.append(lot.scores)
        parts.append(lot.parts)
        sizes.append(lot.sizes)
        selections, weights = selections + lot.selections, weights + lot.weights
    by_part = {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}
    return Described(np.concatenate(scores), by_part, np.concatenate(sizes), selections, weights)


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
