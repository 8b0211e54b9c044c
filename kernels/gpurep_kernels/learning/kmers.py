"""Counts the overlapping k-mers of each sample's sequences."""

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.primitives import atomic_add

LANES = 256


@team_kernel(LANES)
def _count(
    sample: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    sequences: Ragged,
    edges: Array,
    weights: Array,
    digits: Array,
    shape: tuple[int, int, int, int],
    counts: Array,
) -> None:
    k, base, trim, places = shape
    own = counts[sample]
    for row in range(edges[sample] + lane, edges[sample + 1], lanes):
        if weights[row] == 0:
            continue
        first, stop = sequences.offsets[row] + trim, sequences.offsets[row + 1] - trim - k + 1
        for start in range(first, stop):
            code, known = 0, True
            if places > 1:
                code = places * (2 * (start - first) + 1) // (2 * (stop - first))
            for place in range(start, start + k):
                digit = digits[sequences.letters[np.uint64(place)]]
                code, known = code * base + digit, known & (digit >= 0)
            if known and lanes == 1:
                own[code] += weights[row]
            elif known:
                atomic_add(own, code, weights[row])


def count_kmers(
    device: Device,
    sequences: Ragged,
    edges: np.ndarray,
    weights: np.ndarray,
    alphabet: str,
    k: int,
    trim: int,
    places: int = 1,
) -> np.ndarray:
    """Summed integer `weights`, as samples x k-mers in the alphabet's order.

    Sample `s` has the rows `edges[s]:edges[s + 1]`. `trim` letters at each end are left out, and
    so are k-mers with other letters. With several `places`, each such share of a sequence has its
    own columns.
    """
    digits = np.full(256, -1, np.int64)
    digits[list(alphabet.encode())] = np.arange(len(alphabet))
    counts = device.xp.zeros((len(edges) - 1, places * len(alphabet) ** k), np.int64)
    arrays = map(device.put, (edges, weights, digits))
    device.launch(_count, len(counts), sequences, *arrays, (k, len(alphabet), trim, places), counts)
    return device.get(counts)
