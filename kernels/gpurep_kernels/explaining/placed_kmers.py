"""Counts each sample's 3-mers by where in the sequence they lie."""

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged
from gpurep_kernels.kernel import Array, team_kernel
from gpurep_kernels.primitives import atomic_add

BASE, PLACES = 20, 3


@team_kernel(256)
def _count_placed(
    bag: int,
    team: int,
    lane: int,
    lanes: int,
    shared: Array,
    junctions: Ragged,
    edges: Array,
    weights: Array,
    digits: Array,
    counts: Array,
) -> None:
    own = counts[bag]
    for row in range(edges[bag] + lane, edges[bag + 1], lanes):
        first = junctions.offsets[row] + 1
        kmers = junctions.offsets[row + 1] - first - 3
        for start in range(kmers):
            code = PLACES * (2 * start + 1) // (2 * kmers)
            for place in range(first + start, first + start + 3):
                code = code * BASE + digits[junctions.letters[place]]
            atomic_add(own, code, weights[row])


def count_placed(
    device: Device, junctions: Ragged, edges: np.ndarray, weights: np.ndarray, residues: str
) -> np.ndarray:
    """Summed integer `weights`, as bags x (third of the CDR3, 3-mer).

    Bag `b` has the rows `edges[b]:edges[b + 1]`. Junctions hold only the 20 `residues`.
    """
    digits = np.zeros(256, np.int64)
    digits[list(residues.encode())] = np.arange(BASE)
    counts = device.xp.zeros((len(edges) - 1, PLACES * BASE**3), np.int64)
    arrays = map(device.put, (edges, weights, digits))
    device.launch(_count_placed, len(counts), junctions, *arrays, counts)
    return device.get(counts)
