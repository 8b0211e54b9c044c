"""Two-sided exact tests: Fisher's, and Hardy-Weinberg's (Wigginton 2005), which has its form."""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, heavy_kernel


@register_jitable
def _walk(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Sum the tables with more in a and d, relative to this one: all, and those no likelier."""
    total = tail = 0.0
    chance = 1.0
    while b > 0 and c > 0 and 1e-18 < chance < 1e280:
        a, d = a + 1, d + 1
        chance *= b * c / (a * d)
        b, c = b - 1, c - 1
        total += chance
        tail += chance if chance <= 1 + 1e-9 else 0.0
    return total, tail


@heavy_kernel
def _test(index: int, cells: Array, out: Array) -> None:
    a, b, c, d = cells[0, index], cells[1, index], cells[2, index], cells[3, index]
    above, upper_tail = _walk(a, b, c, d)
    below, lower_tail = _walk(b, a, d, c)
    out[index] = (1 + upper_tail + lower_tail) / (1 + above + below)


def fisher(device: Device, *cells: np.ndarray) -> np.ndarray:
    """P-values of tables [[a, b], [c, d]]. Those below 1e-280 come out near that."""
    out = device.xp.empty(len(cells[0]), np.float64)
    device.launch(_test, len(out), device.put(np.array(cells, np.float64)), out)
    return device.get(out)


def hardy_weinberg(device: Device, counts: np.ndarray) -> np.ndarray:
    """P-values for rows of counts of 0, 1 and 2 copies."""
    # Two heterozygotes fewer multiply the chance by h (h - 1) / (4 (a + 1) (d + 1)).
    return fisher(device, counts[:, 0], counts[:, 1] / 2, (counts[:, 1] - 1) / 2, counts[:, 2])
