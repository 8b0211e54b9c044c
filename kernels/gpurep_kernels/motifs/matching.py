"""Matches many position-specific patterns against reads, 64 patterns at a time.

Each position that any of the 64 names is a probe: a table from the letter found there to the
patterns that survive it. A read's matches are the AND of its probes' entries.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import atomic_add, lowest_bit

PATTERNS_A_WORD = 64
CODES = 32  # a letter's code is its low five bits
UNCOVERED = 0


class Site(NamedTuple):
    """Any of `letters`, at `offset` after the first anchor or, if `from_end`, the second."""

    from_end: bool
    offset: int
    letters: str


class AnchoredReads(NamedTuple):
    """Reads end to end, each with two anchors, `starts` and `starts + spans` letters into it."""

    letters: Array  # uint8
    offsets: Array  # int64
    starts: Array  # int32
    spans: Array  # uint8


class Probes(NamedTuple):
    """The probes of word `w` are rows `word_offsets[w]` to `word_offsets[w + 1]`."""

    from_end: Array  # bool
    offsets: Array  # int32
    survivors: Array  # uint64 (probe, code)
    word_offsets: Array  # int32


def compile_probes(device: Device, patterns: Sequence[Sequence[Site]]) -> Probes:
    """The tables for patterns that each name at least one position, and none twice."""
    positions, tables, word_offsets = [], [], [0]
    for first in range(0, len(patterns), PATTERNS_A_WORD):
        word = patterns[first : first + PATTERNS_A_WORD]
        demands = defaultdict(list)
        for bit, sites in enumerate(word):
            for site in sites:
                demands[site.from_end, site.offset].append((1 << bit, site.letters))
        # The probes that can rule out most patterns go first.
        for position, wanted in sorted(demands.items(), key=lambda item: -len(item[1])):
            table = [(1 << len(word)) - 1 - sum(flag for flag, _ in wanted)] * CODES
            for flag, letters in wanted:
                for letter in letters:
                    table[ord(letter) % CODES] |= flag
            positions.append(position)
            tables.append(table)
        word_offsets.append(len(tables))
    from_end, offsets = zip(*positions, strict=True)
    columns = zip((from_end, offsets, tables, word_offsets), ("?", "i4", "u8", "i4"), strict=True)
    return Probes(*(device.put(np.array(values, dtype)) for values, dtype in columns))


@register_jitable
def code_at(reads: AnchoredReads, read: int, from_end: bool, offset: int) -> np.uint8:
    """The code of the read's letter at a position, or UNCOVERED."""
    start, stop = reads.offsets[read], reads.offsets[read + 1]
    place = start + reads.starts[read] + offset + (reads.spans[read] if from_end else 0)
    if place < start or place >= stop:
        return np.uint8(UNCOVERED)
    return np.uint8(reads.letters[np.uint64(place)] & (CODES - 1))


@kernel
def _match(
    read: int,
    reads: AnchoredReads,
    probes: Probes,
    owners: Array,
    weights: Array,
    matched: Array,
    totals: Array,
) -> None:
    width = (len(probes.word_offsets) - 1) * PATTERNS_A_WORD
    any_match = False
    for word in range(len(probes.word_offsets) - 1):
        alive = ~np.uint64(0)
        for probe in range(probes.word_offsets[word], probes.word_offsets[word + 1]):
            row = np.uint32(probe)
            code = code_at(reads, read, probes.from_end[row], probes.offsets[row])
            alive &= probes.survivors[row, code]
            if not alive:
                break
        while alive:
            any_match = True
            pattern = word * PATTERNS_A_WORD + lowest_bit(alive)
            atomic_add(totals, np.int64(owners[read]) * width + pattern, weights[read])
            alive &= alive - np.uint64(1)
    matched[read] = any_match


def match(
    device: Device,
    reads: AnchoredReads,
    probes: Probes,
    owners: Array,
    weights: Array,
    owner_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The reads that match any pattern, and the matching weight by (owner, pattern).

    The second result has a column for every bit of every word; those past the last pattern are 0.
    """
    xp, width = device.xp, (len(probes.word_offsets) - 1) * PATTERNS_A_WORD
    matched, totals = xp.empty(len(owners), np.bool_), xp.zeros(owner_count * width, np.int64)
    device.launch(_match, len(owners), reads, probes, owners, weights, matched, totals)
    return device.get(xp.flatnonzero(matched)), device.get(totals).reshape(owner_count, width)
