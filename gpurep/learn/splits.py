"""Stratified folds that keep a subject's samples together, for many labellings at once."""

import numpy as np

from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import exchangeable_sets
from gpurep_kernels.learning import HELD_OUT

FOLDS = 5  # each holdout is a fifth of the subjects


def folds_of(roles: np.ndarray, subjects: np.ndarray, keys: np.ndarray, folds: int) -> np.ndarray:
    """Each sample's fold. `keys`, fits x subjects and below 1, shuffle the subjects."""
    has = np.zeros((2, *keys.shape), bool)
    fits, samples = np.nonzero(roles != HELD_OUT)
    has[roles[fits, samples], fits, subjects[samples]] = True
    # Subjects with both labels stand between the others, so each class is dealt round in one run.
    strata = np.select([has[0] & has[1], has[1], has[0]], [1, 0, 2], 3)
    ranks = np.argsort(np.argsort(strata + keys, axis=1, kind="stable"), axis=1)
    return (ranks % folds)[:, subjects]


def holdout_roles(design: Contrast, labels: np.ndarray, holdouts: int, seed: int) -> np.ndarray:
    """Roles for each row of `labels` and each holdout, as (labellings x holdouts) x samples.

    Holdouts come in rounds that each cover every subject once, which steadies their mean.
    """
    folds = min(FOLDS, design.case_subjects, design.control_subjects)
    rounds, fold = np.divmod(np.arange(holdouts), folds)
    keys = np.random.default_rng([seed, 0xF01D]).random((rounds[-1] + 1, design.subjects.max() + 1))
    roles = labels.astype(np.int8).repeat(holdouts, axis=0)
    dealt = folds_of(roles, design.subjects, np.tile(keys[rounds], (len(labels), 1)), folds)
    roles[dealt == np.tile(fold, len(labels))[:, None]] = HELD_OUT
    return roles


def inner_roles(
    roles: np.ndarray, subjects: np.ndarray, keys: np.ndarray, folds: int
) -> np.ndarray:
    """Each fit's training samples, with each fold held out in turn: fits x folds x samples."""
    dealt = folds_of(roles, subjects, keys, folds)
    held = dealt[:, None, :] == np.arange(folds)[:, None]
    return np.where(held, np.int8(HELD_OUT), roles[:, None, :])


def shuffled_training(design: Contrast, roles: np.ndarray, seed: int) -> np.ndarray:
    """The same holdouts, with labels exchanged among training samples only."""
    random, shuffled = np.random.default_rng([seed, 0x9011]), roles.copy()
    for units in exchangeable_sets(design):
        real = roles[:, [unit[0] for unit in units]]
        held = real == HELD_OUT
        sources = np.argsort(np.where(held, 1, random.random(real.shape)), axis=1, kind="stable")
        moved = np.empty_like(real)
        targets = np.argsort(held, axis=1, kind="stable")
        np.put_along_axis(moved, targets, np.take_along_axis(real, sources, axis=1), axis=1)
        shuffled[:, np.concatenate(units)] = moved.repeat([len(unit) for unit in units], axis=1)
    return shuffled
