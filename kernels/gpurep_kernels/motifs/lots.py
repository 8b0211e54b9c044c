"""A cohort's reads as a series of *lots*, each of whole units, so that counts of units add up."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.distinct import empty_ragged
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.motifs.triplets import ReadLists, Slots, TripletReads, covered


class Lot(NamedTuple):
    """Some reads on the device, and lists of them.

    `numbers` are the reads' int64 numbers in the cohort, or just the first if they are a run.
    """

    reads: TripletReads
    lists: ReadLists
    numbers: Array | int

    def numbered(self, rows: Array) -> Array:
        """The cohort's numbers for some of these reads."""
        if isinstance(self.numbers, int):
            return rows.astype(np.int64) + self.numbers
        return self.numbers[rows]


class Lots(Protocol):
    """Yields lots in the order of their units, as often as asked, with a list for each unit."""

    device: Device
    least_weight: int
    row_bytes: float  # what a read takes on the device, on average

    @property
    def slots(self) -> Slots: ...

    @property
    def is_held(self) -> bool:
        """Whether there is one lot, which stays on the device."""

    @property
    def largest_share(self) -> float:
        """The share of all reads that the largest lot has."""

    def __iter__(self) -> Iterator[Lot]: ...


class Reweighed:
    """The same `Lots` with other `weights`. Reads of weight 0 are in no list."""

    def __init__(self, lots: Lots, weights: np.ndarray) -> None:
        self.lots, self.weights = lots, weights

    def __getattr__(self, name: str) -> Any:
        return getattr(self.lots, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.lots, self.weights)

    def __iter__(self) -> Iterator[Lot]:
        return iter(self._held) if self.is_held else map(self._reweighed, self.lots)

    @cached_property
    def _held(self) -> list[Lot]:
        return [self._reweighed(lot) for lot in self.lots]

    def _reweighed(self, lot: Lot) -> Lot:
        device, (reads, units, first) = self.device, lot
        weights = device.put(self.weights[first : first + len(reads.units)])
        rows = device.xp.flatnonzero(weights)
        edges = device.xp.searchsorted(rows, device.put(np.append(0, units.stops)))
        edges = device.get(edges)
        lists = ReadLists(rows.astype(np.int32), edges[:-1], edges[1:])
        return Lot(reads._replace(weights=weights), lists, first)


@kernel
def _copy_letters(index: int, source: TripletReads, rows: Array, target: TripletReads) -> None:
    start, to = np.uint64(source.offsets[rows[index]]), np.uint64(target.offsets[index])
    for place in range(target.offsets[index + 1] - target.offsets[index]):
        target.classes[to + np.uint64(place)] = source.classes[start + np.uint64(place)]


def taken(device: Device, reads: TripletReads, rows: Array) -> TripletReads:
    """A copy of some reads."""
    room = empty_ragged(device, reads.offsets[1:][rows] - reads.offsets[rows])
    copy = TripletReads._make([*room, *(column[rows] for column in reads[2:-2]), *reads[-2:]])
    device.launch(_copy_letters, len(rows), reads, rows, copy)
    return copy


def joined(device: Device, parts: Sequence[TripletReads]) -> TripletReads:
    """The reads of all the parts, in turn."""
    if len(parts) == 1:
        return parts[0]
    xp, ends = device.xp, np.cumsum([0, *(len(part.classes) for part in parts)]).tolist()
    offsets = [part.offsets[1:] + start for part, start in zip(parts, ends, strict=False)]
    offsets = xp.concatenate([parts[0].offsets[:1], *offsets])
    classes, *others = (xp.concatenate([part[at] for part in parts]) for at in (0, 2, 3, 4, 5))
    return TripletReads._make([classes, offsets, *others, *parts[0][-2:]])


@kernel
def _count_slots(index: int, reads: TripletReads, rows: Array, counts: Array) -> None:
    total = 0
    for side in range(2):
        first, stop, _ = covered(reads, rows[index], side, 0, 1)
        total += max(0, stop - first)
    counts[index] = total


def reads_by_triplets(lots: Lots) -> np.ndarray:
    """How many listed reads cover no slot, one slot, and so on."""
    device, total = lots.device, np.zeros(lots.slots.edges[2] + 1, np.int64)
    for reads, lists, _ in lots:
        counts = device.xp.empty(len(lists.rows), np.int16)
        device.launch(_count_slots, len(counts), reads, lists.rows, counts)
        total += np.bincount(device.get(counts), minlength=len(total))
    return np.trim_zeros(total, "b")
