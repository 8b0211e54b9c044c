"""The numbered rows of a small table, as text: from a text file, a workbook or a frame."""

import csv
import datetime
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.errors import InputError
from gpurep.io import text

MAX_SHEET_BYTES = 100_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Rows = Iterable[tuple[int, list[str]]]
IsHeader = Callable[[list[str]], bool]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def frame_rows(frame: pd.DataFrame, header_row: int) -> Rows:
    rows = chain([frame.columns], frame.itertuples(index=False))
    return enumerate((list(map(_as_text, row)) for row in rows), header_row)


def is_filler(cells: list[str]) -> bool:
    """Whether a row is empty, or only a comment."""
    return not any(cells) or (cells[0].startswith("#") and not any(cells[1:]))


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell is not pd.NaT:
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return "" if pd.isna(cell) is True else str(cell)


def workbook_rows(path: Path) -> list[Rows]:
    """Return the rows of each visible worksheet."""
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            merges = path.suffix.lower() != ".ods"  # calamine cannot tell them there
            grids = [_grid(book.get_sheet_by_name(n, load_merged_cells=merges)) for n in names]
    except calamine.CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, as .xlsx or .csv."
        ) from error
    return [enumerate((list(map(_as_text, row)) for row in grid), 1) for grid in grids]


def _grid(worksheet: Any) -> list[list[object]]:
    """Return a worksheet's cells. One that is merged down a column holds for each of its rows."""
    grid = worksheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def text_rows(path: Path, is_header: IsHeader) -> list[Rows]:
    """Return the rows as each separator would split them."""
    data = text.read_bytes(path, MAX_SHEET_BYTES + 1)
    if len(data) > MAX_SHEET_BYTES:
        raise InputError(
            f"{path} is no repertoire table of a known format, and at over {MAX_SHEET_BYTES:,} "
            "bytes it is too large for a sample sheet. Check its header."
        )
    try:
        content = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, row {row}: the text is not UTF-8. Save the sheet as "CSV UTF-8" or as .xlsx.'
        ) from error
    return [_split(content, separator, str(path), is_header) for separator in text.SEPARATORS]


def _split(
    content: str, separator: str, name: str, is_header: IsHeader
) -> Iterator[tuple[int, list[str]]]:
    """Split single lines down to the header, so that a stray quote in a title does no harm."""
    lines = io.StringIO(content, newline=None)
    number = 0
    for number, line in enumerate(lines, 1):
        cells = text.split_line(line.rstrip("\n"), separator)
        yield number, cells
        if separator != "\t" and is_header(cells):
            break
    # Strict, or a quote that is never closed would swallow the rows below it.
    unpadded = (re.sub(rf'" +(?=[{separator}]|$)', '"', line) for line in lines)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    row = number + 1
    try:
        for cells in reader:
            yield row, cells
            row = number + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {row}: a quote is out of place ({error}). Close or delete it."
        ) from error
