"""Scores from the differences between class means, with each subject left out in turn.

A feature's weight is a power of its z statistic: 1 suits a signal spread over many features, and
higher powers a signal in a few. Leaving a subject out only changes sums, so it costs no refit.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.learning.algebra import share
from gpurep_kernels.learning.columns import fit_and_slice, slice_count
from gpurep_kernels.primitives import barrier

LANES = 128
POWERS = (1, 3, 7)
SLICE = 1 << 12  # features; scores are sums over them, so teams can share a fit


class Cohort(NamedTuple):
    """Subject s has the samples `members[starts[s]:starts[s + 1]]`."""

    x: Array  # float32 samples x features
    starts: Array
    members: Array
    least: int  # training subjects in which a feature must occur


@register_jitable(forceinline=True)
def _describe(
    lane: int, lanes: int, cohort: Cohort, first: int, stop: int, roles: Array, own: Array
) -> tuple[int, int]:
    """Fill in means, reciprocal deviations and the cases' summed z-scores; count the classes."""
    x, width = cohort.x, stop - first
    means, scales, sums, carriers, last = own[0], own[1], own[2], own[3], own[4]
    for j in share(lane, lanes, width):
        means[j] = scales[j] = sums[j] = carriers[j] = last[j] = 0.0
    cases = total = 0
    for subject in range(len(cohort.starts) - 1):
        for place in range(cohort.starts[subject], cohort.starts[subject + 1]):
            role, row = int(roles[cohort.members[place]]), x[cohort.members[place]][first:stop]
            if role < 0:
                continue
            cases, total = cases + role, total + 1
            for j in share(lane, lanes, width):
                value = np.float64(row[j])
                means[j] += value
                scales[j] += value * value
                sums[j] += value * role
            mark = subject + 1.0
            for j in share(lane, lanes, width):
                carriers[j] += 1.0 if (row[j] != 0) & (last[j] != mark) else 0.0
                last[j] = mark if row[j] != 0 else last[j]
    for j in share(lane, lanes, width):
        mean = means[j] / total
        variance = scales[j] / total - mean * mean
        usable = (carriers[j] >= cohort.least) & (variance > 1e-12 * mean * mean)
        scale = 1.0 / math.sqrt(variance) if usable else 0.0
        means[j], scales[j], sums[j] = mean, scale, (sums[j] - cases * mean) * scale
    return cases, total - cases


@register_jitable(forceinline=True, fastmath={"reassoc", "contract"})
def _weigh(lane: int, lanes: int, row: Array, own: Array, statistics: Array) -> tuple:
    means, scales = own[0], own[1]
    first = third = seventh = 0.0
    for j in share(lane, lanes, len(row)):
        z = statistics[j]
        term, square = z * (np.float64(row[j]) - means[j]) * scales[j], z * z
        first += term
        third += term * square
        seventh += term * square * square * square
    return first, third, seventh


@team_kernel(LANES, shared_size=3 * LANES, shared_dtype=np.float64)
def _score(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    cohort: Cohort,
    all_roles: Array,
    workspace: Array,
    scores: Array,
    described: Array,
) -> None:
    fit, first, stop = fit_and_slice(index, len(scores) // len(all_roles), cohort.x.shape[1])
    roles, own, width = all_roles[fit], workspace[team], stop - first
    cases, controls = _describe(lane, lanes, cohort, first, stop, roles, own)
    means, scales, sums, statistics = own[0], own[1], own[2], own[3]
    for subject in range(len(cohort.starts) - 1):
        members = cohort.members[cohort.starts[subject] : cohort.starts[subject + 1]]
        other_cases, other_controls = cases, controls
        for sample in members:
            other_cases -= int(roles[sample] == 1)
            other_controls -= int(roles[sample] == 0)
        others = other_cases + other_controls
        unit = math.sqrt(other_cases * other_controls / others)
        per_case, per_control = unit / max(other_cases, 1), unit / max(other_controls, 1)
        for j in share(lane, lanes, width):
            statistics[j] = sums[j] * (per_case + per_control)
        for sample in members:
            if roles[sample] >= 0:
                factor = -per_case if roles[sample] else per_control
                row = cohort.x[sample][first:stop]
                for j in share(lane, lanes, width):
                    statistics[j] += factor * (np.float64(row[j]) - means[j]) * scales[j]
        for sample in members:
            parts = _weigh(lane, lanes, cohort.x[sample][first:stop], own, statistics)
            shared[3 * lane], shared[3 * lane + 1], shared[3 * lane + 2] = parts
            barrier()
            for power in range(lane, 3, lanes):
                total = 0.0
                for other in range(lanes):
                    total += shared[3 * other + power]
                scores[index, power, sample] = total
            barrier()
        # Leaving the subject out also moves the mean that its samples are measured from.
        for power in range(lane, 3, lanes):
            total = 0.0
            for sample in members:
                total += scores[index, power, sample] if roles[sample] >= 0 else 0.0
            for sample in members:
                scores[index, power, sample] += total / others
    if len(described):
        unit = math.sqrt((cases + controls) / (cases * controls))
        for j in range(lane, width, lanes):
            described[fit, 0, first + j], described[fit, 1, first + j] = means[j], scales[j]
            described[fit, 2, first + j] = sums[j] * unit


def contrast_scores(
    device: Device, cohort: Cohort, roles: np.ndarray, *, describe: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Score each sample by what the other training subjects show.

    Returns
    -------
    Scores, as fits x `POWERS` x samples. With `describe`, each feature's mean, reciprocal
    deviation (0 if unused) and z statistic over all training samples, as fits x 3 x features.
    """
    xp, (fits, samples), width = device.xp, roles.shape, cohort.x.shape[1]
    count = fits * slice_count(width, SLICE)
    workspace = xp.empty((device.teams(_score, count), 5, min(width, SLICE)))
    scores = xp.empty((count, len(POWERS), samples))
    described = xp.empty((fits if describe else 0, 3, width))
    device.launch(_score, count, cohort, device.put(roles), workspace, scores, described)
    summed = scores.reshape(fits, -1, len(POWERS), samples).sum(axis=1)
    return device.get(summed), device.get(described)
