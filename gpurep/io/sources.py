"""The two things that can be imported: a sheet of tables, and a table of many samples."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io import cudf_reader, delimited, frames, sheet, spool
from gpurep.io.arrays import codes
from gpurep.io.cells import BLOCK_BYTES, Cells, joined
from gpurep.io.clean import Cleaned, clean
from gpurep.io.genes import species_name
from gpurep.io.layout import SampleColumns
from gpurep.io.names import tidy
from gpurep.io.parallel import chain_ahead
from gpurep.io.records import TableRecord
from gpurep.io.samples import Entry, refuse_too_many
from gpurep.progress import log, stage

_PARSERS = {"cpu": delimited.parse_on_cpu, "cudf": cudf_reader.parse_on_gpu}


@dataclass
class Source:
    """Tables to import. Once `prepare` has run, `entries` describe all samples."""

    species: str
    threads: int | None
    parse: Callable[[delimited.Block], Cells]
    inputs: list[Path] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    records: list[TableRecord] = field(default_factory=list)

    def prepare(self, scratch: Path) -> None:
        """Do what it takes to know the samples, with a file to work in."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield reads by sample name. Their `sample` column is an index into `records`."""
        raise NotImplementedError

    def _add_record(self, entry: Entry, file: str) -> None:
        species = species_name(entry.values.get("species", self.species))
        self.records.append(TableRecord(entry.sample, file, species))

    def _read(self, path: Path, columns: SampleColumns | None = None) -> Iterator[Cells]:
        if frames.is_parquet(path):
            return frames.read_parquet(path, columns)
        return delimited.read_delimited(path, columns, self.parse)

    def _counted(self, streams: Iterable[Iterable[Cleaned]]) -> Iterator[pa.RecordBatch]:
        with closing(chain_ahead(streams, self.threads)) as blocks:
            for block in blocks:
                for table, name in block.formats.items():
                    self.records[table].format = name
                for table, tally in block.tallies.items():
                    self.records[table].add(tally.rows_read, tally.dropped, tally.fingerprint)
                yield block.batch


class SheetSource(Source):
    """The tables that a sheet lists."""

    def list_files(self, listings: list[sheet.Listing]) -> None:
        self.entries = [listing.entry for listing in listings]
        self.inputs += [listing.path for listing in listings]
        for listing in sorted(listings, key=lambda each: (each.entry.sample, str(each.path))):
            self._add_record(listing.entry, str(listing.path))

    def batches(self) -> Iterator[pa.RecordBatch]:
        sizes = [Path(record.file).stat().st_size for record in self.records]
        # Small files go to a thread together.
        lots = (np.cumsum(sizes) // (2 * BLOCK_BYTES)).tolist()
        groups = groupby(
            range(len(sizes)), lambda table: (lots[table], self.records[table].species)
        )
        streams = (self._cleaned(list(tables), species) for (_, species), tables in groups)
        done = 0
        with stage("Importing", sum(sizes)) as advance:
            for batch in self._counted(streams):
                yield batch
                reached = batch["sample"][-1].as_py() if batch.num_rows else done
                advance(sum(sizes[done:reached]))
                done = reached

    def _cleaned(self, tables: list[int], species: str) -> Iterator[Cleaned]:
        blocks = (
            cells.of_table(table)
            for table in tables
            for cells in self._read(Path(self.records[table].file))
        )
        return (clean(cells, species) for cells in joined(blocks))


class TableSource(Source):
    """One table or frame whose columns tell its samples apart."""

    blocks: Iterator[Cells]

    def prepare(self, scratch: Path) -> None:
        self.scratch = scratch
        self.tables: dict[str, int] = {}
        self.table_of_cells: dict[tuple[str, ...], int] = {}
        streams = (self._cleaned(self._numbered(cells)) for cells in self.blocks)
        self.index = spool.spool(self._counted(streams), scratch)

    def batches(self) -> Iterator[pa.RecordBatch]:
        order = [self.tables[name] for name in sorted(self.tables)]
        with stage("Importing", sum(record.rows_kept for record in self.records)) as advance:
            for batch in spool.unspool(self.scratch, self.index, order):
                yield batch
                advance(batch.num_rows)

    def _numbered(self, cells: Cells) -> Cells:
        """Give each row the number of its sample, as though that were a table of its own."""
        columns = cells.layout.sheet_slots
        if not self.entries and "subject" not in columns:
            log.warning(
                "%s has no subject_id, so each sample counts as its own subject. If some share a "
                "subject, name that column with --subject-column.",
                cells.files[0],
            )
        coded = [codes(cells.text(cells.spans[:, s]).dictionary_encode()) for s in columns.values()]
        kinds = first_rows = np.zeros(len(cells), np.int64)
        for indices, texts in coded:
            _, first_rows, kinds = np.unique(
                kinds * len(texts) + indices, return_index=True, return_inverse=True
            )
        tables = np.empty(len(first_rows), np.int32)
        for kind in np.argsort(first_rows):
            row = first_rows[kind]
            values = tuple(texts[indices[row]] for indices, texts in coded)
            if values not in self.table_of_cells:
                named = dict(zip(columns, map(tidy, values), strict=True))
                self.table_of_cells[values] = self._table(named, cells.files[0], cells.lines[row])
            tables[kind] = self.table_of_cells[values]
        files = dict.fromkeys(tables.tolist(), cells.files[0])
        isotypes = dict.fromkeys(files, cells.isotypes.get(0, ""))
        return replace(cells, tables=tables[kinds], files=files, isotypes=isotypes)

    def _table(self, cells: dict[str, str], file: str, row: int) -> int:
        if "subject" not in cells and not cells["sample"]:
            raise InputError(f"{file}, row {row}: the sample is blank. Fill it in on every row.")
        entry = Entry.from_cells({"subject": cells.get("sample", "")} | cells, file, row)
        self.entries.append(entry)
        refuse_too_many(len(self.entries), file)
        if entry.sample not in self.tables:
            self.tables[entry.sample] = len(self.records)
            self._add_record(entry, file)
        return self.tables[entry.sample]

    def _cleaned(self, cells: Cells) -> Iterator[Cleaned]:
        species = {table: self.records[table].species for table in cells.files}
        for name in set(species.values()):
            tables = [table for table in species if species[table] == name]
            yield clean(cells.take(np.isin(cells.tables, tables)), name)


def open_source(
    given: Any, species: str, reader: str, threads: int | None, columns: SampleColumns
) -> Source:
    """Tell from its header whether a path or a frame is a sheet or a table of many samples."""
    if reader not in _PARSERS:
        raise InputError(f'reader is "{reader}"; give {" or ".join(_PARSERS)}.')
    if reader == "cudf":
        cudf_reader.load_cudf()
    table = TableSource(species, threads, _PARSERS[reader])
    listed = SheetSource(species, threads, _PARSERS[reader])
    if not isinstance(given, str | os.PathLike):
        frame = frames.as_frame(given)
        if not sheet.is_header(frames.headings_of(frame)):
            table.blocks = frames.read_frame(frame, columns)
            return table
        frame = frame.to_pandas() if isinstance(frame, pa.Table) else frame
        listed.list_files(sheet.sheet_from_frame(frame, frames.FRAME, Path()))
        return listed
    path = Path(given)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a sample sheet that lists the tables.")
    table.inputs = listed.inputs = [path]
    is_workbook = path.suffix.lower() in sheet.WORKBOOK_SUFFIXES
    if not is_workbook and (frames.is_parquet(path) or delimited.is_repertoire(path)):
        table.blocks = table._read(path, columns)
        return table
    listed.list_files(sheet.read_sheet(path))
    return listed
