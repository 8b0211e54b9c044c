"""Recursive feature elimination for L2 logistic regression on z-scores (Guyon et al. 2002).

Dropping a feature is a rank-one update of the Gram matrix, and each fit starts from the last.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.learning.algebra import combine_rows, share, workspace_bytes
from gpurep_kernels.learning.columns import Columns
from gpurep_kernels.learning.logistic import Dual, add_feature, drop_feature, solve
from gpurep_kernels.primitives import barrier

LANES = 128

TIE = 1e-9  # weights this close are equal, whatever a device's rounding; the first is dropped


class Problems(NamedTuple):
    features: Array  # fits x width, padded with -1 at the end
    keep: Array
    places: Array  # fits x samples: each sample's row, with training samples first
    labels: Array  # fits x samples, by row
    trained: Array
    c: float


class Eliminated(NamedTuple):
    """`weights` and `intercepts` apply to the features as given, not to their z-scores."""

    kept: Array  # fits x width
    weights: Array  # fits x width
    intercepts: Array
    converged: Array
    calls: Array  # fits x features left x samples: whether the sample is called a case


class Workspace(NamedTuple):
    x: Array  # teams x samples x width
    gram: Array
    inverse: Array
    by_sample: Array
    by_feature: Array
    slots: Array  # which of the fit's features each column of x holds


@register_jitable(forceinline=True)
def _standardize(
    columns: Columns, feature: int, places: Array, n: int, x: Array, j: int
) -> tuple[float, float]:
    """Fill column `j` with z-scores; return the mean and the reciprocal standard deviation."""
    for i in range(len(places)):
        x[i, j] = 0.0
    for entry in range(columns.starts[feature], columns.starts[feature + 1]):
        x[places[columns.samples[entry]], j] = columns.values[entry]
    mean = square = 0.0
    for i in range(n):
        mean += x[i, j]
    mean /= n
    for i in range(n):
        square += (x[i, j] - mean) * (x[i, j] - mean)
    deviation = math.sqrt(square / n)
    scale = 1.0 / deviation if deviation > 1e-12 * mean else 0.0
    for i in range(len(places)):
        x[i, j] = (x[i, j] - mean) * scale
    return mean, scale


@register_jitable(forceinline=True)
def _weakest(weights: Array, slots: Array, alive: int) -> int:
    least = math.inf
    for j in range(alive):
        if abs(weights[j]) < least:
            least = abs(weights[j])
    worst = -1
    for j in range(alive):
        if abs(weights[j]) <= least + TIE and (worst < 0 or slots[j] < slots[worst]):
            worst = j
    return max(worst, 0)


@team_kernel(LANES)
def _eliminate(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    columns: Columns,
    problems: Problems,
    first_fit: int,
    work: Workspace,
    out: Eliminated,
) -> None:
    fit = first_fit + index
    features, places, n = problems.features[fit], problems.places[fit], problems.trained[fit]
    x, slots, vectors = work.x[team], work.slots[team], work.by_sample[team]
    weights, means, scales = (
        work.by_feature[team, 0],
        work.by_feature[team, 1],
        work.by_feature[team, 2],
    )
    dual = Dual(
        work.gram[team],
        work.inverse[team],
        problems.labels[fit],
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
    )
    alive = 0
    while alive < len(features) and features[alive] >= 0:
        alive += 1
    for j in range(lane, alive, lanes):
        slots[j] = j
        means[j], scales[j] = _standardize(columns, features[j], places, n, x, j)
    for i in share(lane, lanes, len(x) + 1):
        dual.solution[i] = 0.0
    for i in range(n):
        for k in share(lane, lanes, len(x)):
            dual.gram[i, k] = 0.0
    barrier()
    for j in range(alive):
        add_feature(lane, lanes, dual, n, x[:, j], 1.0)

    fresh = converged = True
    while True:
        converged &= solve(lane, lanes, dual, n, problems.c, fresh)
        fresh = False
        combine_rows(lane, lanes, dual.solution, x, n, alive, weights)
        if alive < out.calls.shape[1]:
            for i in share(lane, lanes, len(x)):
                out.calls[fit, alive, i] = dual.scores[places[i]] + dual.solution[n] > 0
        if alive <= problems.keep[fit]:
            break
        worst = _weakest(weights, slots, alive)
        drop_feature(lane, lanes, dual, n, x[:, worst])
        alive -= 1
        for i in share(lane, lanes, len(x)):
            x[i, worst] = x[i, alive]
        if lane == 0:
            slots[worst] = slots[alive]
        barrier()

    if lane == 0:
        intercept = dual.solution[n]
        for j in range(alive):
            slot = slots[j]
            out.kept[fit, slot], out.weights[fit, slot] = True, weights[j] * scales[slot]
            intercept -= weights[j] * scales[slot] * means[slot]
        out.intercepts[fit], out.converged[fit] = intercept, converged


def eliminate(
    device: Device,
    columns: Columns,
    features: np.ndarray,
    roles: np.ndarray,
    keep: np.ndarray,
    c: float = 1.0,
    *,
    trace: bool = False,
) -> Eliminated:
    """Drop each fit's weakest feature, and fit again, until `keep` are left.

    Parameters
    ----------
    features
        The columns that each fit starts from, padded with -1 at the end.
    trace
        Whether to fill `calls`.
    """
    xp, (fits, width), samples = device.xp, features.shape, roles.shape[1]
    rows = np.argsort(roles < 0, axis=1, kind="stable")
    problems = Problems(
        device.put(features.astype(np.int64)),
        device.put(keep.astype(np.int64)),
        device.put(np.argsort(rows, axis=1)),
        device.put(np.take_along_axis(roles, rows, axis=1).astype(np.float64)),
        device.put((roles >= 0).sum(axis=1)),
        float(c),
    )
    out = Eliminated(
        xp.zeros((fits, width), np.bool_),
        xp.zeros((fits, width)),
        xp.empty(fits),
        xp.empty(fits, np.bool_),
        xp.zeros((fits, width + 1 if trace else 0, samples), np.bool_),
    )
    step = max(1, workspace_bytes(device) // (8 * samples * (width + 2 * samples)))
    teams = device.teams(_eliminate, min(step, fits))
    work = Workspace(
        xp.empty((teams, samples, width)),
        xp.empty((teams, samples, samples)),
        xp.empty((teams, samples + 1, samples + 1)),
        xp.empty((teams, 6, samples + 1)),
        xp.empty((teams, 3, width)),
        xp.empty((teams, width), np.int64),
    )
    for first in range(0, fits, step):
        device.launch(_eliminate, min(step, fits - first), columns, problems, first, work, out)
    result = Eliminated(*map(device.get, out))
    if not result.converged.all():
        raise ArithmeticError("logistic regression did not converge; lower C")
    return result
