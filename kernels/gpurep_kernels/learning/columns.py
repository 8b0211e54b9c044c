"""A non-negative samples x features matrix, stored by column, and who carries each feature."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.ranges import within_budget

LANES = 128
SORTED_AT_ONCE = 1 << 18  # entries
SLICE = 1 << 14  # columns; one fit of a wide matrix is work for many teams


class Columns(NamedTuple):
    """The positive entries of column j are `starts[j]:starts[j + 1]`."""

    starts: Array  # int64
    samples: Array  # int32
    values: Array  # float64
    subjects: Array  # int32, one for each entry


def put_columns(
    device: Device,
    starts: np.ndarray,
    samples: np.ndarray,
    values: np.ndarray,
    subject_of_sample: np.ndarray,
    *,
    by_value: bool = False,
) -> Columns:
    """Columns whose entries are in order of subject, or else of falling value."""
    starts, samples, values = (
        starts.astype(np.int64),
        samples.astype(np.int32),
        values.astype(float),
    )
    subjects, sizes = subject_of_sample.astype(np.int32)[samples], np.diff(starts)
    for run in within_budget(sizes, SORTED_AT_ONCE):
        own = slice(starts[run.start], starts[run.stop])
        column = np.arange(run.stop - run.start).repeat(sizes[run])
        # Complex numbers sort by real part, then imaginary.
        keys = column - 1j * values[own] if by_value else (column << 32) | subjects[own]
        order = np.argsort(keys, kind="stable")
        for entries in (samples, values, subjects):
            entries[own] = entries[own][order]
    return Columns(*map(device.put, (starts, samples, values, subjects)))


def slice_count(width: int, size: int) -> int:
    return max(1, -(-width // size))


@register_jitable(forceinline=True)
def fit_and_slice(index: int, slices: int, width: int) -> tuple[int, int, int]:
    """The fit, and the first and last-plus-one column, of an index below fits x slices."""
    own = index % slices
    return index // slices, own * width // slices, (own + 1) * width // slices


@register_jitable(forceinline=True)
def carriers(columns: Columns, start: int, stop: int, roles: Array) -> tuple[int, int]:
    """Training subjects with a case sample, and with a control sample, among some entries."""
    cases = controls = 0
    last_case = last_control = -1
    for entry in range(start, stop):
        role, subject = roles[columns.samples[entry]], int(columns.subjects[entry])
        cases += int((role == 1) & (subject != last_case))
        controls += int((role == 0) & (subject != last_control))
        last_case = subject if role == 1 else last_case
        last_control = subject if role == 0 else last_control
    return cases, controls


@team_kernel(LANES)
def _count(
    index: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    columns: Columns,
    roles: Array,
    slices: int,
    counts: Array,
) -> None:
    fit, first, stop = fit_and_slice(index, slices, counts.shape[2])
    for j in range(first + lane, stop, lanes):
        cases, controls = carriers(columns, columns.starts[j], columns.starts[j + 1], roles[fit])
        counts[0, fit, j], counts[1, fit, j] = cases, controls


def count_carriers(device: Device, columns: Columns, roles: Array) -> tuple[Array, Array]:
    """Case and control subjects that carry each feature, as fits x features on the device."""
    counts = device.xp.empty((2, len(roles), len(columns.starts) - 1), np.int32)
    slices = slice_count(counts.shape[2], SLICE)
    device.launch(_count, len(roles) * slices, columns, roles, slices, counts)
    return counts[0], counts[1]
