"""Coordinate descent for weighted least squares with L1 and L2 penalties; a team takes one fit."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.genotypes.packing import add_variant, decode, table_of
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.learning.algebra import share
from gpurep_kernels.primitives import barrier, mix

LANES = 256
MOST_SWEEPS = 1000
OVERSHOOT, PLAIN_SWEEPS = np.float32(1.65), 5  # longer steps speed up a descent that proves slow
PRIMES = (1000000007, 998244353, 2147483647, 433494437, 715827883, 179424673, 982451653)


class Working(NamedTuple):
    """The variants that each fit may use now. Fit f has the entries from starts[f] to the next."""

    words: Array
    tables: Array
    starts: Array
    variants: Array


@register_jitable(forceinline=True)
def _total(lane: int, lanes: int, shared: Array, part: Any) -> Any:
    """The sum of every lane's part, for each of them."""
    if lanes == 1:
        return part
    shared[lane] = part
    barrier()
    if lane < 16:
        part = np.float32(0)
        for other in range(16):
            if lane + 16 * other < lanes:
                part += shared[lane + 16 * other]
        shared[LANES + lane] = part
    barrier()
    total = np.float32(0)
    for other in range(16):
        if other < lanes:
            total += shared[LANES + other]
    return total


@register_jitable(forceinline=True, fastmath=True)
def _dot(lane: int, lanes: int, row: Array, table: tuple, values: Array) -> Any:
    total = np.float32(0)
    for w in share(lane, lanes, len(row)):
        word, part = row[w], np.float32(0)
        for place in range(16):
            part += decode(word, place, table) * values[place, w]
        total += part
    return total


@register_jitable(forceinline=True, fastmath=True)
def _move(lane: int, lanes: int, row: Array, table: tuple, weights: Array, residual: Array) -> None:
    # Four places are read before any is written, so that a GPU waits for them together.
    for p in range(0, 16, 4):
        for w in share(lane, lanes, len(row)):
            word = np.uint32(row[w] >> 2 * p)
            a = residual[p, w] - decode(word, 0, table) * weights[p, w]
            b = residual[p + 1, w] - decode(word, 1, table) * weights[p + 1, w]
            c = residual[p + 2, w] - decode(word, 2, table) * weights[p + 2, w]
            d = residual[p + 3, w] - decode(word, 3, table) * weights[p + 3, w]
            residual[p, w], residual[p + 1, w], residual[p + 2, w], residual[p + 3, w] = a, b, c, d


@register_jitable(forceinline=True)
def _shifted(table: tuple, centre: Any, scale: Any) -> tuple:
    a, b, c, d = table
    return (a - centre) * scale, (b - centre) * scale, (c - centre) * scale, (d - centre) * scale


@team_kernel(lanes=LANES, shared_size=LANES + 16, shared_dtype=np.float32)
def descend(
    fit: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    working: Working,
    weights: Array,
    residuals: Array,
    settings: Array,
    moments: Array,
    betas: Array,
) -> None:
    """Improve `betas` until no step is worth a gradient above the fit's tolerance.

    `residuals` are weighted and sum to 0, and stay so, since each variant is centred under the
    weights. `settings` are l1, l2, the weights' sum and the tolerance, or 0 to skip the fit.
    `moments` start at -1, and get a variant's centre and curvature when it first moves.
    """
    l1, l2, mass, tolerance = table_of(settings, fit)
    weight, residual, zero = weights[fit], residuals[fit], np.float32(0)
    everything = True
    first, size = working.starts[fit], working.starts[fit + 1] - working.starts[fit]
    for sweep in range(MOST_SWEEPS if tolerance > 0 and size > 0 else 0):
        # In a fixed order, variants that share an ancestry would all chase one another.
        stride = PRIMES[sweep % len(PRIMES)] % size
        at, worst = np.int64(mix(np.uint64(sweep)) >> np.uint64(33)) % size, zero
        for _ in range(size):
            at += stride - (size if at + stride >= size else 0)
            entry = first + at
            beta = betas[entry]
            if beta == 0 and not everything:
                continue
            variant, centre, curve = working.variants[entry], moments[entry, 0], moments[entry, 1]
            row, table = working.words[variant], table_of(working.tables, variant)
            slope = _total(lane, lanes, shared, _dot(lane, lanes, row, table, residual))
            if beta == 0 and abs(slope) <= l1:
                continue
            if curve < 0:
                centre = _total(lane, lanes, shared, _dot(lane, lanes, row, table, weight)) / mass
                a, b, c, d = _shifted(table, centre, np.float32(1))
                squares = _dot(lane, lanes, row, (a * a, b * b, c * c, d * d), weight)
                curve = _total(lane, lanes, shared, squares) + np.float32(1e-9)
            pull = slope + curve * beta
            moved = (pull - min(max(pull, -l1), l1)) / (curve + l2)
            gap = abs(moved - beta) * (curve + l2)
            worst = max(worst, gap)
            if lane == 0:
                moments[entry, 0], moments[entry, 1] = centre, curve
            further = beta + OVERSHOOT * (moved - beta)
            if sweep >= PLAIN_SWEEPS and further * beta > 0 and moved * beta > 0:
                moved = further
            if gap > np.float32(0.25) * tolerance or moved == 0:
                _move(lane, lanes, row, _shifted(table, centre, moved - beta), weight, residual)
                if lane == 0:
                    betas[entry] = moved
        barrier()
        if worst <= tolerance and everything:
            break
        everything = worst <= tolerance


@team_kernel(lanes=LANES)
def combine(
    fit: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    working: Working,
    betas: Array,
    out: Array,
) -> None:
    """Add each fit's weighted sum of variants to `out`."""
    for entry in range(working.starts[fit], working.starts[fit + 1]):
        if betas[entry] != 0:
            variant = working.variants[entry]
            table = _shifted(table_of(working.tables, variant), np.float32(0), betas[entry])
            add_variant(lane, lanes, working.words[variant], table, out[fit])


@team_kernel(lanes=LANES, shared_size=LANES + 16, shared_dtype=np.float32)
def summarize(
    fit: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    starts: Array,
    old: Array,
    new: Array,
    l1: float,
    l2: float,
    out: Array,
) -> None:
    """How much each fit's penalty grows from the `old` betas to the `new`."""
    part = 0.0
    for entry in range(starts[fit] + lane, starts[fit + 1], lanes):
        a, b = float(old[entry]), float(new[entry])
        part += l1 * (abs(b) - abs(a)) + 0.5 * l2 * (b - a) * (b + a)
    total = _total(lane, lanes, shared, np.float32(part))
    if lane == 0:
        out[fit] = total
