"""A block of a table's rows: what every reader yields and the cleaning takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.arrays import Column, ragged, text_column
from gpurep.io.repertoires import scan
from gpurep.io.repertoires.layout import Layout
from gpurep.io.schema import TEXT

BLOCK_BYTES = 4 << 20
# Cleaning a block costs about 2 ms whatever its size, so blocks are joined up to any of these.
JOINED_BYTES, _JOINED_ROWS, _JOINED_BLOCKS = 10 << 20, 32_768, 64


def copied(data: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the text of (start, end) pairs as bytes and offsets."""
    offsets = np.zeros(len(spans) + 1, np.int64)
    np.cumsum(spans[:, 1] - spans[:, 0], out=offsets[1:])
    out = np.empty(offsets[-1], np.uint8)
    scan.gather(data, spans[:, 0].copy(), offsets, out)
    return out, offsets


@dataclass
class Cells:
    """The cells that a layout wants, as spans of one array of bytes."""

    layout: Layout
    data: np.ndarray
    spans: np.ndarray  # row, slot, (start, end)
    lines: np.ndarray  # each row's number in its file
    tables: np.ndarray  # each row's table, a key of `files`
    files: dict[int, str]
    isotypes: dict[int, str] = field(default_factory=dict)  # stated for a whole table

    @classmethod
    def from_spans(
        cls, layout: Layout, data: np.ndarray, spans: np.ndarray, lines: np.ndarray, file: str
    ) -> Self:
        # A sample may really be called NA.
        scan.tidy_cells(data, spans, len(layout.positions) - len(layout.sheet_slots))
        return cls(layout, data, spans, lines, np.zeros(len(lines), np.int32), {0: file})

    @classmethod
    def from_arrow(
        cls, layout: Layout, columns: Sequence[Column], lines: np.ndarray, file: str
    ) -> Self:
        """Take one column of any plain type for each slot."""
        spans = np.empty((len(lines), len(columns), 2), np.int64)
        pieces, size = [], 0
        for slot, column in enumerate(columns):
            try:
                data, offsets = ragged(column.cast(TEXT).fill_null(""))
            except pa.ArrowException as error:
                raise InputError(
                    f"{file}: the column {layout.heading(slot)} holds {column.type}. "
                    "Convert it to text or numbers."
                ) from error
            spans[:, slot, 0], spans[:, slot, 1] = offsets[:-1] + size, offsets[1:] + size
            pieces.append(data)
            size += len(data)
        return cls.from_spans(layout, np.concatenate(pieces), spans, lines, file)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, spans=self.spans[rows], lines=self.lines[rows], tables=self.tables[rows]
        )

    def of_table(self, table: int) -> Self:
        """Number a reader's block, which comes as table 0."""
        files, isotypes = {table: self.files[0]}, {table: self.isotypes.get(0, "")}
        return replace(self, tables=self.tables + table, files=files, isotypes=isotypes)

    def first_filled(self, name: str) -> np.ndarray:
        """Return each row's span of the first candidate that is not blank."""
        chosen = np.zeros((len(self), 2), np.int64)
        for slot, *_ in reversed(self.layout.candidates[name]):
            spans = self.spans[:, slot]
            np.copyto(chosen, spans, where=spans[:, 1:] > spans[:, :1])
        return chosen

    def text(self, spans: np.ndarray) -> pa.Array:
        return self.checked(text_column(*copied(self.data, spans)))

    def checked(self, column: pa.Array) -> pa.Array:
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            cells = column.view(pa.large_binary()).to_pylist()
            row = [cell.decode(errors="ignore").encode() == cell for cell in cells].index(False)
            raise self.error(row, "the text is not UTF-8. Save the table as UTF-8.") from None
        return column

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.files[self.tables[row]]}, row {self.lines[row]}: {problem}")


def joined(blocks: Iterable[Cells]) -> Iterator[Cells]:
    """Join small blocks of one layout, so that small files cost no more a row than large ones."""
    lot: list[Cells] = []
    for block in blocks:
        if lot and (block.layout != lot[0].layout or len(block.data) >= JOINED_BYTES):
            yield _concatenate(lot)
            lot = []
        lot.append(block)
        size, rows = sum(len(each.data) for each in lot), sum(map(len, lot))
        if size >= JOINED_BYTES or rows >= _JOINED_ROWS or len(lot) == _JOINED_BLOCKS:
            yield _concatenate(lot)
            lot = []
    if lot:
        yield _concatenate(lot)


def _concatenate(blocks: list[Cells]) -> Cells:
    if len(blocks) == 1:
        return blocks[0]
    shifts = np.cumsum([0] + [len(block.data) for block in blocks[:-1]])
    return Cells(
        blocks[0].layout,
        np.concatenate([block.data for block in blocks]),
        np.concatenate([block.spans + shift for block, shift in zip(blocks, shifts, strict=True)]),
        np.concatenate([block.lines for block in blocks]),
        np.concatenate([block.tables for block in blocks]),
        {table: file for block in blocks for table, file in block.files.items()},
        {table: name for block in blocks for table, name in block.isotypes.items()},
    )
