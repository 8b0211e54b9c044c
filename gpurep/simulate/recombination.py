"""V(D)J recombination and hypermutation, on a matrix with one read a row.

Rows are aligned on the junction, which starts at column `upstream`: 0 where only junctions are
made. Cells outside the read hold NO_BASE.
"""

from typing import NamedTuple

import numpy as np

from gpurep.germline import BASES
from gpurep.simulate.segments import RESIDUES, Segments, segments
from gpurep_kernels.caching import compiled

NO_BASE = 4
STOP = ord("*")
_ASCII = np.frombuffer(BASES.encode(), np.uint8)
MOST_JUNCTION_BASES, LEAST_JUNCTION_BASES = 120, 21
UPSTREAM_BASES, DOWNSTREAM_BASES = 309, 33
# Mean bases trimmed from V, from each end of D and from J, and mean bases added at a joint.
HEAVY_JOINTS, LIGHT_JOINTS = (1.8, 5.0, 6.0, 7.0), (2.5, 0.0, 1.5, 0.5)

_compile = compiled()


class Reads(NamedTuple):
    """One locus's reads. `calls` holds rows of the V, D and J `used_alleles`."""

    bases: np.ndarray
    calls: np.ndarray
    lengths: np.ndarray  # of the junction, in bases
    mutations: np.ndarray  # in the part before the junction

    @property
    def upstream(self) -> int:
        return UPSTREAM_BASES if self.bases.shape[1] > MOST_JUNCTION_BASES else 0

    def take(self, rows: np.ndarray) -> "Reads":
        return Reads(*(column[rows] for column in self))

    def put(self, rows: np.ndarray, source: "Reads") -> None:
        for column, values in zip(self, source, strict=True):
            column[rows] = values


def recombine(
    random: np.random.Generator,
    locus: str,
    usage: list[np.ndarray],
    count: int,
    whole: bool,
    insertion_scale: float = 1.0,
) -> Reads:
    """Productive, unmutated rearrangements, with alleles drawn by `usage` for V, D and J."""
    calls = np.stack([random.choice(len(w), count, p=w / w.sum()) for w in usage], axis=1)
    width = MOST_JUNCTION_BASES + whole * (UPSTREAM_BASES + DOWNSTREAM_BASES)
    reads = Reads(
        np.full((count, width), NO_BASE, np.uint8),
        calls.astype(np.int16),
        np.zeros(count, np.int16),
        np.zeros(count, np.int16),
    )
    *trims, added = HEAVY_JOINTS if locus == "IGH" else LIGHT_JOINTS
    v, d, j = (segments(locus + kind) for kind in "VDJ")
    _join(random, v, d, j, (*trims, added * insertion_scale), reads, reads.upstream)
    return reads


@_compile
def _about(random: np.random.Generator, mean: float) -> int:
    """A count with roughly this mean, and a long tail."""
    return int(-np.log((1 - random.random()) * (1 - random.random())) * (mean + 0.5) / 2)


@_compile
def _copy(target: np.ndarray, at: int, source: np.ndarray) -> int:
    for step in range(len(source)):
        target[at + step] = source[step]
    return at + len(source)


@_compile
def _add_bases(random: np.random.Generator, target: np.ndarray, at: int, count: int) -> int:
    for step in range(count):
        draw = random.random()  # terminal transferase favours G and C
        target[at + step] = (draw > 0.19) + (draw > 0.47) + (draw > 0.67)
    return at + count


@_compile
def _residue(read: np.ndarray, at: int) -> int:
    return RESIDUES[16 * read[at] + 4 * read[at + 1] + read[at + 2]]


@_compile
def _join(
    random: np.random.Generator,
    v: Segments,
    d: Segments,
    j: Segments,
    joints: tuple[float, float, float, float],
    reads: Reads,
    upstream: int,
) -> None:
    junction = np.empty(MOST_JUNCTION_BASES, np.uint8)
    for row in range(len(reads.calls)):
        iv, id_, ij = reads.calls[row, 0], reads.calls[row, 1], reads.calls[row, 2]
        v_start, j_stop = v.anchors[iv], j.anchors[ij] + 3
        productive = False
        while not productive:
            v_stop = max(v_start + 3, v.lengths[iv] - _about(random, joints[0]))
            d_start = min(_about(random, joints[1]), d.lengths[id_])
            d_stop = max(d_start, d.lengths[id_] - _about(random, joints[1]))
            j_start = min(j_stop - 3, _about(random, joints[2]))
            first, second = _about(random, joints[3]), _about(random, joints[3])
            length = v_stop - v_start + first + d_stop - d_start + second + j_stop - j_start
            if length % 3 or not LEAST_JUNCTION_BASES <= length <= MOST_JUNCTION_BASES:
                continue
            at = _add_bases(
                random, junction, _copy(junction, 0, v.bases[iv, v_start:v_stop]), first
            )
            at = _copy(junction, at, d.bases[id_, d_start:d_stop])
            _copy(junction, _add_bases(random, junction, at, second), j.bases[ij, j_start:j_stop])
            productive = True
            for at in range(0, length, 3):
                productive &= _residue(junction, at) != STOP
        reads.lengths[row] = length
        at = _copy(reads.bases[row], upstream, junction[:length])
        if upstream:
            _copy(reads.bases[row], upstream - v_start, v.bases[iv, :v_start])
            _copy(
                reads.bases[row],
                at,
                j.bases[ij, j_stop : j_stop + (j.lengths[ij] - j_stop) // 3 * 3],
            )


@_compile
def inherit_and_mutate(
    random: np.random.Generator, reads: Reads, upstream: int, parents: np.ndarray, rates: np.ndarray
) -> None:
    """Make each row a copy of the row `parents[row]`, itself or earlier, with more mutations.

    `rates` is the chance for each base. Mutations spare the anchors and make no stop codon.
    """
    width = reads.bases.shape[1]
    for row in range(len(parents)):
        read, parent = reads.bases[row], parents[row]
        if parent != row:
            _copy(read, 0, reads.bases[parent])
            for kind in range(3):
                reads.calls[row, kind] = reads.calls[parent, kind]
            reads.lengths[row], reads.mutations[row] = (
                reads.lengths[parent],
                reads.mutations[parent],
            )
        at = -1
        while rates[row] > 0:
            at += 1 + int(np.log(1 - random.random()) / np.log(1 - rates[row]))
            if at >= width:
                break
            old, codon = read[at], at // 3 * 3
            if old == NO_BASE or codon in (upstream, upstream + reads.lengths[row] - 3):
                continue
            draw = random.random()  # half are transitions, which flip the code's low bit
            read[at] = old ^ (1 + (draw > 0.5) + (draw > 0.75))
            if _residue(read, codon) == STOP:
                read[at] = old
            elif at < upstream:
                reads.mutations[row] += 1


@_compile
def spell(bases: np.ndarray, start: int, stops: np.ndarray, translate: bool) -> tuple:
    """Columns `start` to `stops[row]` of each read, as ASCII bases or residues, and offsets."""
    step = 3 if translate else 1
    letters = np.empty((stops - start).sum() // step, np.uint8)
    offsets = np.zeros(len(bases) + 1, np.int64)
    size = 0
    for row in range(len(bases)):
        read = bases[row]
        for at in range(start, stops[row], step):
            if read[at] != NO_BASE:
                letters[size] = _residue(read, at) if translate else _ASCII[read[at]]
                size += 1
        offsets[row + 1] = size
    return letters[:size], offsets
