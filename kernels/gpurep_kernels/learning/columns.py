"""A non-negative samples x features matrix, stored by column, and who carries each feature."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, team_kernel

LANES = 128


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
    subjects = subject_of_sample[samples]
    column = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    if by_value:
        order = np.argsort(column - 1j * values, kind="stable")  # by real part, then imaginary
    else:
        order = np.argsort(column * len(subject_of_sample) + subjects, kind="stable")
    return Columns(
        device.put(starts.astype(np.int64)),
        device.put(samples[order].astype(np.int32)),
        device.put(values[order].astype(np.float64)),
        device.put(subjects[order].astype(np.int32)),
    )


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
    fit: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    columns: Columns,
    roles: Array,
    counts: Array,
) -> None:
    for j in range(lane, counts.shape[2], lanes):
        cases, controls = carriers(columns, columns.starts[j], columns.starts[j + 1], roles[fit])
        counts[0, fit, j], counts[1, fit, j] = cases, controls


def count_carriers(device: Device, columns: Columns, roles: Array) -> tuple[Array, Array]:
    """Case and control subjects that carry each feature, as fits x features on the device."""
    counts = device.xp.empty((2, len(roles), len(columns.starts) - 1), np.int32)
    device.launch(_count, len(roles), columns, roles, counts)
    return counts[0], counts[1]
