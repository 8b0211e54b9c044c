"""A store, or a filtered view of one."""

import os
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import spare_memory
from gpurep.errors import InputError
from gpurep.io.names import listed
from gpurep.progress import log
from gpurep.store.columns import READ_COLUMNS, SCHEMA, ColumnReader, Ranges
from gpurep.store.filters import Filters
from gpurep.store.hdf5 import open_versioned
from gpurep.store.layout import KIND, VERSION, Header, Stratum

SMALL_LOT, LARGE_LOT = 1024, 65_536  # rows read at once by `take`, which skips unwanted lots
BYTES_A_WRITTEN_ROW = 24_000  # as columns and as text, in each piece that is under way


class Store:
    """The samples and reads of a cohort, as `import_` wrote them.

    Attributes
    ----------
    path
        The HDF5 file.
    checksum
        A digest of the samples and their reads, whatever the filters.
    filters
        What `select` has applied.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._location = self.path.absolute()  # a worker may be in another folder
        self.filters = Filters()
        with open_versioned(path, KIND, VERSION) as file:
            self.header = Header.load(file)
        self.checksum = self.header.checksum

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        view = "" if self.filters == Filters() else f".select({self.filters})"
        return f"Store({str(self.path)!r}){view}"

    def select(self, filters: Filters) -> "Store":
        """Return a view of the reads that pass both `filters` and this store's own."""
        combined = self.filters & filters
        if combined == self.filters:
            return self
        view = copy(self)
        view.filters = combined
        for cached in ("samples", "census"):
            vars(view).pop(cached, None)
        return view

    @cached_property
    def census(self) -> pd.DataFrame:
        """Every stored sample's `rows` and `reads` after filtering, and why it is `left_out`."""
        totals = self._totals(self.filters)
        reasons = np.select(
            [
                ~np.array(self.filters.keeps_samples(self.header.samples)),
                totals[:, 1] == 0,
                totals[:, 1] < self.filters.min_reads,
            ],
            ["not selected", "no reads", f"fewer than {self.filters.min_reads:,} reads"],
            "",
        )
        return pd.DataFrame({"rows": totals[:, 0], "reads": totals[:, 1], "left_out": reasons})

    @property
    def sheet(self) -> pd.DataFrame:
        """The sheet's columns for every stored sample, whatever the filters."""
        first = ["sample", "subject", "label"]
        others = sorted(set().union(*self.header.samples).difference(first))
        return pd.DataFrame(self.header.samples, columns=first + others, dtype=object)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The samples that pass the filters and have reads, sorted by name.

        The columns are `sample`, `subject`, `label`, the sheet's others, `rows` and `reads`.
        """
        everything = self.sheet.join(self.census[["rows", "reads"]])
        left_out = self.census["left_out"]
        if left_out.ne("").all():
            held = sorted({f"{s.locus} {s.isotype}".strip() for s in self.header.strata})
            raise InputError(
                f"No sample of {self.path} passes the filters ({listed(left_out.unique())}). "
                f"Loosen them; the store holds {listed(held, 20)}."
            )
        for reason, names in everything["sample"].groupby(left_out):
            if reason:
                report = log.info if reason == "not selected" else log.warning
                report("Samples left out (%s): %s", reason, listed(names, 50))
        return everything[left_out.eq("")].reset_index(drop=True)

    def strata(self) -> list[Stratum]:
        """Those that pass the filters; their `sample` is a row number of `samples`."""
        kept = self.census["left_out"].eq("").to_numpy()
        numbers = (kept.cumsum() - 1).tolist()
        strata = self._strata(self.filters)
        return [each._replace(sample=numbers[each.sample]) for each in strata if kept[each.sample]]

    def batches(self, columns: Sequence[str], rows: int = 1_000_000) -> Iterator[pa.RecordBatch]:
        """Yield the reads in the order of `samples`.

        Parameters
        ----------
        columns
            Any of `READ_COLUMNS`. ``sample`` is a row number of `samples`.
        rows
            The most rows in a batch.
        """
        return self._batches(columns, rows, None)

    def take(self, rows: np.ndarray, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield some reads, by their ascending row numbers in `read`, in at least one batch."""
        is_sparse = 4 * SMALL_LOT * len(rows) < self.samples["rows"].sum()
        return self._batches(columns, SMALL_LOT if is_sparse else lot_rows(), rows)

    def _batches(
        self,
        columns: Sequence[str],
        rows: int,
        wanted: np.ndarray | None,
        samples: np.ndarray | slice = slice(None),
    ) -> Iterator[pa.RecordBatch]:
        if unknown := [name for name in columns if name not in READ_COLUMNS]:
            raise InputError(
                f"A store has no {listed(unknown)}; it has {listed(READ_COLUMNS, 20)}."
            )
        if rows < 1:
            raise InputError(f"rows is {rows}; give 1 or more.")
        schema = pa.schema([SCHEMA.field(name) for name in columns])
        kept_edges = np.append(0, self.samples["rows"].to_numpy()[samples].cumsum())
        stored_edges = self._stored_edges
        chosen = np.flatnonzero(self.census["left_out"].eq(""))[samples]
        numbers, done = np.arange(len(chosen), dtype=np.int32), 0
        with open_versioned(self._location, KIND, VERSION) as file:
            if file.attrs["checksum"].decode() != self.checksum:
                raise InputError(f"{self.path} has changed since it was opened. Open it again.")
            reader = ColumnReader(file, self.header, stored_edges)
            for ranges in _cut(stored_edges[chosen], stored_edges[chosen + 1], rows):
                mask = self._row_mask(reader, ranges)
                size = sum(b - a for a, b in ranges) if mask is None else mask.true_count
                first, done = done, done + size
                some = (
                    None if wanted is None else wanted[slice(*wanted.searchsorted([first, done]))]
                )
                if not size or (first and some is not None and not len(some)):
                    continue
                arrays = []
                for name in columns:
                    if name == "sample":
                        sizes = np.diff(kept_edges.clip(first, done))
                        arrays.append(pa.array(np.repeat(numbers, sizes)))
                    else:
                        column = reader.column(name, ranges)
                        arrays.append(column if mask is None else column.filter(mask))
                batch = pa.record_batch(arrays, schema=schema)
                yield batch if some is None else batch.take(some - first)

    def read(self, columns: Sequence[str], samples: np.ndarray | slice = slice(None)) -> pa.Table:
        """Return all that `batches` yields as one table, with one chunk a column.

        Parameters
        ----------
        samples
            Only these ascending row numbers of `samples`, which ``sample`` then counts from 0.
        """
        return pa.Table.from_batches(list(self._batches(columns, 1 << 62, None, samples)))

    @cached_property
    def _stored_edges(self) -> np.ndarray:
        return np.append(0, self._totals(Filters())[:, 0].cumsum())

    def _strata(self, filters: Filters) -> Iterator[Stratum]:
        for stratum in self.header.strata:
            if filters.keeps_locus(stratum.locus) and filters.keeps_isotype(stratum.isotype):
                yield stratum

    def _totals(self, filters: Filters) -> np.ndarray:
        totals = np.zeros((len(self.header.samples), 2), np.int64)
        for stratum in self._strata(filters):
            totals[stratum.sample] += stratum.rows, stratum.reads
        return totals

    def _row_mask(self, reader: ColumnReader, ranges: Ranges) -> pa.BooleanArray | None:
        masks = []
        tests = {"locus": self.filters.keeps_locus, "isotype": self.filters.keeps_isotype}
        for column, keeps in tests.items():
            kept = np.array([keeps(name) for name in self.header.names[column]])
            if not kept.all():
                masks.append(kept[reader.values(column, ranges)])
        return pa.array(np.logical_and.reduce(masks)) if masks else None


def lot_rows() -> int:
    """How many whole reads to read at once, if they are to be written as text."""
    return min(LARGE_LOT, spare_memory() // BYTES_A_WRITTEN_ROW + 1)


def open_store(store: Store | str | os.PathLike[str], filters: Filters | None = None) -> Store:
    """Return a `Store` for a store or its path, with `filters` applied."""
    opened = store if isinstance(store, Store) else Store(store)
    return opened if filters is None else opened.select(filters)


def _cut(starts: np.ndarray, stops: np.ndarray, rows: int) -> Iterator[Ranges]:
    """Deal ranges into lots of `rows` rows, joining those that touch."""
    lot: Ranges = []
    room = rows
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        while start < stop:
            end = min(stop, start + room)
            lot.append((lot.pop()[0] if lot and lot[-1][1] == start else start, end))
            room -= end - start
            start = end
            if not room:
                yield lot
                lot, room = [], rows
    if lot:
        yield lot
