"""A contrast's reads in the form that the search kernels take, and the way back to motifs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import rows_at_once
from gpurep.cohort.contrast import Contrast
from gpurep.errors import CohortError
from gpurep.io.arrays import run_edges
from gpurep.motifs.notation import Motif
from gpurep.motifs.stored import MOST_LOT_ROWS, StoredLots
from gpurep_kernels.device import Device
from gpurep_kernels.motifs.matching import Site
from gpurep_kernels.motifs.tally import Tally
from gpurep_kernels.motifs.triplets import BASE, CODES, MAX_UNITS, NO_ITEM

# For each item in turn, the classes of the letters before it and after it, going outwards.
Flanks = list[bytes]
MOST_ROWS_AT_ONCE, BYTES_A_ROW = 1_000_000, 400  # of a few columns of numbers, with room to spare


def units_of(design: Contrast) -> tuple[Contrast, np.ndarray]:
    """The design with one entry for each subject under each class, and each sample's entry."""
    _, first, of_sample = np.unique(
        2 * design.subjects + design.is_case, return_index=True, return_inverse=True
    )
    if len(first) > MAX_UNITS:
        raise CohortError(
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
    """All the reads of a contrast. They are numbered by unit, and then as in the store.

    Attributes
    ----------
    units, unit_of_sample
        See `units_of`.
    lots
        The reads, for the kernels.
    """

    def __init__(
        self, design: Contrast, classes: list[str], least_reads: int, device: Device
    ) -> None:
        self.device, self.classes, self.store = device, classes, design.store
        self.units, self.unit_of_sample = units_of(design)
        self.lots = StoredLots(self.store, self.unit_of_sample, classes, least_reads, device)
        if (most := np.diff(self.lots.edges).max()) > MOST_LOT_ROWS:
            raise CohortError(
                f"A subject of {self.store.path} has {most:,} rows, and a motif search takes at "
                f"most {MOST_LOT_ROWS:,}. Select fewer with --locus, --isotype or --where."
            )
        sizes = self.store.samples["rows"].to_numpy(np.int64)
        self._order = np.argsort(self.unit_of_sample, kind="stable")
        self._firsts = sizes[self._order].cumsum() - sizes[self._order]
        self._shifts = (sizes.cumsum() - sizes)[self._order] - self._firsts

    @cached_property
    def counts(self) -> np.ndarray:
        """Each read's count."""
        return self.column("count", lambda column: column.to_numpy())

    def column(self, name: str, numbers: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
        """The `numbers` of one of the store's columns for every read, in the smallest type."""
        values, done = np.empty(self.lots.edges[-1], np.uint8), 0
        shifts = self._shifts[np.argsort(self._order)]
        for batch in self.store.batches(["sample", name], self.rows_at_once()):
            own, samples = numbers(batch[name]), batch["sample"].to_numpy()
            values = values.astype(
                np.promote_types(values.dtype, np.min_scalar_type(own.max())), copy=False
            )
            for first, stop in pairwise(run_edges(samples)):
                to = done + first - shifts[samples[first]]
                values[to : to + stop - first] = own[first:stop]
            done += len(own)
        return values

    def rows_at_once(self) -> int:
        """How many rows of a few small columns to read from the store."""
        return min(MOST_ROWS_AT_ONCE, rows_at_once(self.device, BYTES_A_ROW))

    def in_store(self, rows: np.ndarray) -> np.ndarray:
        """Where some reads are among the store's."""
        return rows + self._shifts[self._firsts.searchsorted(rows, "right") - 1]

    def carriers(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The units in which these reads weigh enough, given the `weights` of all reads."""
        totals = np.bincount(self.lots.edges.searchsorted(rows, "right") - 1, weights[rows])
        return np.flatnonzero(totals >= self.lots.least_weight)

    def rows_with(self, items: np.ndarray) -> np.ndarray:
        """The number of reads of some items, which all occur."""
        known, rows = self._census
        return rows[known.searchsorted(items)]

    @cached_property
    def _census(self) -> tuple[np.ndarray, np.ndarray]:
        counts, rows = Tally(self.lots, np.ones_like(self.units.is_case)).census(1)
        return counts.items, rows

    def motif(self, items: np.ndarray, flanks: Flanks | None = None) -> Motif:
        """The motif of some items, each lengthened by its `flanks`."""
        slots, sites = self.lots.slots, {}
        for column, item in enumerate(items[items != NO_ITEM].tolist()):
            slot, code = divmod(item, CODES)
            from_end = slot >= slots.edges[1]
            before, after = flanks[2 * column : 2 * column + 2] if flanks else (b"", b"")
            offset = slot - slots.edges[from_end] + slots.first_offsets[from_end] - len(before)
            letters = [*before[::-1], code // BASE**2, code // BASE % BASE, code % BASE, *after]
            for step, letter in enumerate(letters):
                sites[from_end, offset + step] = self.classes[letter]
        return Motif(tuple(Site(*place, sites[place]) for place in sorted(sites)))
