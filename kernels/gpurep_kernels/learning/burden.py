"""The burden of case-enriched features (after Emerson 2017), with each subject left out in turn.

A feature's weight is the chance that it belongs to the disease. That depends on how many cases
and controls carry it, and on how many other features are as widely carried. Control-enriched
features make a second, negative burden, so that it does not matter which class is called the case.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from scipy.special import gammaln, xlog1py, xlogy

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.learning.columns import (
    SLICE,
    Columns,
    count_carriers,
    fit_and_slice,
    slice_count,
)
from gpurep_kernels.primitives import atomic_add, barrier

LANES = 64
# The prior: how many features belong to the disease, the share of cases that carry one, and the
# share of controls as a fraction of that.
EXPECTED_FEATURES = 20
CASE_SHARES = np.geomspace(0.03, 0.9, 16)
CONTROL_FRACTIONS = np.array([0.0, 0.03, 0.1, 0.25])
LONGEST_LOG_ODDS = 70


class Evidence(NamedTuple):
    cases: Array  # carriers, as fits x features
    controls: Array
    odds: Array  # tables x case carriers x control carriers; negative if enriched in controls
    table_of: Array  # fits x samples: the table for the training subjects other than its own


@lru_cache(maxsize=256)
def odds_against(cases: int, controls: int) -> np.ndarray:
    """By case and control carriers: the odds of chance, for each feature with as many carriers."""
    of_cases, of_controls = _one_sided(cases, controls), _one_sided(controls, cases).T
    return np.where(np.isfinite(of_controls), -of_controls, of_cases)


def _one_sided(cases: int, controls: int) -> np.ndarray:
    a, b = np.arange(cases + 1)[:, None], np.arange(controls + 1)[None, :]
    in_cases = CASE_SHARES.repeat(len(CONTROL_FRACTIONS))
    in_controls = np.outer(CASE_SHARES, CONTROL_FRACTIONS).reshape(-1, 1)
    # Both likelihoods leave out the two binomial coefficients, and are scaled not to underflow.
    log_cases = xlogy(a, in_cases) + xlog1py(cases - a, -in_cases)
    log_controls = xlogy(b, in_controls) + xlog1py(controls - b, -in_controls)
    case_scale, control_scale = log_cases.max(1, keepdims=True), log_controls.max(0, keepdims=True)
    disease = np.einsum(
        "ag,gb->ab", np.exp(log_cases - case_scale), np.exp(log_controls - control_scale)
    )
    total = cases + controls
    log_chance = gammaln(a + b + 1) + gammaln(total - a - b + 1) - gammaln(total + 1)
    expected = np.maximum(disease * EXPECTED_FEATURES / len(in_cases), 1e-300)
    log_odds = log_chance - case_scale - control_scale - np.log(expected)
    enriched = a * controls > b * cases
    return np.where(enriched, np.exp(log_odds.clip(-LONGEST_LOG_ODDS, LONGEST_LOG_ODDS)), np.inf)


@register_jitable(forceinline=True)
def _weight(odds: Array, rivals: Array, cases: int, controls: int, least: int) -> float:
    if cases + controls < least:
        return 0.0
    against = max(1, rivals[cases + controls]) * odds[cases, controls]
    return 1.0 / (math.copysign(1.0, against) + against)


@team_kernel(256)
def _count_rivals(
    fit: int, team: int, lane: int, lanes: int, shared: Array, evidence: Evidence, rivals: Array
) -> None:
    cases, controls, own = evidence.cases[fit], evidence.controls[fit], rivals[fit]
    for j in range(lane, len(cases), lanes):
        if lanes == 1:
            own[cases[j] + controls[j]] += 1
        else:
            atomic_add(own, cases[j] + controls[j], 1)


@team_kernel(LANES, team_bytes=1 << 20)
def _score(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    columns: Columns,
    all_roles: Array,
    evidence: Evidence,
    least: int,
    all_rivals: Array,
    partial: Array,
    scores: Array,
    weights: Array,
) -> None:
    fit, first, last = fit_and_slice(index, len(scores) // len(all_roles), evidence.cases.shape[1])
    roles, rivals, own = all_roles[fit], all_rivals[fit], partial[team * lanes + lane]
    cases, controls, tables = evidence.cases[fit], evidence.controls[fit], evidence.table_of[fit]
    for sample in range(len(roles)):
        own[0, sample] = own[1, sample] = 0.0
    for j in range(first + lane, last, lanes):
        if len(weights):
            whole = evidence.odds[tables[len(roles)]]
            weights[fit, j] = _weight(whole, rivals, cases[j], controls[j], least)
        if cases[j] + controls[j] < least:
            continue
        entry, stop = columns.starts[j], columns.starts[j + 1]
        while entry < stop:
            end, as_case, as_control = entry, 0, 0
            while end < stop and columns.subjects[end] == columns.subjects[entry]:
                as_case |= int(roles[columns.samples[end]] == 1)
                as_control |= int(roles[columns.samples[end]] == 0)
                end += 1
            odds = evidence.odds[tables[columns.samples[entry]]]
            weight = _weight(odds, rivals, cases[j] - as_case, controls[j] - as_control, least)
            for place in range(entry, end):
                own[int(weight < 0), columns.samples[place]] += weight * columns.values[place]
            entry = end
    barrier()
    for side in range(2):
        for sample in range(lane, len(roles), lanes):
            total = 0.0
            for other in range(lanes):
                total += partial[team * lanes + other, side, sample]
            scores[index, side, sample] = total


def burden_scores(
    device: Device,
    columns: Columns,
    subjects: np.ndarray,
    roles: np.ndarray,
    least: int,
    *,
    describe: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Score each sample by what the other training subjects show.

    Parameters
    ----------
    least
        Training subjects that must carry a feature.

    Returns
    -------
    The two burdens, as fits x 2 x samples. With `describe`, the weights that all training subjects
    give, which are negative for the second burden.
    """
    xp, (fits, samples), width = device.xp, roles.shape, len(columns.starts) - 1
    left = []
    for role in (1, 0):
        has = np.zeros((fits, subjects.max() + 2), bool)  # the last column leaves out nobody
        rows, places = np.nonzero(roles == role)
        has[rows, subjects[places]] = True
        left.append(has.sum(axis=1, keepdims=True) - has[:, np.append(subjects, -1)])
    sizes, table_of = np.unique(left[0] * (samples + 1) + left[1], return_inverse=True)
    odds = np.full((len(sizes), left[0].max() + 1, left[1].max() + 1), np.inf)
    for table, size in zip(odds, sizes.tolist(), strict=True):
        cases, controls = divmod(size, samples + 1)
        table[: cases + 1, : controls + 1] = odds_against(cases, controls)

    on_device = device.put(roles)
    evidence = Evidence(
        *count_carriers(device, columns, on_device),
        device.put(odds),
        device.put(table_of.reshape(fits, -1)),
    )
    rivals = xp.zeros((fits, samples + 1), np.int32)
    device.launch(_count_rivals, fits, evidence, rivals)
    count = fits * slice_count(width, SLICE)
    partial = xp.empty((device.teams(_score, count) * LANES, 2, samples))
    scores, weights = xp.empty((count, 2, samples)), xp.empty((fits if describe else 0, width))
    arguments = columns, on_device, evidence, least, rivals, partial, scores, weights
    device.launch(_score, count, *arguments)
    return device.get(scores.reshape(fits, -1, 2, samples).sum(axis=1)), device.get(weights)
