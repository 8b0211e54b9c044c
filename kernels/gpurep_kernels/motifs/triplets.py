"""Reads seen as sets of anchored triplets.

A *slot* is a position, counted from one of a read's two anchors (its *side*). An *item* is a
triplet of letter classes at a slot. A *unit* is a set of reads that is counted once, and it
*carries* a motif if its matching reads weigh enough.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from gpurep_kernels.kernel import Array
from gpurep_kernels.primitives import as_int

OTHER = 20  # the class of stops and unknown letters, which no motif uses
BASE = OTHER + 1
CODES = BASE**3  # item = slot * CODES + code
NO_ITEM = -1
MAX_WEIGHT = 16
MAX_UNITS = 2048


class SearchTooLargeError(Exception):
    """The thresholds let through more than can be held."""


class Slots(NamedTuple):
    """Side `s` has the slots `edges[s]` to `edges[s + 1]`, from offset `first_offsets[s]` on."""

    edges: tuple[int, int, int]
    first_offsets: tuple[int, int]


class TripletReads(NamedTuple):
    """Reads end to end, anchored as in `matching.AnchoredReads`."""

    classes: Array  # uint8
    offsets: Array  # int64
    starts: Array  # int32
    spans: Array  # uint8
    units: Array  # int16
    weights: Array  # uint8, at most `least_weight`
    least_weight: int
    slots: Slots


class ReadLists(NamedTuple):
    """List `i` is `rows[starts[i]:stops[i]]`, sorted by unit. Only `rows` is on the device."""

    rows: Array  # int32
    starts: np.ndarray
    stops: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.stops - self.starts

    def select(self, which: Any) -> "ReadLists":
        return ReadLists(self.rows, self.starts[which], self.stops[which])


@register_jitable
def slot_zero(reads: TripletReads, read: int, side: int) -> int:
    """What to add to a slot of `side` to get its place in `reads.classes`."""
    anchor = reads.offsets[read] + reads.starts[read] + side * reads.spans[read]
    return anchor + reads.slots.first_offsets[side] - reads.slots.edges[side]


@register_jitable
def covered(reads: TripletReads, read: int, side: int, lane: int, lanes: int) -> tuple:
    """The first and stop slots that a read covers, and its `slot_zero`.

    A lane that steps by `lanes` from the first gets the same slots in every read, so it can
    update a table of items without waiting for other lanes.
    """
    zero = slot_zero(reads, read, side)
    first = max(reads.slots.edges[side], reads.offsets[read] - zero)
    stop = min(reads.slots.edges[side + 1], reads.offsets[read + 1] - 2 - zero)
    return first + (lane - first) % lanes, stop, zero


@register_jitable
def item_at(classes: Array, zero: int, slot: int) -> Any:
    at, one = np.uint64(zero + slot), np.uint64(1)
    first, second = as_int(classes[at]), as_int(classes[at + one])
    return np.uint32(((slot * BASE + first) * BASE + second) * BASE + classes[at + one + one])


@register_jitable
def has_item(reads: TripletReads, read: int, item: int) -> bool:
    slot = item // CODES
    first, stop, zero = covered(reads, read, 1 if slot >= reads.slots.edges[1] else 0, 0, 1)
    return first <= slot < stop and item_at(reads.classes, zero, slot) == item


def is_plain(items: np.ndarray) -> np.ndarray:
    """Which items have no letter of the class OTHER."""
    return (
        (items % BASE != OTHER)
        & (items // BASE % BASE != OTHER)
        & (items % CODES < OTHER * BASE**2)
    )
