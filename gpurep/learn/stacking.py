"""The default model: simple scores from every representation, weighted by how well they work.

Each *expert* is one linear score of one block. The kernels give every training sample the score
that it would get if its subject were left out, and those decide each expert's weight.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpurep.learn.learner import Fits, Learner, Linear
from gpurep.learn.matrix import FeatureMatrix
from gpurep.learn.metrics import auc
from gpurep.learn.solver import fit_final, newton
from gpurep_kernels.device import Device
from gpurep_kernels.learning import HELD_OUT
from gpurep_kernels.learning.burden import burden_scores
from gpurep_kernels.learning.columns import Columns, put_columns
from gpurep_kernels.learning.contrasts import POWERS, Cohort, contrast_scores

TEMPER = 0.75  # left-out scores share training subjects, so they prove less than their number
LEAST_SLOPE = 0.01  # a model with no skill still ranks samples, at probabilities near a half
SELECTED_SHARE = 0.9  # of the squared weights, carried by the features that count as selected
MOST_SELECTED = 300


class Experts(NamedTuple):
    """One block's experts. `weights`, fits x experts x features, are there if asked for."""

    scores: np.ndarray  # fits x experts x samples
    weights: np.ndarray
    offsets: np.ndarray  # fits x experts
    priors: tuple[float, ...]


def expert_weights(
    scores: np.ndarray, priors: np.ndarray, roles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Factors and an offset that blend fits x experts x samples into one standardised score."""
    share = class_weights(roles)[:, None, :]
    share = share / share.sum(axis=2, keepdims=True)
    means, scales = _moments(scores, share)
    standard = (scores - means[..., None]) * scales[..., None]
    # Correlation with the label, by values and by ranks, which outliers cannot sway.
    by_value = (standard * share * (2.0 * roles[:, None, :] - 1)).sum(axis=2)
    by_rank = np.sqrt(3) * (auc(standard, roles[:, None] == 1, roles[:, None] != HELD_OUT) - 0.5)
    unexplained = np.log1p(-(np.clip([by_value, by_rank], 0, 0.999) ** 2)).mean(axis=0)
    size = 1 / np.square(share).sum(axis=2)
    evidence = np.where(priors > 0, -0.5 * TEMPER * size * unexplained, 0)
    blend = priors * np.exp(evidence - evidence.max(axis=1, keepdims=True))
    blend = scales * blend / blend.sum(axis=1, keepdims=True)
    mean, scale = _moments(np.einsum("fe,fes->fs", blend, scores)[:, None], share)
    return blend * scale, -(mean * scale)[:, 0]


def class_weights(roles: np.ndarray) -> np.ndarray:
    """Weights of training samples that average 1, and give each class half the total."""
    cases, controls = (roles == 1), (roles == 0)
    sizes = cases.sum(axis=1, keepdims=True), controls.sum(axis=1, keepdims=True)
    return (cases / sizes[0] + controls / sizes[1]) * sum(sizes) / 2


def _moments(scores: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and reciprocal deviations; 0 for a constant score."""
    means = (scores * share).sum(axis=2)
    deviations = np.sqrt((np.square(scores - means[..., None]) * share).sum(axis=2))
    varies = deviations > 1e-9 * np.abs(means) + 1e-100
    return means, varies / np.where(varies, deviations, 1)


class StackingLearner(Learner):
    """See `Learner`."""

    fits_a_thread = 128

    def __init__(self, features: FeatureMatrix, device: Device) -> None:
        self.device, self.width, self.deviations = device, features.width, features.deviations
        self.subjects = subjects = features.subjects
        # Unfitted, since workers need no feature's name.
        self.blocks = [
            replace(block, encoder=type(block.encoder)(**block.encoder.parameters()))
            for block in features.blocks
        ]
        starts = device.put(np.append(0, np.bincount(subjects).cumsum()))
        members = device.put(np.argsort(subjects, kind="stable"))
        self.inputs: list[Columns | Cohort] = []
        for block, part in zip(features.blocks, features.parts, strict=True):
            if block.is_burden:
                csc = sparse.csc_array(part)
                self.inputs.append(put_columns(device, csc.indptr, csc.indices, csc.data, subjects))
            else:
                x = device.put(part.astype(np.float32).toarray())
                self.inputs.append(Cohort(x, starts, members, block.least))

    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        experts = self.experts(roles, describe)
        factors, combined = _blend(experts, roles)
        slopes, intercepts = _calibrate(combined, roles)
        fits = Fits(combined * slopes + intercepts)
        if describe:
            fits.weights = _feature_weights(experts, factors * slopes)[0]
            fits.selected = largest(fits.weights * self.deviations)
            for name, group in self._groups(experts).items():
                alone = _blend(group, roles)[1]
                slopes, intercepts = _calibrate(alone, roles)
                fits.parts[name] = alone * slopes + intercepts
        return fits

    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        roles = is_case.astype(np.int8)[None]
        experts = self.experts(roles, describe=True)
        factors, combined = _blend(experts, roles)
        (slope, intercept), solver = fit_final(
            combined.T, is_case, class_weights(roles)[0], 1.0, solver
        )
        slope = max(slope, LEAST_SLOPE)
        weights, offset = _feature_weights(experts, factors * slope)
        return Linear(weights[0], float(intercept + offset[0]), solver)

    def experts(self, roles: np.ndarray, describe: bool) -> list[Experts]:
        found, device, subjects = [], self.device, self.subjects
        for block, given in zip(self.blocks, self.inputs, strict=True):
            if isinstance(given, Columns):
                scores, signed = burden_scores(
                    device, given, subjects, roles, block.least, describe=describe
                )
                weights = np.stack([np.maximum(signed, 0), np.minimum(signed, 0)], axis=1)
                offsets = np.zeros(weights.shape[:2])
            else:
                scores, described = contrast_scores(device, given, roles, describe=describe)
                means, scales, z = described.transpose(1, 0, 2)
                weights = np.stack([z * (z * z) ** (power // 2) * scales for power in POWERS], 1)
                offsets = -np.einsum("fej,fj->fe", weights, means)
            found.append(Experts(scores, weights, offsets, block.priors))
        return found

    def _groups(self, experts: list[Experts]) -> dict[tuple[str, str], list[Experts]]:
        """The experts of each (chain, representation); with two chains, also of each as a whole."""
        groups: dict[tuple[str, str], list[Experts]] = {}
        two_chains = len({block.encoder.chain for block in self.blocks}) > 1
        for block, own in zip(self.blocks, experts, strict=True):
            chain, name = str(block.encoder.chain), block.representation
            for key in [(chain, name), *[(chain, "combined"), ("both", name)] * two_chains]:
                groups.setdefault(key, []).append(own)
        return groups


def _blend(experts: list[Experts], roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each expert's factor followed by an offset, and the blended scores."""
    scores = np.concatenate([each.scores for each in experts], axis=1)
    factors, offset = expert_weights(
        scores, np.concatenate([each.priors for each in experts]), roles
    )
    combined = np.einsum("fe,fes->fs", factors, scores) + offset[:, None]
    return np.column_stack([factors, offset]), combined


def _calibrate(combined: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    training = np.where(roles == HELD_OUT, 0, combined)
    solution = newton(training[..., None], roles == 1, class_weights(roles))
    return np.maximum(solution[:, :1], LEAST_SLOPE), solution[:, 1:]


def _feature_weights(experts: list[Experts], factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    *own, offset = np.split(factors, np.cumsum([each.scores.shape[1] for each in experts]), axis=1)
    pairs = list(zip(own, experts, strict=True))
    weights = np.hstack([np.einsum("fe,fej->fj", part, each.weights) for part, each in pairs])
    return weights, offset[:, 0] + sum((part * each.offsets).sum(axis=1) for part, each in pairs)


def largest(weights: np.ndarray) -> np.ndarray:
    """Which weights carry `SELECTED_SHARE` of each row's sum of squares, within `MOST_SELECTED`."""
    squares = np.square(weights)
    most = min(MOST_SELECTED, squares.shape[1])
    ranked = -np.sort(np.partition(-squares, most - 1, axis=1)[:, :most], axis=1)
    short = ranked.cumsum(axis=1) < SELECTED_SHARE * squares.sum(axis=1, keepdims=True)
    last = np.take_along_axis(ranked, short[:, :-1].sum(axis=1, keepdims=True), axis=1)
    return (squares >= last * (1 - 1e-6)) & (squares > 0)
