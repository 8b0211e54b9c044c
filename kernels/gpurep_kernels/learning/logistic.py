"""L2 logistic regression in the dual, for one team.

With weights X'a, the optimum has a = C (y - p) and sum(a) = 0, which involves only the samples'
Gram matrix K. Newton's method solves that with the inverse of K + diag(1 / (C p (1 - p))),
bordered by ones for the intercept. The inverse is kept for as long as it converges well.
"""

import math
from typing import NamedTuple

from numba.extending import register_jitable

from gpurep_kernels.kernel import Array
from gpurep_kernels.learning.algebra import add_outer, combine_rows, invert, share
from gpurep_kernels.primitives import barrier

TOLERANCE = 1e-10
MOST_STEPS = 300


class Dual(NamedTuple):
    """One problem. Training samples come first; vectors end with the intercept's entry."""

    gram: Array  # training samples x all samples
    inverse: Array
    labels: Array
    solution: Array
    scores: Array  # of all samples, without the intercept
    residual: Array
    diagonal: Array  # what was added to the Gram matrix before it was inverted
    step: Array
    spare: Array


@register_jitable(forceinline=True)
def add_feature(lane: int, lanes: int, dual: Dual, n: int, values: Array, sign: float) -> None:
    for i in share(lane, lanes, len(values)):
        dual.spare[i] = values[i]
    barrier()
    add_outer(lane, lanes, dual.gram, n, len(values), sign, dual.spare, dual.spare)


@register_jitable(forceinline=True)
def drop_feature(lane: int, lanes: int, dual: Dual, n: int, values: Array) -> None:
    """Take a feature out of the Gram matrix, and out of the inverse (Sherman-Morrison)."""
    add_feature(lane, lanes, dual, n, values, -1.0)
    combine_rows(lane, lanes, dual.spare, dual.inverse, n, n + 1, dual.step)
    leverage = 0.0
    for i in range(n):
        leverage += dual.spare[i] * dual.step[i]
    add_outer(lane, lanes, dual.inverse, n + 1, n + 1, 1 / (1 - leverage), dual.step, dual.step)


@register_jitable(forceinline=True)
def _residual(lane: int, lanes: int, dual: Dual, n: int, c: float) -> float:
    """Update the scores and the residual, and return the residual's length."""
    combine_rows(lane, lanes, dual.solution, dual.gram, n, len(dual.labels), dual.scores)
    for i in share(lane, lanes, n):
        chance = 1.0 / (1.0 + math.exp(min(700.0, -dual.scores[i] - dual.solution[n])))
        dual.residual[i] = dual.solution[i] - c * (dual.labels[i] - chance)
        dual.spare[i] = c * max(1e-15, chance * (1.0 - chance))
    barrier()
    total = square = 0.0
    for i in range(n):
        total += dual.solution[i]
        square += dual.residual[i] * dual.residual[i]
    if lane == 0:
        dual.residual[n], dual.diagonal[n] = total, 1.0
    barrier()
    return math.sqrt(square + total * total)


@register_jitable(forceinline=True)
def _refresh(lane: int, lanes: int, dual: Dual, n: int) -> None:
    for j in range(lane, n + 1, lanes):
        dual.inverse[n, j] = dual.inverse[j, n] = 1.0 if j < n else 0.0
    for i in range(n):
        for j in share(lane, lanes, n):
            dual.inverse[i, j] = dual.gram[i, j]
    for j in share(lane, lanes, n):
        dual.diagonal[j] = 1.0 / dual.spare[j]
        dual.inverse[j, j] += dual.diagonal[j]
    barrier()
    invert(lane, lanes, dual.inverse, n + 1, dual.step, dual.spare)


@register_jitable(forceinline=True)
def solve(lane: int, lanes: int, dual: Dual, n: int, c: float, fresh: bool) -> bool:
    """Move the solution to the optimum; `fresh` says that there is no inverse yet."""
    # A new inverse costs about n / 2 steps, so a large problem puts up with slower progress.
    slowest = 0.2 if n < 200 else 0.4
    last, newton = math.inf, False
    for _ in range(MOST_STEPS):
        size = _residual(lane, lanes, dual, n, c)
        if size < TOLERANCE * c:
            return True
        move = -1.0
        if newton and size >= last:  # overshot: take back half of what is left of the step
            for i in share(lane, lanes, n + 1):
                dual.step[i] *= 0.5
            move = 1.0
        else:
            newton = fresh or size > slowest * last
            if newton:
                _refresh(lane, lanes, dual, n)
            for i in share(lane, lanes, n + 1):
                dual.residual[i] *= dual.diagonal[i]
            barrier()
            combine_rows(lane, lanes, dual.residual, dual.inverse, n + 1, n + 1, dual.step)
            last, fresh = size, False
        for i in share(lane, lanes, n + 1):
            dual.solution[i] += move * dual.step[i]
        barrier()
    return False
