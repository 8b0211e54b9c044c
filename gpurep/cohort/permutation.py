"""Exchanges labels in the ways that leave the study's design as it is."""

from collections import defaultdict

import numpy as np

from gpurep.cohort.contrast import Contrast


def exchangeable_sets(design: Contrast) -> list[list[list[int]]]:
    """Sets of units among which labels may be shuffled; a unit lists samples that share a label.

    A subject with one class is a unit, exchangeable with such subjects of the same batches.
    A subject with both classes exchanges labels among its own samples of one batch.
    """
    sets: dict[tuple, list[list[int]]] = defaultdict(list)
    for subject in np.unique(design.subjects):
        samples = np.flatnonzero(design.subjects == subject)
        if np.ptp(design.is_case[samples].astype(int)) == 0:
            sets["between", *np.unique(design.batches[samples])].append(samples.tolist())
        else:
            for sample in samples.tolist():
                sets["within", subject, design.batches[sample]].append([sample])
    return list(sets.values())


def permuted_labels(design: Contrast, count: int, seed: int) -> np.ndarray:
    """`count` rows like `design.is_case`, each shuffled within every exchangeable set."""
    random = np.random.default_rng([seed, 0x5EED])
    labels = np.empty((count, len(design.is_case)), bool)
    for units in exchangeable_sets(design):
        real = design.is_case[[unit[0] for unit in units]]
        shuffled = random.permuted(np.tile(real, (count, 1)), axis=1)
        labels[:, np.concatenate(units)] = shuffled.repeat([len(unit) for unit in units], axis=1)
    return labels
