"""Read tab- and comma-separated repertoire tables, a block at a time."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

import numpy as np

from gpurep.errors import InputError
from gpurep.io import text
from gpurep.io.repertoires import cells, scan
from gpurep.io.repertoires.cells import Cells
from gpurep.io.repertoires.genes import isotype_name
from gpurep.io.repertoires.layout import Layout, SampleColumns, find_layout, not_a_table
from gpurep.io.schema import MAX_LINE_BYTES
from gpurep.progress import Advance

# A block of a wide table holds few rows. Reading several at once spares copying them to join them.
WIDE_COLUMNS, WIDE_BLOCKS = 60, 3
_OAS_ISOTYPE = re.compile(rb'"Isotype"+: *"+(\w+)')


@dataclass(frozen=True)
class Header:
    """A table's header line, and what follows from it."""

    layout: Layout
    separator: str
    line: np.ndarray
    slot_of: np.ndarray  # for each column: its slot, or -1


@dataclass
class Block:
    """Whole rows of a table, each known to have the right number of cells."""

    header: Header
    data: np.ndarray
    spans: np.ndarray
    rows: np.ndarray  # line number, start, end
    file: str


def parse_on_cpu(block: Block) -> Cells:
    """Return a block's cells."""
    header, data = block.header, block.data
    slots = header.slot_of[list(header.layout.positions)]
    spans = block.spans.take(slots, axis=1)
    # Quotes come off in place, so a column that is read twice needs bytes of its own.
    for slot in np.flatnonzero(slots != np.arange(len(slots))):
        copy, offsets = cells.copied(data, spans[:, slot])
        spans[:, slot] = len(data) + np.stack([offsets[:-1], offsets[1:]], axis=1)
        data = np.concatenate([data, copy])
    return Cells.from_spans(header.layout, data, spans, block.rows[:, 0].copy(), block.file)


def read_delimited(
    path: Path,
    sample_columns: SampleColumns | None,
    advance: Advance,
    parse: Callable[[Block], Cells],
) -> Iterator[Cells]:
    """Yield a table's cells, in one block at least, and `advance` by the file's bytes."""
    name, line, reported = str(path), 1, 0
    with text.open_bytes(path) as file:
        data, more = _read_more(file, np.empty(0, np.uint8), name, line)
        header, line, start = _find_header(data, name, sample_columns)
        metadata = _OAS_ISOTYPE.search(data[:start].tobytes()) if line > 2 else None
        isotype = isotype_name(metadata[1].decode()) if metadata else ""
        data = data[start:]
        most_cells = _most_cells(data, header)
        blocks = WIDE_BLOCKS if len(header.slot_of) >= WIDE_COLUMNS else 1
        while True:
            block, used, line = _split(data, more, header, most_cells, name, line)
            parsed = parse(block)
            parsed.isotypes = {0: isotype}
            yield parsed
            position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            advance(position - reported)
            reported = position
            if not more:
                return
            data, more = _read_more(file, data[used:], name, line, blocks)


def is_repertoire(path: Path) -> bool:
    """Say whether a text file has the header of a repertoire table."""
    with text.open_bytes(path) as file:
        data, _ = _read_more(file, np.empty(0, np.uint8), str(path), 1)
    return _search(data, str(path), None) is not None


def _read_more(
    file: BufferedIOBase, rest: np.ndarray, name: str, line: int, blocks: int = 1
) -> tuple[np.ndarray, bool]:
    """Return `rest` and the next bytes, and whether more follow. The last line gets its end."""
    data = np.empty(len(rest) + blocks * cells.BLOCK_BYTES, np.uint8)
    data[: len(rest)] = rest
    size = len(rest)
    try:
        while size < len(data) and (read := file.readinto1(data[size:].data)):
            size += read
    except text.GZIP_ERRORS as error:
        row = line + np.count_nonzero(data[:size] == scan.NEWLINE)
        raise InputError(
            f"{name}, row {row} or later: the gzip file is truncated or damaged ({error}). "
            "Copy or download it again."
        ) from error
    if size == len(data):
        return data, True
    data[size] = scan.NEWLINE
    return data[: size + 1], False


def _find_header(
    data: np.ndarray, name: str, sample_columns: SampleColumns | None
) -> tuple[Header, int, int]:
    if found := _search(data, name, sample_columns):
        return found
    lines = [line.decode(errors="replace") for _, line, _ in text.first_lines(_head(data))]
    if not lines:
        raise _long_line(name, 1)
    if not "".join(lines).strip():
        raise InputError(f"{name} is empty, without even a header. Copy or make it again.")
    rows = [text.split_line(line, max(text.SEPARATORS, key=line.count)) for line in lines if line]
    raise not_a_table(name, rows[:10])


def _head(data: np.ndarray) -> memoryview:
    return data[:MAX_LINE_BYTES].data


def _search(
    data: np.ndarray, name: str, sample_columns: SampleColumns | None
) -> tuple[Header, int, int] | None:
    """Return the header, the number of the line below it and where that starts."""
    text.refuse_other_kinds(data[:256].tobytes(), name)
    for number, line, end in text.first_lines(_head(data)):
        try:
            if header := _as_header(line, sample_columns):
                return header, number + 1, end
        except InputError as error:
            raise InputError(f"{name}, row {number}: {error}") from None
    return None


@lru_cache(maxsize=64)
def _as_header(line: bytes, sample_columns: SampleColumns | None) -> Header | None:
    decoded = line.decode(errors="replace")
    for separator in filter(decoded.__contains__, text.SEPARATORS):
        headings = text.split_line(decoded, separator)
        while headings and not headings[-1].strip():
            headings.pop()
        if layout := find_layout(tuple(headings), sample_columns):
            slot_of = np.full(len(headings), -1, np.int64)
            slot_of[list(layout.positions)] = range(len(layout.positions))
            return Header(layout, separator, np.frombuffer(line, np.uint8), slot_of)
    return None


def _most_cells(data: np.ndarray, header: Header) -> int:
    """Allow empty last cells only if they are the table's habit; in one row they mean a shift."""
    separator = header.separator.encode()
    lines = [line for _, line, _ in islice(text.first_lines(_head(data)), 3) if line]
    habit = min(line.count(separator) for line in lines) if len(lines) > 1 else 0
    return 1 + max(habit, header.line.tobytes().count(separator))


def _split(
    data: np.ndarray, more: bool, header: Header, most_cells: int, name: str, line: int
) -> tuple[Block, int, int]:
    """Return the whole rows in `data`, the bytes that they take and the next line's number."""
    if more and len(data) and data[-1] == scan.RETURN:
        data = data[:-1]  # it may be half of a line end
    width = len(header.slot_of)
    spans = np.empty((len(data) // width + 1, len(header.layout.positions), 2), np.int64)
    rows = np.empty((len(spans), 3), np.int64)
    found, used, line, wrong_cells = scan.split_rows(
        data, ord(header.separator), header.slot_of, most_cells, header.line, line, spans, rows
    )
    rows = rows[:found]
    too_long = rows[rows[:, 2] - rows[:, 1] > MAX_LINE_BYTES, 0]
    if len(too_long):
        raise _long_line(name, too_long[0])
    if wrong_cells:
        raise InputError(f"{name}, row {line}: {text.wrong_width(wrong_cells, width)}")
    if len(data) - used > (MAX_LINE_BYTES if more else 0):
        if scan.NEWLINE in data[used:]:
            raise InputError(f"{name}, row {line}: a quote is never closed. Close or delete it.")
        raise _long_line(name, line)
    return Block(header, data[:used], spans[:found], rows, name), used, line


def _long_line(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, row {line}: the line is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
        "Check that the file is a table with one read on each line."
    )
