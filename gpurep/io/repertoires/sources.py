"""The two things that can be imported: a sheet of tables, and a table of many samples."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.arrays import codes
from gpurep.io.names import tidy
from gpurep.io.parallel import chain_ahead
from gpurep.io.repertoires import cudf_reader, delimited, frames, sheet, spool
from gpurep.io.repertoires.cells import JOINED_BYTES, Cells, joined
from gpurep.io.repertoires.clean import Cleaned, clean
from gpurep.io.repertoires.genes import species_name
from gpurep.io.repertoires.layout import SampleColumns, is_repertoire_header
from gpurep.io.repertoires.records import TableRecord
from gpurep.io.repertoires.samples import Entry, refuse_too_many
from gpurep.io.rows import is_workbook
from gpurep.progress import Advance, log, stage

# Close one that is not read to its end, or its threads wait for ever.
Batches = Generator[pa.RecordBatch, None, None]
READER_BYTES = 200_000_000  # what a thread holds: its text, the cells in it and the cleaned reads
_PARSERS = {"cpu": delimited.parse_on_cpu, "cudf": cudf_reader.parse_on_gpu}


@dataclass(frozen=True)
class Settings:
    """How to read tables; see `import_`."""

    species: str
    reader: str

    def __post_init__(self) -> None:
        if self.reader not in _PARSERS:
            raise InputError(f'reader is "{self.reader}"; give {" or ".join(_PARSERS)}.')
        if self.reader == "cudf":
            cudf_reader.load_cudf()

    def read(self, path: Path, columns: SampleColumns | None, advance: Advance) -> Iterator[Cells]:
        if frames.is_parquet(path):
            return frames.read_parquet(path, columns, advance)
        return delimited.read_delimited(path, columns, advance, _PARSERS[self.reader])


class Source(ABC):
    """Tables to import."""

    def __init__(self, settings: Settings, inputs: list[Path]) -> None:
        self.settings, self.inputs = settings, inputs
        self.records: list[TableRecord] = []

    @abstractmethod
    def survey(self, scratch: Path) -> list[Entry]:
        """Find out which samples there are, with a file to work in."""

    @abstractmethod
    def batches(self) -> Batches:
        """Then yield reads by sample name. Their `sample` column is an index into `records`."""

    def _add_record(self, entry: Entry, file: str) -> None:
        species = species_name(entry.values.get("species", self.settings.species))
        self.records.append(TableRecord(entry.sample, file, species))

    def _counted(self, streams: Iterable[Iterable[Cleaned]]) -> Batches:
        with closing(chain_ahead(streams, READER_BYTES)) as blocks:
            for block in blocks:
                for table, tally in block.tallies.items():
                    self.records[table].add(block.format, *tally)
                yield block.batch


class SheetSource(Source):
    """The tables that a sheet lists."""

    def __init__(
        self, settings: Settings, inputs: list[Path], listings: list[sheet.Listing]
    ) -> None:
        super().__init__(settings, inputs + [listing.path for listing in listings])
        self.listings = listings

    def survey(self, scratch: Path) -> list[Entry]:
        for listing in sorted(self.listings, key=lambda each: (each.entry.sample, str(each.path))):
            self._add_record(listing.entry, str(listing.path))
        return [listing.entry for listing in self.listings]

    def batches(self) -> Batches:
        sizes = [Path(record.file).stat().st_size for record in self.records]
        # Small files go to a thread together.
        lots = np.cumsum(sizes) // JOINED_BYTES
        groups = groupby(range(len(sizes)), lambda n: (lots[n], self.records[n].species))
        with stage("Importing", sum(sizes)) as advance:
            yield from self._counted(
                self._cleaned(list(tables), species, advance) for (_, species), tables in groups
            )

    def _cleaned(self, tables: list[int], species: str, advance: Advance) -> Iterator[Cleaned]:
        blocks = (
            cells.of_table(table)
            for table in tables
            for cells in self.settings.read(Path(self.records[table].file), None, advance)
        )
        return (clean(cells, species) for cells in joined(blocks))


class TableSource(Source):
    """One table or frame whose columns tell its samples apart."""

    def __init__(
        self,
        settings: Settings,
        inputs: list[Path],
        read: Callable[[Advance], Iterator[Cells]],
        size: int,
    ) -> None:
        super().__init__(settings, inputs)
        self.read, self.size = read, size
        self.entries: dict[tuple[str, ...], Entry] = {}
        self.tables: dict[str, int] = {}

    def survey(self, scratch: Path) -> list[Entry]:
        with stage("Reading", self.size) as advance:
            streams = (self._cleaned(self._numbered(cells)) for cells in self.read(advance))
            with closing(self._counted(streams)) as batches:
                self.spool = spool.Spool(batches, scratch)
        return list(self.entries.values())

    def batches(self) -> Batches:
        with stage("Writing", sum(record.rows_kept for record in self.records)) as advance:
            for batch in self.spool.batches([self.tables[name] for name in sorted(self.tables)]):
                yield batch
                advance(batch.num_rows)

    def _numbered(self, cells: Cells) -> Cells:
        """Give each row the number of its sample, as though that were a table of its own."""
        slots = cells.layout.sheet_slots.values()
        coded = [codes(cells.text(cells.spans[:, slot]).dictionary_encode()) for slot in slots]
        kinds = first_rows = np.zeros(len(cells), np.int64)
        for indices, texts in coded:
            _, first_rows, kinds = np.unique(
                kinds * len(texts) + indices, return_index=True, return_inverse=True
            )
        tables = np.empty(len(first_rows), np.int32)
        for kind, row in sorted(enumerate(first_rows.tolist()), key=lambda pair: pair[1]):
            values = tuple(texts[indices[row]] for indices, texts in coded)
            if values not in self.entries:
                self._add_entry(values, cells, row)
            tables[kind] = self.tables[self.entries[values].sample]
        files = dict.fromkeys(tables.tolist(), cells.files[0])
        return replace(cells, tables=tables[kinds], files=files, isotypes={})

    def _add_entry(self, values: tuple[str, ...], cells: Cells, row: int) -> None:
        named = dict(zip(cells.layout.sheet_slots, map(tidy, values), strict=True))
        file = cells.files[0]
        if "subject" not in named and not self.entries:
            log.warning(
                "%s has no subject_id, so each sample counts as its own subject. If some share a "
                "subject, name that column with --subject-column.",
                file,
            )
        if "subject" not in named and not named["sample"]:
            raise cells.error(row, "the sample is blank. Fill it in on every row.")
        entry = Entry.from_cells(
            {"subject": named.get("sample", "")} | named, file, cells.lines[row]
        )
        self.entries[values] = entry
        refuse_too_many(len(self.entries), file)
        if entry.sample not in self.tables:
            self.tables[entry.sample] = len(self.records)
            self._add_record(entry, file)

    def _cleaned(self, cells: Cells) -> Iterator[Cleaned]:
        for species in {self.records[table].species for table in cells.files}:
            tables = [table for table in cells.files if self.records[table].species == species]
            yield clean(cells.take(np.isin(cells.tables, tables)), species)


def open_source(given: Any, settings: Settings, columns: SampleColumns) -> Source:
    """Tell from its header whether a path or a frame is a sheet or a table of many samples."""
    if not isinstance(given, str | os.PathLike):
        inputs, frame = [], frames.as_frame(given)
        if is_repertoire_header(frames.headings_of(frame)):
            return TableSource(settings, [], partial(frames.read_frame, frame, columns), len(frame))
        listings = sheet.sheet_from_frame(frame, frames.FRAME, Path())
    elif not (path := Path(given)).is_file():
        raise InputError(f"{path} is not a file. Give a sample sheet that lists the tables.")
    elif _is_repertoire(path):
        read = partial(settings.read, path, columns)
        return TableSource(settings, [path], read, path.stat().st_size)
    else:
        inputs, listings = [path], sheet.read_sheet(path)
    if columns != SampleColumns():
        raise InputError(
            "--sample-column, --subject-column and --label-column are for a repertoire table of "
            "many samples. In a sample sheet, name the columns sample, subject and label."
        )
    return SheetSource(settings, inputs, listings)


def _is_repertoire(path: Path) -> bool:
    if frames.is_parquet(path):
        with frames.open_parquet(path) as file:
            return is_repertoire_header(file.schema_arrow.names)
    return not is_workbook(path) and delimited.is_repertoire(path)
