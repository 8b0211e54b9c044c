"""Gini importances of random forests (Breiman 2001), grown as scikit-learn grows them.

Every column is sorted once for all trees, so a node only scans. Counts are integers and
importances add up in fixed point, so the result is the same on any device.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.learning.algebra import workspace_bytes
from gpurep_kernels.learning.columns import Columns
from gpurep_kernels.primitives import atomic_add, mix

LANES = 128
ONE_TREE = 1 << 30  # the importances of a tree add up to this
LOW = 0xFFFFFFFF


class Forests(NamedTuple):
    """Several forests for each fit, which share its candidate features."""

    roles: Array  # forests x samples, a fit's forests side by side
    seeds: Array  # uint64, one for each forest
    candidate_starts: Array  # one for each fit, and the end
    candidates: Array
    draws: Array  # features tried at a node, for each fit
    forests_a_fit: int
    trees: int


@register_jitable
def _random(stream: np.uint64, counter: int) -> np.uint64:
    return mix(stream + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15))


@register_jitable(forceinline=True)
def _bootstrap(stream: np.uint64, roles: Array, weights: Array, scratch: Array) -> None:
    """Each sample's draws in the low half of its weight, and again in the high half if a case."""
    trained = 0
    for sample in range(len(roles)):
        weights[sample] = 0
        if roles[sample] >= 0:
            scratch[trained] = sample
            trained += 1
    for draw in range(trained):
        sample = scratch[(np.int64(_random(stream, draw) >> np.uint64(32)) * trained) >> 32]
        weights[sample] += 1 + (np.int64(roles[sample]) << 32)


@register_jitable(forceinline=True)
def _gain(above: int, cases_above: int, size: int, cases: int) -> tuple[float, float]:
    """A cut's fall in impurity, times `size`, as a fraction; 0 / 0 if it parts nothing."""
    gap = float(cases_above * size - above * cases)
    return gap * gap, float(above * (size - above))


@register_jitable(forceinline=True)
def _beats(gain: tuple[float, float], best: tuple[float, float]) -> bool:
    return gain[0] * best[1] > best[0] * gain[1]


@register_jitable(forceinline=True)
def _best_split(
    columns: Columns, candidates: Array, draws: int, key: np.uint64, inside: Array, total: int
) -> tuple[int, int, float]:
    """The feature, its last entry above the cut, and the fall in weighted impurity."""
    count, bits = len(candidates), 2
    while (1 << bits) < count:
        bits += 1
    mask, shift = (1 << bits) - 1, (bits + 1) // 2
    first, second = np.int64(key >> np.uint64(33)), np.int64(mix(key) >> np.uint64(33))
    third = np.int64(key & np.uint64(0x7FFFFFFF))
    size, cases = total & LOW, total >> 32
    feature = cut = -1
    best, tried = (-1.0, 1.0), 0
    for step in range(mask + 1):
        # A keyed permutation of the candidates, to draw without replacement and without memory.
        place = (step * (first | 1) + second) & mask
        place = ((place ^ (place >> shift)) * (third | 1) + (first >> 1)) & mask
        place ^= place >> shift
        if place >= count:
            continue
        j, tried = candidates[place], tried + 1
        start, stop = np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1])
        promising = True
        if 2 * np.int64(stop - start) < len(inside):
            # No cut of a sparse column beats the one that parts all its cases, or its controls.
            above = 0
            for entry in range(start, stop):
                above += inside[np.uint64(columns.samples[entry])]
            a, b = above >> 32, (above & LOW) - (above >> 32)
            promising = _beats(_gain(a, a, size, cases), best) | _beats(
                _gain(b, 0, size, cases), best
            )
        if promising:
            above = 0
            for entry in range(start, stop):
                above += inside[np.uint64(columns.samples[entry])]
                gain = _gain(above & LOW, above >> 32, size, cases)
                if _beats(gain, best):
                    after = np.uint64(entry) + np.uint64(1)
                    if after == stop or columns.values[entry] > columns.values[after]:
                        feature, cut, best = j, int(np.int64(entry)), gain
        is_perfect = best[0] >= best[1] * cases * (size - cases)
        if feature >= 0 and (tried >= draws or is_perfect):
            break
    return feature, cut, best[0] / best[1] / size


@team_kernel(LANES)
def _grow(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    columns: Columns,
    forests: Forests,
    first_forest: int,
    workspace: Array,
    importances: Array,
) -> None:
    forest = first_forest + index
    fit = forest // forests.forests_a_fit
    candidates = forests.candidates[
        forests.candidate_starts[fit] : forests.candidate_starts[fit + 1]
    ]
    own = workspace[team * lanes + lane]
    weights, node_of, inside = own[0], own[1], own[2]
    for tree in range(lane, forests.trees if len(candidates) else 0, lanes):
        stream = _random(forests.seeds[forest], tree)
        _bootstrap(stream, forests.roles[forest], weights, node_of)
        for sample in range(len(weights)):
            node_of[sample] = 0
        node, nodes, root_impurity = 0, 1, 0.0
        while node < nodes:
            total = 0
            for sample in range(len(weights)):
                inside[sample] = weights[sample] if node_of[sample] == node else 0
                total += inside[sample]
            size, cases, feature = total & LOW, total >> 32, -1
            if 0 < cases < size:
                key = _random(stream, len(weights) + node + nodes)
                feature, cut, fall = _best_split(
                    columns, candidates, forests.draws[fit], key, inside, total
                )
            if feature < 0:
                node += 1
                continue
            if nodes == 1:
                root_impurity = cases * (size - cases) / size
            atomic_add(importances[fit], feature, np.int64(fall / root_impurity * ONE_TREE))
            # Samples above the cut become a new node; the rest keep this one, and split again.
            for entry in range(columns.starts[feature], cut + 1):
                if node_of[columns.samples[entry]] == node:
                    node_of[columns.samples[entry]] = nodes
            nodes += 1


def importances(
    device: Device,
    columns: Columns,
    eligible: Array,
    roles: np.ndarray,
    seeds: np.ndarray,
    trees: int,
) -> Array:
    """Summed importances, as int64 fits x features on the device.

    Parameters
    ----------
    columns
        In order of falling value.
    eligible
        Which features each fit may use, as fits x features on the device.
    roles, seeds
        Fits x forests x samples, and fits x forests.
    """
    xp, (fits, features), samples = device.xp, eligible.shape, roles.shape[2]
    counts = device.get(eligible.sum(axis=1))
    forests = Forests(
        device.put(roles.reshape(-1, samples)),
        device.put(seeds.ravel()),
        device.put(np.concatenate([[0], np.cumsum(counts)])),
        xp.flatnonzero(eligible) % features,
        device.put(np.sqrt(counts).astype(np.int64)),
        roles.shape[1],
        trees,
    )
    result = xp.zeros((fits, features), np.int64)
    step = max(1, workspace_bytes(device) // (LANES * 3 * samples * 8))
    teams = device.teams(_grow, min(step, seeds.size))
    workspace = xp.empty((teams * LANES, 3, samples), np.int64)
    for first in range(0, seeds.size, step):
        count = min(step, seeds.size - first)
        device.launch(_grow, count, columns, forests, first, workspace, result)
    return result
