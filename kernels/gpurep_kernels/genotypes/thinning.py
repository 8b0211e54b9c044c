"""Thins variants in linkage disequilibrium, in windows that slide as PLINK 1.9's do."""

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.caching import compiled
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import pack
from gpurep_kernels.kernel import Array, heavy_kernel
from gpurep_kernels.primitives import popcount

WINDOW, STEP = 50, 5


@register_jitable(forceinline=True)
def _plus(total: np.uint32, bits: np.uint32) -> np.uint32:
    return np.uint32(total + popcount(np.uint32(bits)))


@heavy_kernel
def _linked(index: int, words: Array, mask: Array, most: float, out: Array) -> None:
    variant, gap = index // WINDOW, index % WINDOW
    if gap == 0 or variant + gap >= len(words):
        return
    one, other = words[variant], words[variant + gap]
    n = xx = yy = x_none = y_none = both = opposed = np.uint32(0)
    for w in range(len(mask)):
        a, b = one[w], other[w]
        a_high, b_high = np.uint32(a >> 1), np.uint32(b >> 1)
        called = np.uint32(mask[w] & (a_high | ~a) & (b_high | ~b))
        a_same, b_same = np.uint32(called & ~(a ^ a_high)), np.uint32(called & ~(b ^ b_high))
        n, xx, yy = _plus(n, called), _plus(xx, a_same), _plus(yy, b_same)
        x_none, y_none = _plus(x_none, a_same & a), _plus(y_none, b_same & b)
        both, opposed = _plus(both, a_same & b_same), _plus(opposed, a_same & b_same & (a ^ b))
    x, y, xy = xx - 2.0 * x_none, yy - 2.0 * y_none, both - 2.0 * opposed  # of copies less one
    size = float(n)
    spreads = (size * xx - x * x) * (size * yy - y * y)
    out[variant, gap] = (size * xy - x * y) ** 2 > most * (1 + 1e-12) * spreads


@compiled()
def _drop(linked: np.ndarray, rarity: np.ndarray, kept: np.ndarray) -> None:
    """Of each linked pair in a window, drop the rarer variant, or else the later."""
    for start in range(0, len(kept), STEP):
        stop, again = min(start + WINDOW, len(kept)), True
        while again:
            again = False
            for i in range(start, stop):
                for j in range(i + 1, stop if kept[i] else 0):
                    if kept[j] and linked[i, j - i]:
                        kept[i if rarity[i] < (1 - 1e-12) * rarity[j] else j] = False
                        again = True
                        break


def thin(
    device: Device,
    words: Array,
    among: np.ndarray,
    chromosomes: np.ndarray,
    minor_frequencies: np.ndarray,
    most_r2: float,
) -> np.ndarray:
    """Which variants stay, judged `among` some people. They are in order of position."""
    out = device.xp.zeros((len(words), WINDOW), np.uint8)
    device.launch(_linked, out.size, words, device.put(pack(among[None])[0]), most_r2, out)
    linked, kept = device.get(out), minor_frequencies > 0
    edges = np.flatnonzero(np.diff(chromosomes, prepend=-1, append=-1))
    for rows in map(slice, edges[:-1], edges[1:]):
        _drop(linked[rows], minor_frequencies[rows], kept[rows])
    return kept
