"""Result tables in pieces, which wait in a temporary file once memory runs short."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpurep.backend import spare_memory
from gpurep.io.stash import Stash, Ticket

HELD_SHARE = 0.2  # of the spare memory; the rest is for the work that makes the tables
ROWS_A_PIECE = 1 << 18


class Shelf:
    """Keeps tables for later. Those that there is no room for go to a `Stash` in `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self.room, self.stash = HELD_SHARE * spare_memory(), Stash(0, folder)

    def put(self, table: pa.Table, edges: Iterable[int] | None = None) -> list["Pieces"]:
        """Keep a table, as the slices between `edges` or as one. The caller may then free it."""
        bounds = pairwise([0, len(table)] if edges is None else edges)
        slices = [table.slice(start, stop - start) for start, stop in bounds]
        self.room -= table.nbytes
        return list(map(Pieces.of if self.room >= 0 else self._in_file, slices))

    def _in_file(self, table: pa.Table) -> "Pieces":
        starts = range(0, max(1, len(table)), ROWS_A_PIECE)
        tickets = [self.stash.put(_bytes_of(table.slice(at, ROWS_A_PIECE))) for at in starts]
        return Pieces(len(table), lambda: map(self._fetch, tickets))

    def _fetch(self, ticket: Ticket) -> pa.Table:
        return pa.ipc.open_stream(pa.py_buffer(self.stash.get(ticket))).read_all()


def _bytes_of(table: pa.Table) -> np.ndarray:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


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
