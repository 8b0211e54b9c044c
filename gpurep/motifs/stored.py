"""A store's reads as lots for the search kernels, numbered in the order of their units."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpurep.backend import spare_memory
from gpurep.io.arrays import run_edges
from gpurep.io.stash import Stash, Ticket, size_of
from gpurep.motifs.matching import COLUMNS, anchored_reads, batch_rows, letters_a_row
from gpurep.progress import log, stage
from gpurep.store import Store
from gpurep_kernels.device import Device
from gpurep_kernels.motifs.lots import Lot, joined
from gpurep_kernels.motifs.triplets import OTHER, ReadLists, Slots, TripletReads
from gpurep_kernels.ranges import within_budget

# Where a triplet may start, counted from the junction's first residue and from its last.
OFFSET_LIMITS = ((-150, 30), (-32, 150))
OTHER_BYTES = 20  # of a read on the device, beside its letters
HELD_SHARE, LOT_SHARE = 0.4, 1 / 32  # of the spare memory
MOST_LOT_ROWS = 2**31 - 1  # the kernels number a lot's reads in 32 bits
LOT_BYTES = {"cpu": 1 << 24, "gpu": 1 << 29}  # more would be no faster


class _Piece(NamedTuple):
    """Some reads of one sample."""

    classes: Ticket
    lengths: Ticket
    starts: Ticket
    spans: Ticket
    weights: Ticket


class StoredLots:
    """`Lots` that are all held on the device if they fit, and else streamed from a `Stash`.

    It pickles without them, and reads the store again where it is next used.

    Attributes
    ----------
    edges
        The number of each unit's first read, and of all reads.
    """

    def __init__(
        self,
        store: Store,
        unit_of_sample: np.ndarray,
        classes: list[str],
        least_weight: int,
        device: Device,
    ) -> None:
        self.store, self.unit_of_sample, self.classes = store, unit_of_sample, classes
        self.least_weight, self.device = least_weight, device
        sizes = np.bincount(unit_of_sample, store.samples["rows"]).astype(np.int64)
        self.edges = np.append(0, sizes.cumsum())
        self.row_bytes = letters_a_row(store) + OTHER_BYTES

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self.store, self.unit_of_sample, self.classes, self.least_weight, self.device
        return type(self), settings

    @property
    def slots(self) -> Slots:
        return self._loaded.slots

    @property
    def is_held(self) -> bool:
        return self._loaded.held is not None

    @property
    def largest_share(self) -> float:
        rows = (self.edges[units.stop] - self.edges[units.start] for units in self._loaded.runs)
        return max(rows) / self.edges[-1]

    def __iter__(self) -> Iterator[Lot]:
        loaded = self._loaded
        return map(loaded.lot, loaded.runs) if loaded.held is None else iter([loaded.held])

    @cached_property
    def _loaded(self) -> "_Loaded":
        return _Loaded(self)


class _Loaded:
    """One process's copy of the reads: `held` as one lot, or to be made into `runs` of units."""

    def __init__(self, lots: StoredLots) -> None:
        self.device, self.edges, self.least_weight = lots.device, lots.edges, lots.least_weight
        host, card, rows = spare_memory(), self.device.spare_memory(), int(self.edges[-1])
        fits_host = rows * lots.row_bytes <= HELD_SHARE * host
        self.stash = Stash(HELD_SHARE * host * fits_host)
        self.pieces: list[list[_Piece]] = [[] for _ in self.edges[1:]]
        self.slots = self._read(lots)
        letters = [size_of([piece.classes for piece in pieces]) for pieces in self.pieces]
        sizes = letters + OTHER_BYTES * np.diff(self.edges)
        lot_bytes = min(LOT_BYTES[self.device.name], LOT_SHARE * min(host, card))
        self.runs, self.held = list(within_budget(sizes, lot_bytes)), None
        if sizes.sum() <= HELD_SHARE * card and rows <= MOST_LOT_ROWS:
            everything = slice(0, len(sizes))
            parts = [self._reads(units) for units in ([everything] if fits_host else self.runs)]
            del self.pieces, self.stash
            self.held = self._listed(joined(self.device, parts), everything)
        else:
            log.info("The reads do not fit in memory at once, so the search takes them in turns.")

    def _read(self, lots: StoredLots) -> Slots:
        """Stash the reads, and return the offsets within OFFSET_LIMITS that some read covers."""
        table = bytearray([OTHER] * 256)
        for number, residues in enumerate(lots.classes):
            for residue in residues:
                table[ord(residue)] = number
        before, after = np.zeros(2, int), np.zeros(2, int)
        with stage("Reading", self.edges[-1]) as advance:
            for batch in lots.store.batches(COLUMNS, batch_rows(lots.store, self.device)):
                letters, offsets, starts, spans = anchored_reads(batch)
                classes = np.frombuffer(bytearray(letters.data).translate(table), np.uint8)
                starts = starts.copy()  # a read-only array would need kernels of its own
                lengths, samples = np.diff(offsets).astype(np.int32), batch["sample"].to_numpy()
                weights = np.minimum(batch["count"].to_numpy(), self.least_weight).astype(np.uint8)
                for first, stop in pairwise(run_edges(samples)):
                    columns = (each[first:stop] for each in (lengths, starts, spans, weights))
                    arrays = classes[offsets[first] : offsets[stop]], *columns
                    piece = _Piece(*map(self.stash.put, arrays))
                    self.pieces[lots.unit_of_sample[samples[first]]].append(piece)
                anchors = starts, starts + spans
                before = np.maximum(before, [anchor.max() for anchor in anchors])
                after = np.maximum(after, [(lengths - anchor).max() for anchor in anchors])
                advance(len(samples))
        least, most = np.transpose(OFFSET_LIMITS)
        firsts = np.maximum(least, -before)
        sizes = np.maximum(1, np.minimum(most, after - 3) - firsts + 1)
        return Slots((0, int(sizes[0]), int(sizes.sum())), (int(firsts[0]), int(firsts[1])))

    def lot(self, units: slice) -> Lot:
        return self._listed(self._reads(units), units)

    def _reads(self, units: slice) -> TripletReads:
        xp, put = self.device.xp, self.device.put
        pieces = [piece for pieces in self.pieces[units] for piece in pieces]
        classes, lengths, starts, spans, weights = (
            put(self.stash.get(*tickets)) for tickets in zip(*pieces, strict=True)
        )
        offsets = xp.zeros(len(lengths) + 1, np.int64)
        offsets[1:] = lengths
        xp.cumsum(offsets, out=offsets)
        numbers = np.arange(units.start, units.stop, dtype=np.int16)
        owners = put(numbers.repeat(np.diff(self.edges)[units]))
        return TripletReads(
            classes, offsets, starts, spans, owners, weights, self.least_weight, self.slots
        )

    def _listed(self, reads: TripletReads, units: slice) -> Lot:
        first = int(self.edges[units.start])
        edges = self.edges[units.start : units.stop + 1] - first
        rows = self.device.xp.arange(int(edges[-1]), dtype=np.int32)
        return Lot(reads, ReadLists(rows, edges[:-1], edges[1:]), first)
