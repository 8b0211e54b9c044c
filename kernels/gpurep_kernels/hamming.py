"""Sequences as bit planes, and the Hamming distance between them.

Plane `b` holds bit `b` of each residue's code, so comparing 32 residues costs five XORs,
their OR and a popcount. Longer sequences take more words.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import as_int, mix, popcount

PLANES = 5
WORD_RESIDUES = 32
MAX_LENGTH = 128
HASH_BITS = np.uint64(56)


class Ragged(NamedTuple):
    """Upper-case sequences end to end; sequence `i` is `letters[offsets[i]:offsets[i + 1]]`."""

    letters: Array  # uint8
    offsets: Array  # int64


class Packed(NamedTuple):
    """Sequences ready to compare. Only those of equal length may be compared."""

    planes: Array  # uint32 (sequence, word, plane)
    hashes: Array  # uint64: HASH_BITS bits, of the whole sequence and nothing else


def every_nth_place(first: int, step: int) -> int:
    """A mask of a word's residues. It tells more than a run would, as junctions end alike."""
    return sum(1 << bit for bit in range(first, WORD_RESIDUES, step))


@register_jitable
def differences(a: tuple, b: tuple) -> np.uint32:
    """A bit for each residue that differs between two words, each given as its five planes."""
    return np.uint32((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) | (a[4] ^ b[4]))


@register_jitable
def mismatches(a: tuple, b: tuple) -> np.uint32:
    return popcount(differences(a, b))


@register_jitable
def word_of(planes: Array, sequence: int, word: int) -> tuple:
    i, w = np.uint32(sequence), np.uint32(word)  # unsigned indices need no wrap-around check
    return planes[i, w, 0], planes[i, w, 1], planes[i, w, 2], planes[i, w, 3], planes[i, w, 4]


@register_jitable
def distance(planes: Array, i: int, other_planes: Array, j: int) -> int:
    """The Hamming distance between sequence `i` of one array and `j` of another, or the same."""
    total = as_int(mismatches(word_of(planes, i, 0), word_of(other_planes, j, 0)))
    for word in range(1, planes.shape[1]):
        total += as_int(mismatches(word_of(planes, i, word), word_of(other_planes, j, word)))
    return total


@register_jitable
def content_hash(letters: Array, start: int, stop: int) -> np.uint64:
    """A hash of a sequence. It orders tied pairs, so changing it would change clusters."""
    state = np.uint64(stop - start)
    for first in range(start, stop, 8):
        eight = np.uint64(0)
        for place in range(first, min(first + 8, stop)):
            eight = (eight << np.uint64(8)) | np.uint64(letters[np.uint64(place)])
        state = mix(state ^ eight)
    return state >> (np.uint64(64) - HASH_BITS)


@kernel
def _hash(i: int, sequences: Ragged, hashes: Array) -> None:
    hashes[i] = content_hash(sequences.letters, sequences.offsets[i], sequences.offsets[i + 1])


def content_hashes(device: Device, sequences: Ragged) -> Array:
    """The `content_hash` of each sequence."""
    hashes = device.xp.empty(len(sequences.offsets) - 1, np.uint64)
    device.launch(_hash, len(hashes), sequences, hashes)
    return hashes


@kernel
def _pack(i: int, sequences: Ragged, trim: int, planes: Array) -> None:
    start, stop = sequences.offsets[i], sequences.offsets[i + 1]
    one = np.uint64(1)
    for word in range(planes.shape[1]):
        first = start + trim + word * WORD_RESIDUES
        p0 = p1 = p2 = p3 = p4 = np.uint64(0)
        for place in range(first, min(first + WORD_RESIDUES, stop - trim)):
            code = np.uint64(sequences.letters[np.uint64(place)])  # A to Z differ in five bits
            p0 = (p0 << one) | (code & one)
            p1 = (p1 << one) | ((code >> one) & one)
            p2 = (p2 << one) | ((code >> np.uint64(2)) & one)
            p3 = (p3 << one) | ((code >> np.uint64(3)) & one)
            p4 = (p4 << one) | ((code >> np.uint64(4)) & one)
        planes[i, word, 0], planes[i, word, 1], planes[i, word, 2] = p0, p1, p2
        planes[i, word, 3], planes[i, word, 4] = p3, p4


def pack(device: Device, sequences: Ragged, longest: int, trim: int = 0) -> Packed:
    """Pack sequences of up to `longest` letters, leaving out `trim` letters at each end."""
    if longest > MAX_LENGTH:
        raise ValueError(f"a sequence has {longest} letters; at most {MAX_LENGTH} can be packed")
    count = len(sequences.offsets) - 1
    words = max(1, -(-(longest - 2 * trim) // WORD_RESIDUES))
    planes = device.xp.empty((count, words, PLANES), np.uint32)
    device.launch(_pack, count, sequences, trim, planes)
    return Packed(planes, content_hashes(device, sequences))
