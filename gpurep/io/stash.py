"""Arrays that are put aside: in memory while there is room, and then in a temporary file."""

import tempfile
import weakref
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gpurep.errors import SetupError


class _Place(NamedTuple):
    start: int
    size: int
    dtype: np.dtype


Ticket = np.ndarray | _Place


class Stash:
    """Keeps flat arrays, the first `room` bytes of them in memory.

    The file is in `folder` or else TMPDIR. It has no name, so it is gone however the process ends.
    It is read and never mapped, since mapped pages would count as the process's own.
    """

    def __init__(self, room: float, folder: Path | None = None) -> None:
        self.room, self.folder, self.written = room, folder, 0

    def put(self, array: np.ndarray) -> Ticket:
        if array.nbytes <= self.room:
            self.room -= array.nbytes
            return array
        try:
            self._file.seek(self.written)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            if self.folder:
                raise
            raise SetupError(
                f"The work does not fit in memory, and {tempfile.gettempdir()} cannot take it "
                f"({error.strerror}). Set TMPDIR to a disk with room, or raise --memory."
            ) from error
        self.written += array.nbytes
        return _Place(self.written - array.nbytes, array.size, array.dtype)

    def get(self, *tickets: Ticket) -> np.ndarray:
        """Those arrays end to end. Do not write to the result."""
        if len(tickets) == 1 and isinstance(tickets[0], np.ndarray):
            return tickets[0]
        joined, done = np.empty(size_of(tickets), tickets[0].dtype), 0
        for ticket in tickets:
            part, done = joined[done : done + ticket.size], done + ticket.size
            if isinstance(ticket, _Place):
                self._file.seek(ticket.start)
                self._file.readinto(part.data)  # type: ignore[attr-defined]
            else:
                part[:] = ticket
        return joined

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="gpurep-", dir=self.folder)  # noqa: SIM115
        weakref.finalize(self, _close, file)
        return file


def size_of(tickets: Sequence[Ticket]) -> int:
    return sum(ticket.size for ticket in tickets)


def _close(file: IO[bytes]) -> None:
    file.raw.close()  # type: ignore[attr-defined]  # without flushing to a disk that may be full
