"""Dense linear algebra for one team.

Lanes own columns, so that a CPU vectorises and a GPU reads neighbours, and sums run in the same
order for any number of lanes. Each function ends at a barrier.
"""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array
from gpurep_kernels.primitives import barrier


def workspace_bytes(device: Device) -> int:
    """What the teams of one launch may take."""
    return min(1 << 32, device.spare_memory() // 2)


@register_jitable(forceinline=True)
def share(lane: int, lanes: int, count: int) -> range:
    """A lane's places below `count`. They are unsigned, or else a CPU would not vectorise."""
    return range(np.uint64(lane), np.uint64(count), np.uint64(lanes))


@register_jitable(forceinline=True)
def combine_rows(
    lane: int, lanes: int, factors: Array, matrix: Array, rows: int, columns: int, out: Array
) -> None:
    """`out = factors @ matrix`, over the leading `rows` and `columns`."""
    for j in share(lane, lanes, columns):
        out[j] = 0.0
    whole = rows - rows % 4
    for i in range(0, whole, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        p, q, r, s = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        for j in share(lane, lanes, columns):
            out[j] += (a * p[j] + b * q[j]) + (c * r[j] + d * s[j])
    for i in range(whole, rows):
        a, p = factors[i], matrix[i]
        for j in share(lane, lanes, columns):
            out[j] += a * p[j]
    barrier()


@register_jitable(forceinline=True)
def add_outer(
    lane: int,
    lanes: int,
    matrix: Array,
    rows: int,
    columns: int,
    scale: float,
    left: Array,
    right: Array,
) -> None:
    """`matrix += scale * outer(left, right)`, over the leading `rows` and `columns`."""
    for i in range(rows):
        factor, row = scale * left[i], matrix[i]
        for j in share(lane, lanes, columns):
            row[j] += factor * right[j]
    barrier()


@register_jitable(forceinline=True)
def invert(lane: int, lanes: int, matrix: Array, size: int, column: Array, row: Array) -> None:
    """Invert in place by Gauss-Jordan steps. No leading minor may be singular."""
    for k in range(size):
        scale = 1.0 / matrix[k, k]
        barrier()
        for j in range(lane, size, lanes):
            column[j] = -1.0 if j == k else matrix[j, k]
            row[j] = 1.0 if j == k else matrix[k, j]
            matrix[j, k] = matrix[k, j] = 0.0
        barrier()
        add_outer(lane, lanes, matrix, size, size, -scale, column, row)
