"""Tests every motif in some triangles against one labelling of the units, or against hundreds."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.motifs.presence import Triangles, row_start
from gpurep_kernels.motifs.triplets import MAX_UNITS, NO_ITEM
from gpurep_kernels.primitives import as_int, atomic_add, atomic_min, lowest_bit, popcount
from gpurep_kernels.ranges import steps

LANES = 64
CELLS_A_TASK = 256
COUNTER_LIMIT = 64
MASK_WORDS = MAX_UNITS // 64


class Labellings(NamedTuple):
    """Assignments of the units to cases and controls, each with the same number of cases."""

    control_masks: Array  # uint64 (word of 64 units, labelling)
    possible_cases: Array  # the units that are a case in some labelling
    capped_units: Array  # a motif is of no use if more than `cap` of these carry it
    cap: int
    most_controls: int


class Findings(NamedTuple):
    """What a launch adds to."""

    negated_best: Array  # int32 (labelling, controls), flat: minus the most cases, for `atomic_min`
    hits: Array  # int32 (hit, three items then cases and controls); with no rows, none is kept
    claimed: Array


def labellings(device: Device, is_case: np.ndarray, most_controls: int) -> Labellings:
    """Prepare rows of labels, one column a unit."""
    padded = np.pad(~is_case, ((0, 0), (0, -is_case.shape[1] % 128)))
    masks = np.packbits(padded, axis=1, bitorder="little").view(np.uint64).T
    possible, always_control = is_case.any(axis=0), ~is_case.any(axis=0)
    if possible.sum() == is_case[0].sum():
        capped, cap = np.flatnonzero(always_control), most_controls
    else:
        capped, cap = np.arange(is_case.shape[1]), int(is_case[0].sum()) + most_controls
    capped = device.put(capped if cap < COUNTER_LIMIT else capped[:0])
    return Labellings(
        device.put(masks), device.put(np.flatnonzero(possible)), capped, cap, most_controls
    )


@register_jitable
def _spread(number: int, bit: int) -> np.uint64:
    return ~np.uint64(0) if number >> bit & 1 else np.uint64(0)


@register_jitable
def _reaching(
    words: Array, cell: int, step: int, units: Array, least: int, asked: np.uint64
) -> Any:
    """Which of the `asked` bits are set for at least `least` units, 1 to COUNTER_LIMIT.

    Each bit has a counter, spread over six words, which starts `least` short of overflowing.
    """
    start, reached = COUNTER_LIMIT - least, np.uint64(0)
    c0, c1, c2 = _spread(start, 0), _spread(start, 1), _spread(start, 2)
    c3, c4, c5 = _spread(start, 3), _spread(start, 4), _spread(start, 5)
    for index in range(len(units)):
        carry = words[np.uint64(cell + units[index] * step)] & asked
        c0, carry = c0 ^ carry, c0 & carry
        c1, carry = c1 ^ carry, c1 & carry
        c2, carry = c2 ^ carry, c2 & carry
        c3, carry = c3 ^ carry, c3 & carry
        c4, carry = c4 ^ carry, c4 & carry
        c5, carry = c5 ^ carry, c5 & carry
        reached |= carry
        if reached == asked:
            break
    return reached


@register_jitable
def _carriers(triangles: Triangles, root: int, cell: int, bit: int, word: int) -> Any:
    """One motif's mask over the 64 units of `word`."""
    step, mask = triangles.cells[root], np.uint64(0)
    at = triangles.bases[root] + cell + 64 * word * step
    for unit in range(min(64, triangles.units - 64 * word)):
        present = (triangles.words[np.uint64(at + unit * step)] >> np.uint64(bit)) & np.uint64(1)
        mask |= present << np.uint64(unit)
    return mask


@register_jitable
def _may_count(
    first: Any, second: Any, carriers: int, labels: Labellings, least_cases: Array
) -> bool:
    """Whether the first 128 units leave a motif any chance; a CPU tries 8 labellings at once."""
    margin, masks = as_int(-1), labels.control_masks
    for index in range(len(least_cases)):
        at = np.uint64(index)
        controls = as_int(popcount(first & masks[0, at]) + popcount(second & masks[1, at]))
        margin = max(margin, min(labels.most_controls, carriers - least_cases[at]) - controls)
    return bool(margin >= 0)


@register_jitable
def _controls_of_pair(triangles: Triangles, labels: Labellings, root: int, y: int) -> int:
    total = 0
    for word in range(labels.control_masks.shape[0]):
        mask = _carriers(triangles, root, row_start(y), 0, word)
        total += as_int(popcount(mask & labels.control_masks[word, 0]))
    return total


@register_jitable
def _keep(
    triangles: Triangles,
    labels: Labellings,
    findings: Findings,
    motif: tuple,
    cases: int,
    controls: int,
) -> None:
    """Record a hit, unless it has the same controls without one of its partners."""
    root, y, z = motif
    if y > 0 and _controls_of_pair(triangles, labels, root, z) == controls:
        return
    if z > 0 and _controls_of_pair(triangles, labels, root, y) == controls:
        return
    record = atomic_add(findings.claimed, 0, 1)
    if record < len(findings.hits):
        hit, first = findings.hits[record], triangles.partner_offsets[root]
        hit[0] = triangles.partners[first]
        hit[1] = triangles.partners[first + y] if y else NO_ITEM
        hit[2] = triangles.partners[first + z] if z else NO_ITEM
        hit[3], hit[4] = cases, controls


@team_kernel(LANES, shared_size=LANES * MASK_WORDS, shared_dtype=np.uint64)
def _judge(
    task: int,
    team: int,
    lane: int,
    lanes: int,
    masks: Array,
    tasks: Array,
    triangles: Triangles,
    labels: Labellings,
    least_cases: Array,
    least_of_all: int,
    findings: Findings,
) -> None:
    root, first_cell, one = tasks[task, 0], tasks[task, 1], np.uint64(1)
    step, words, control_masks = triangles.cells[root], triangles.words, labels.control_masks
    for cell in range(first_cell + lane, min(first_cell + CELLS_A_TASK, step), lanes):
        width = 1
        while row_start(64 * width) <= cell:
            width += 1
        y, word = divmod(cell - row_start(64 * (width - 1)), width)
        asked = (one << np.uint64(y)) - one if word == width - 1 else ~np.uint64(0)
        asked |= np.uint64(cell == 0)
        y += 64 * (width - 1)
        at = triangles.bases[root] + cell
        asked &= ~_reaching(words, at, step, labels.capped_units, labels.cap + 1, asked)
        asked = _reaching(
            words, at, step, labels.possible_cases, min(least_of_all, COUNTER_LIMIT), asked
        )
        while asked:
            bit = lowest_bit(asked)
            asked &= asked - one
            carriers = 0
            for part in range(control_masks.shape[0]):
                masks[part * LANES + lane] = _carriers(triangles, root, cell, bit, part)
                carriers += as_int(popcount(masks[part * LANES + lane]))
            if not _may_count(masks[lane], masks[LANES + lane], carriers, labels, least_cases):
                continue
            for labelling in range(control_masks.shape[1]):
                controls = 0
                for part in range(control_masks.shape[0]):
                    controls += as_int(
                        popcount(masks[part * LANES + lane] & control_masks[part, labelling])
                    )
                cases = carriers - controls
                if controls > labels.most_controls or cases < least_cases[labelling]:
                    continue
                place = labelling * (labels.most_controls + 1) + controls
                if -cases < findings.negated_best[place]:
                    atomic_min(findings.negated_best, place, -cases)
                if len(findings.hits):
                    _keep(triangles, labels, findings, (root, y, 64 * word + bit), cases, controls)


def judge(
    device: Device,
    triangles: Triangles,
    labels: Labellings,
    least_cases: np.ndarray,
    findings: Findings,
) -> None:
    """Add to `findings` each motif with few enough controls, and its labelling's `least_cases`."""
    cells = device.get(triangles.cells)
    tasks = np.stack(steps(np.zeros_like(cells), cells, CELLS_A_TASK), axis=1)
    thresholds = device.put(least_cases.astype(np.int64)), int(least_cases.min())
    device.launch(_judge, len(tasks), device.put(tasks), triangles, labels, *thresholds, findings)
