"""Finds the distinct sequences in each group, in an order that depends on content alone."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.device import Device
from gpurep_kernels.hamming import HASH_BITS, Ragged, content_hash
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import as_int


class Distinct(NamedTuple):
    """Distinct (group, sequence) pairs, sorted by group and then by hash."""

    sequences: Ragged
    groups: Array  # int64: the group of each distinct pair
    of_row: Array  # int32: the distinct pair of each input row


@register_jitable
def _compare(sequences: Ragged, i: int, j: int) -> int:
    """Below, at or above zero, as `i` sorts before, with or after the equally long `j`."""
    start, other = sequences.offsets[i], sequences.offsets[j]
    for place in range(sequences.offsets[i + 1] - start):
        order = as_int(sequences.letters[start + place]) - as_int(sequences.letters[other + place])
        if order:
            return order
    return 0


@kernel
def _sort_keys(i: int, sequences: Ragged, groups: Array, hash_bits: np.uint64, keys: Array) -> None:
    hashed = content_hash(sequences.letters, sequences.offsets[i], sequences.offsets[i + 1])
    keys[i] = (np.uint64(groups[i]) << hash_bits) | (hashed >> (HASH_BITS - hash_bits))


@kernel
def _mark_firsts(start: int, sequences: Ragged, keys: Array, order: Array, first: Array) -> None:
    """In each run of equal keys, sort any sequences whose hashes collide, and mark each first."""
    if start > 0 and keys[start] == keys[start - 1]:
        return
    first[start] = True
    stop, mixed = start + 1, False
    while stop < len(keys) and keys[stop] == keys[start]:
        row, place = order[stop], stop
        while place > start:
            before = _compare(sequences, order[place - 1], row)
            mixed |= before != 0
            if before <= 0:
                break
            order[place] = order[place - 1]
            place -= 1
        order[place] = row
        stop += 1
    for place in range(start + 1, stop):
        first[place] = mixed and _compare(sequences, order[place - 1], order[place]) != 0


@kernel
def _copy(i: int, source: Ragged, rows: Array, target: Ragged) -> None:
    start, to = np.uint64(source.offsets[rows[i]]), np.uint64(target.offsets[i])
    for place in range(np.uint64(target.offsets[i + 1]) - to):
        target.letters[to + np.uint64(place)] = source.letters[start + np.uint64(place)]


def empty_ragged(device: Device, lengths: Array) -> Ragged:
    """Room for sequences of these lengths."""
    offsets = device.xp.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = device.xp.cumsum(lengths)
    return Ragged(device.xp.empty(int(offsets[-1]), np.uint8), offsets)


def distinct(
    device: Device, sequences: Ragged, groups: Array, group_count: int, hash_bits: int = 56
) -> Distinct:
    """Deduplicate rows. `groups` is below `group_count`, and a group's sequences are equally long.

    Sorting uses as much of the hash as fits beside the group, and at most `hash_bits`. Collisions
    are settled by the letters, so the result is exact.
    """
    xp, count = device.xp, len(groups)
    bits = np.uint64(min(hash_bits, 64 - group_count.bit_length()))
    keys = xp.empty(count, np.uint64)
    device.launch(_sort_keys, count, sequences, groups, bits, keys)
    order = xp.argsort(keys)
    keys = keys[order]
    first = xp.empty(count, np.bool_)
    device.launch(_mark_firsts, count, sequences, keys, order, first)

    of_row = xp.empty(count, np.int32)
    of_row[order] = xp.cumsum(first, dtype=np.int32) - 1
    rows = order[first]
    kept = empty_ragged(device, xp.diff(sequences.offsets).astype(np.uint8)[rows])
    device.launch(_copy, len(rows), sequences, rows, kept)
    return Distinct(kept, (keys[first] >> bits).astype(np.int64), of_row)
