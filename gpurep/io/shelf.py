"""Result tables in pieces, which wait in a temporary file once memory runs short."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import pyarrow as pa

from gpurep.backend import spare_memory

HELD_SHARE = 0.2  # of the spare memory; the rest is for the work that makes the tables
ROWS_A_PIECE = 1 << 18

Fetch = Callable[[], pa.Table]


class Shelf:
    """Keeps tables for later. Its file is in `folder` or else TMPDIR, and has no name."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.room = folder, HELD_SHARE * spare_memory()

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self.folder)

    def put(self, table: pa.Table, edges: Iterable[int] | None = None) -> list["Pieces"]:
        """Keep a table, as the slices between `edges` or as one. The caller may then free it."""
        bounds = pairwise([0, len(table)] if edges is None else edges)
        slices = [table.slice(start, stop - start) for start, stop in bounds]
        self.room -= table.nbytes
        return list(map(Pieces.of if self.room >= 0 else self._in_file, slices))

    def _in_file(self, table: pa.Table) -> "Pieces":
        starts = range(0, max(1, len(table)), ROWS_A_PIECE)
        stored = [self._store(table.slice(start, ROWS_A_PIECE)) for start in starts]
        return Pieces(len(table), lambda: (fetch() for fetch in stored))

    def _store(self, table: pa.Table) -> Fetch:
        file = self._file
        start = file.tell()
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        file.flush()
        size = file.tell() - start
        return lambda: pa.ipc.open_stream(os.pread(file.fileno(), size, start)).read_all()


@dataclass(frozen=True)
class Pieces:
    """A table that is made a piece at a time, as often as it is iterated. It has one at least."""

    rows: int
    make: Callable[[], Iterator[pa.Table]]

    @classmethod
    def of(cls, table: pa.Table) -> "Pieces":
        return cls(len(table), lambda: iter([table]))

    @classmethod
    def joined(cls, tables: Sequence["Pieces"]) -> "Pieces":
        return cls(sum(each.rows for each in tables), lambda: chain.from_iterable(tables))

    def changed(self, change: Callable[[pa.Table], pa.Table]) -> "Pieces":
        """The same rows, with `change` applied to each piece when it is made."""
        return Pieces(self.rows, lambda: map(change, self))

    def __iter__(self) -> Iterator[pa.Table]:
        return self.make()

    def __reduce__(self) -> tuple:
        return Pieces.of, (self.whole(),)

    def whole(self) -> pa.Table:
        return pa.concat_tables(self).combine_chunks()
