"""Tiny fixed problems on which `doctor` compares the GPU with the CPU."""

from collections.abc import Callable, Iterator

import numpy as np

from gpurep.motifs.notation import AMINO_ACIDS, Motif
from gpurep_kernels.device import Device
from gpurep_kernels.motifs import matching
from gpurep_kernels.motifs.exhaustive import best_by_labelling, find_motifs
from gpurep_kernels.motifs.heuristic import Heuristic, Thresholds
from gpurep_kernels.motifs.lists import agreement
from gpurep_kernels.motifs.lots import Lot, reads_by_triplets
from gpurep_kernels.motifs.tally import letter_counts
from gpurep_kernels.motifs.triplets import ReadLists, Slots, TripletReads

# Two reads for each of four subjects.
JUNCTIONS = ("CARDYW", "CAKGYW", "CARDYW", "CTRDFW", "CARGYW", "CAKGYW", "CAKDYW", "CTRDFW")
IS_CASE = np.array([True, True, False, False])
LENGTH = 6
ROWS = np.arange(len(JUNCTIONS), dtype=np.int32)


def _anchored(letters: list[int], device: Device) -> matching.AnchoredReads:
    offsets, spans = np.arange(len(ROWS) + 1) * LENGTH, np.full(len(ROWS), LENGTH - 1, np.uint8)
    columns: list[np.ndarray] = [np.array(letters, np.uint8), offsets, 0 * ROWS, spans]
    return matching.AnchoredReads(*map(device.put, columns))


class _Cohort:
    """The reads as one lot, which is held or else read again for each pass."""

    slots, least_weight, row_bytes, largest_share = Slots((0, 4, 6), (0, -3)), 1, 26.0, 1.0

    def __init__(self, device: Device, is_held: bool) -> None:
        self.device, self.is_held = device, is_held

    def __iter__(self) -> Iterator[Lot]:
        device, starts = self.device, np.arange(0, len(ROWS), 2)
        reads = TripletReads(
            *_anchored([AMINO_ACIDS.index(letter) for letter in "".join(JUNCTIONS)], device),
            units=device.put((ROWS // 2).astype(np.int16)),
            weights=device.put(np.ones(len(ROWS), np.uint8)),
            least_weight=self.least_weight,
            slots=self.slots,
        )
        yield Lot(reads, ReadLists(device.put(ROWS), starts, starts + 2), 0)


def _matching(device: Device) -> tuple[np.ndarray, ...]:
    patterns = [Motif.parse(text).sites for text in ("(CAR,0),(YW,end-1)", "([KR]D,-2)")]
    reads = _anchored(list("".join(JUNCTIONS).encode()), device)
    probes = matching.compile_probes(device, patterns)
    owners, counts = device.put(ROWS // 2), device.put(ROWS.astype(np.int64))
    return matching.match(device, reads, probes, owners, counts, len(IS_CASE))


def _heuristic(device: Device) -> tuple[np.ndarray, ...]:
    lots = _Cohort(device, is_held=False)
    items = Heuristic(lots, IS_CASE, Thresholds(2, 0, 1, 1)).search()
    [(reads, units, _)] = lots
    reach = agreement(device, reads, units.select([0]), items[:1])
    return items, reach, letter_counts(lots), reads_by_triplets(lots)


def _exhaustive(device: Device) -> tuple[np.ndarray, ...]:
    held, streamed = _Cohort(device, is_held=True), _Cohort(device, is_held=False)
    items, _ = find_motifs(held, IS_CASE, 2, 1, max_hits=100, may_raise=False)
    labels = np.stack([IS_CASE, np.roll(IS_CASE, 1)])
    return items, best_by_labelling(streamed, labels, 1, 1, leaders=2)[0]


CHECKS: dict[str, Callable[[Device], tuple[np.ndarray, ...]]] = {
    "motif matching": _matching,
    "Haystack Heuristic": _heuristic,
    "exhaustive motif search": _exhaustive,
}
