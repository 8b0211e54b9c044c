"""ROC statistics. Scores are arrays of scores x people, and higher means a case."""

import numpy as np
from scipy.stats import norm, rankdata

DRAWS_AT_ONCE = 1 << 22


def delong(scores: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """AUCs and their covariance (DeLong 1988), by midranks (Sun and Xu 2014)."""
    ranks, covariance, shares = rankdata(scores, axis=1), 0.0, []
    for own in (is_case, ~is_case):
        shares.append((ranks[:, own] - rankdata(scores[:, own], axis=1)) / (~own).sum())
        covariance += np.atleast_2d(np.cov(shares[-1])) / own.sum()
    return shares[0].mean(axis=1), np.asarray(covariance)


def two_sided(difference: float, variance: float) -> float:
    if variance <= 1e-18:
        return float(abs(difference) < 1e-12)
    return float(2 * norm.sf(abs(difference) / np.sqrt(variance)))


def concordance_p(first: np.ndarray, second: np.ndarray, is_case: np.ndarray) -> float:
    """Harrell's paired test: does one score put a case further above a control than the other?

    That is so for a pair exactly when the scores' difference is higher in the case.
    """
    share, variance = delong((first - second).round(12)[None], is_case)
    return two_sided(share[0] - 0.5, variance[0, 0])


def curve(score: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Falling thresholds, and the sensitivity and specificity of calling those at or above each."""
    thresholds = np.unique(score)[::-1]
    below = [
        np.searchsorted(np.sort(score[own]), thresholds) / own.sum() for own in (is_case, ~is_case)
    ]
    return thresholds, 1 - below[0], below[1]


def needless_ratio(
    sensitivity: np.ndarray, specificity: np.ndarray, prevalence: float
) -> np.ndarray:
    """(1 - PPV) / PPV: people wrongly implicated for each that is rightly implicated."""
    with np.errstate(divide="ignore"):
        return (1 - specificity) * (1 - prevalence) / (sensitivity * prevalence)


def operating_point(
    cases: np.ndarray, controls: np.ndarray, sensitivity: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The highest threshold that reaches a sensitivity, with its sensitivity and specificity."""
    missed = cases.shape[-1] - int(np.ceil(sensitivity * cases.shape[-1] - 1e-9))
    threshold = np.partition(cases, missed, axis=-1)[..., missed, None]
    return (
        threshold[..., 0],
        (cases >= threshold).mean(axis=-1),
        (controls < threshold).mean(axis=-1),
    )


def bootstrap_ratios(
    scores: np.ndarray,
    is_case: np.ndarray,
    sensitivity: float,
    prevalence: float,
    count: int,
    seed: int,
) -> np.ndarray:
    """Scores x replicates. All scores meet the same draws, from cases and controls apart."""
    random, size = np.random.default_rng([seed, 0xB007]), max(1, DRAWS_AT_ONCE // len(is_case))
    ranks, ratios = (
        rankdata(scores, "dense", axis=1).astype(np.int32),
        np.empty((len(scores), count)),
    )
    for first in range(0, count, size):
        draws = [
            np.flatnonzero(own)[
                random.integers(own.sum(), size=(min(size, count - first), own.sum()))
            ]
            for own in (is_case, ~is_case)
        ]
        for own, out in zip(ranks, ratios, strict=True):
            point = operating_point(own[draws[0]], own[draws[1]], sensitivity)
            out[first : first + size] = needless_ratio(*point[1:], prevalence)
    return ratios
