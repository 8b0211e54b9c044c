"""A contrast's reads in the form that the search kernels take, and the way back to motifs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from gpurep.cohort.contrast import Contrast
from gpurep.errors import InputError
from gpurep.io.arrays import codes
from gpurep.motifs.matching import COLUMNS, anchored_reads
from gpurep.motifs.notation import Motif
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, content_hashes
from gpurep_kernels.matching import AnchoredReads, Site
from gpurep_kernels.motifs.lists import agreement, reads_of_items, restrict
from gpurep_kernels.motifs.tally import Tally
from gpurep_kernels.motifs.triplets import (
    BASE,
    CODES,
    MAX_UNITS,
    NO_ITEM,
    OTHER,
    ReadLists,
    Slots,
    TripletReads,
)
from gpurep_kernels.ranges import within_budget

# Where a triplet may start, counted from the junction's first residue and from its last.
OFFSET_LIMITS = ((-150, 30), (-32, 150))
MAX_ROWS = 2**31 - 1
ROWS_AT_ONCE = 20_000_000
_LETTERS_AT_ONCE = 1 << 22


def units_of(design: Contrast) -> tuple[Contrast, np.ndarray]:
    """The design with one entry for each subject under each class, and each sample's entry."""
    _, first, of_sample = np.unique(
        2 * design.subjects + design.is_case, return_index=True, return_inverse=True
    )
    if len(first) > MAX_UNITS:
        raise InputError(
            f"There are {len(first):,} cases and controls, and a motif search takes at most "
            f"{MAX_UNITS:,}. Select fewer with --where."
        )
    batch_sets = pd.Series(design.batches).groupby(of_sample).agg(lambda of: str(sorted(set(of))))
    batches = pd.factorize(batch_sets, sort=True)[0]
    units = replace(
        design, is_case=design.is_case[first], subjects=design.subjects[first], batches=batches
    )
    return units, of_sample


class SearchSpace:
    """All the reads of a contrast, on a device.

    Attributes
    ----------
    units, unit_of_sample
        See `units_of`.
    host, reads
        The reads on the host and on the device; `counts`, `loci` and `hashes` go with them.
    everything
        A list of reads for each unit.
    """

    def __init__(
        self, design: Contrast, classes: list[str], least_reads: int, device: Device
    ) -> None:
        if (rows := design.store.samples["rows"].sum()) > MAX_ROWS:
            raise InputError(f"{design.store.path} has {rows:,} rows; select at most {MAX_ROWS:,}.")
        self.device, self.classes = device, classes
        self.units, self.unit_of_sample = units_of(design)
        table = design.store.read([*COLUMNS, "locus"])
        self.loci = codes(table["locus"])[0].astype(np.uint8)
        anchored, self.counts = anchored_reads(table), table["count"].to_numpy()
        self.host = TripletReads(
            _classified(anchored.letters, classes),
            *anchored[1:],
            units=self.unit_of_sample.astype(np.int16)[table["sample"].to_numpy()],
            weights=np.minimum(self.counts, least_reads).astype(np.uint8),
            least_weight=least_reads,
            slots=_slots(anchored),
        )
        self.reads = TripletReads._make([*map(device.put, self.host[:-2]), *self.host[-2:]])
        self.hashes = device.get(content_hashes(device, Ragged(*self.reads[:2])))
        self.everything = self.lists_by_unit(np.arange(rows))

    @cached_property
    def item_rows(self) -> np.ndarray:
        """Every item's number of reads."""
        everyone = np.ones_like(self.units.is_case)
        counts, rows = Tally(self.device, self.reads, everyone).census(self.everything, 1)
        return np.bincount(counts.items, rows, self.host.slots.edges[2] * CODES)

    def lists_by_unit(self, rows: np.ndarray) -> ReadLists:
        units = self.host.units[rows]
        sizes = np.bincount(units, minlength=len(self.units.is_case))
        rows = rows[np.argsort(units, kind="stable")].astype(np.int32)
        return ReadLists(self.device.put(rows), sizes.cumsum() - sizes, sizes.cumsum())

    @cached_property
    def triplet_counts(self) -> np.ndarray:
        """How many slots each read covers."""
        host, lengths = self.host, np.diff(self.host.offsets).astype(np.int32)
        total = np.zeros_like(lengths)
        for side, first in enumerate(host.slots.first_offsets):
            low = host.starts + side * host.spans + first
            high = low + host.slots.edges[side + 1] - host.slots.edges[side]
            total += np.maximum(0, np.minimum(high, lengths - 2) - np.maximum(low, 0))
        return total

    def motif(self, items: np.ndarray, reach: np.ndarray | None = None, read: int = 0) -> Motif:
        """The motif of some items, each lengthened by its `reach` with the letters of `read`."""
        host, sites = self.host, {}
        for column, item in enumerate(items[items != NO_ITEM].tolist()):
            slot, code = divmod(item, CODES)
            from_end = slot >= host.slots.edges[1]
            offset = slot - host.slots.edges[from_end] + host.slots.first_offsets[from_end]
            letters = [code // BASE**2, code // BASE % BASE, code % BASE]
            if reach is not None:
                offset -= int(reach[column, 0])
                first = (
                    host.offsets[read] + host.starts[read] + from_end * host.spans[read] + offset
                )
                letters = host.classes[first : first + 3 + reach[column].sum()].tolist()
            for step, letter in enumerate(letters):
                sites[from_end, offset + step] = self.classes[letter]
        return Motif(tuple(Site(*place, sites[place]) for place in sorted(sites)))


class MotifReads:
    """The reads of many motifs, each a row of items, listed a batch at a time."""

    def __init__(self, space: SearchSpace, items: np.ndarray) -> None:
        self.space, self.items = space, items
        rarity = np.where(items == NO_ITEM, np.inf, space.item_rows[items])
        rarest = items[np.arange(len(items)), rarity.argmin(axis=1)]
        roots, root_of = np.unique(rarest, return_inverse=True)
        lists = reads_of_items(space.device, space.reads, space.everything.rows, roots)
        self.candidates = lists.select(root_of)

    def _lists(self, motifs: np.ndarray) -> Iterator[tuple[np.ndarray, ReadLists]]:
        for batch in within_budget(self.candidates.sizes[motifs], ROWS_AT_ONCE):
            some = motifs[batch]
            candidates = self.candidates.select(some)
            yield some, restrict(self.space.device, self.space.reads, candidates, self.items[some])

    def rows(self, motifs: np.ndarray) -> Iterator[np.ndarray]:
        """The reads of each of these motifs in turn, sorted by unit."""
        for _, lists in self._lists(motifs):
            rows = self.space.device.get(lists.rows)
            yield from (rows[start:stop] for start, stop in zip(*lists[1:], strict=True))

    def extended(self, motifs: np.ndarray) -> Iterator[Motif]:
        """Each of these motifs, with its parts lengthened for as long as all its reads agree."""
        space = self.space
        for some, lists in self._lists(motifs):
            reaches = agreement(space.device, space.reads, lists, self.items[some])
            examples = space.device.get(lists.rows[space.device.put(lists.starts)])
            yield from map(space.motif, self.items[some], reaches, examples)


def _classified(letters: np.ndarray, classes: list[str]) -> np.ndarray:
    table = bytearray([OTHER] * 256)
    for number, residues in enumerate(classes):
        for residue in residues:
            table[ord(residue)] = number
    result = np.empty_like(letters)
    for start in range(0, len(letters), _LETTERS_AT_ONCE):
        piece = slice(start, start + _LETTERS_AT_ONCE)
        result[piece] = np.frombuffer(letters[piece].tobytes().translate(table), np.uint8)
    return result


def _slots(reads: AnchoredReads) -> Slots:
    """The offsets within OFFSET_LIMITS at which some read has a triplet."""
    lengths, firsts, sizes = np.diff(reads.offsets), [], []
    for anchors, (least, most) in zip(
        (reads.starts, reads.starts + reads.spans), OFFSET_LIMITS, strict=True
    ):
        firsts.append(max(least, -int(anchors.max())))
        sizes.append(max(1, min(most, int((lengths - anchors).max()) - 3) - firsts[-1] + 1))
    return Slots((0, sizes[0], sum(sizes)), (firsts[0], firsts[1]))
