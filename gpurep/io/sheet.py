"""Read a sample sheet: TSV, CSV, Excel, Parquet or a frame."""

import csv
import datetime
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io import frames, text
from gpurep.io.layout import is_repertoire_header, nearly_a_table
from gpurep.io.names import column_key, listed, tidy, wording
from gpurep.io.samples import Entry, refuse_too_many

MAX_SHEET_BYTES = 100_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Each column's usual name comes first, and wins if a sheet has several.
_SPELLINGS = {
    "subject": ("subject", "subjectid"),
    "sample": ("sample", "sampleid", "samplename"),
    "label": ("label", "labels"),
    "file": ("file", "filename", "filepath", "path"),
    "species": ("species",),
}

Rows = Iterable[tuple[int, list[str]]]


@dataclass
class Listing:
    """A row of the sheet: a file, and the sample that it belongs to."""

    path: Path
    entry: Entry


def read_sheet(path: Path) -> list[Listing]:
    """Read a sheet's file. Its relative paths start from its folder."""
    if frames.is_parquet(path):
        with frames.open_parquet(path) as file:
            return sheet_from_frame(file.read(), str(path), path.parent)
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    readings = _workbook_rows(path) if is_workbook else _text_rows(path)
    return _listings(readings, str(path), path.parent, is_workbook)


def sheet_from_frame(frame: pd.DataFrame | pa.Table, name: str, folder: Path) -> list[Listing]:
    """Read a sheet that is a frame."""
    frame = frame.to_pandas() if isinstance(frame, pa.Table) else frame
    rows = chain([frame.columns], frame.itertuples(index=False))
    return _listings([enumerate(list(map(_as_text, row)) for row in rows)], name, folder, False)


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell is not pd.NaT:
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return "" if pd.isna(cell) is True else str(cell)


def _workbook_rows(path: Path) -> list[Rows]:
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


def _text_rows(path: Path) -> list[Rows]:
    """Return the rows as each separator would split them."""
    try:
        with text.open_bytes(path) as file:
            data = file.read(MAX_SHEET_BYTES + 1)
    except text.GZIP_ERRORS as error:
        raise InputError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from error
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
    return [_split(content, separator, str(path)) for separator in text.SEPARATORS]


def _split(content: str, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Split single lines down to the header, so that a stray quote in a title does no harm."""
    lines = io.StringIO(content, newline=None)
    number = 0
    for number, line in enumerate(lines, 1):
        cells = text.split_line(line.rstrip("\n"), separator)
        yield number, cells
        if separator != "\t" and _is_header(cells):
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


def _known_columns(headings: Iterable[str]) -> dict[str, str]:
    """Return the key under which a header has each of the columns that gpurep reads."""
    keys = set(map(column_key, headings))
    found = {name: [key for key in ways if key in keys] for name, ways in _SPELLINGS.items()}
    return {name: ways[0] for name, ways in found.items() if ways}


def _is_header(cells: list[str]) -> bool:
    return {"subject", "file"} <= _known_columns(cells).keys()


def _find_header(readings: list[Rows], name: str, only_one: bool) -> tuple[int, list[str], Rows]:
    found = []
    nearest: list[str] = []
    for rows in map(iter, readings):
        for number, cells in islice(rows, text.MOST_LINES_ABOVE_HEADER + 1):
            if _is_header(cells):
                found.append((number, cells, rows))
                break
            filled = list(filter(None, cells))
            nearest = max(nearest, filled, key=lambda row: (len(_known_columns(row)), len(row)))
    if not found:
        raise _not_a_sheet(name, nearest)
    if only_one and len(found) > 1:
        raise InputError(f"{name} has {len(found)} worksheets that list samples. Keep only one.")
    return found[0]


def _not_a_sheet(name: str, headings: list[str]) -> InputError:
    if not headings:
        return InputError(f"{name} is empty. Give it a header with subject, label and file.")
    if is_repertoire_header(headings):
        return InputError(f"{name} is a workbook of reads. Save it as tab-separated text.")
    missing = [column for column in ("subject", "file") if column not in _known_columns(headings)]
    return nearly_a_table(name, [headings]) or InputError(
        f"{name} is neither a repertoire table nor a sample sheet: it has no "
        f"{' or '.join(missing)} column, only {listed(cell[:30] for cell in headings)!r}. Give "
        "the sheet a header with subject, label and file, separated by tabs or commas."
    )


def _column_names(headings: list[str], place: str) -> list[str]:
    usual = {key: name for name, key in _known_columns(headings).items()}
    names = [usual.get(column_key(heading), tidy(heading).lower()) for heading in headings]
    while not names[-1]:
        names.pop()
    keys = [wording(name) for name in names]
    if twice := [
        name for name, key in zip(names, keys, strict=True) if key and keys.count(key) > 1
    ]:
        raise InputError(f'{place}: two columns are named "{twice[0]}". Delete or rename one.')
    return names


def _listings(readings: list[Rows], name: str, folder: Path, is_workbook: bool) -> list[Listing]:
    header_row, headings, rows = _find_header(readings, name, is_workbook)
    columns = _column_names(headings, f"{name}, row {header_row}")
    described = []
    for row, raw in rows:
        cells = [tidy(cell) for cell in raw]
        if not any(cells) or raw == headings or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if re.match(r"#(?!\d)", cells[0]) and columns[0] in _SPELLINGS:
            raise InputError(
                f"{name}, row {row}: it starts with #, so it may be a comment or a sample. "
                "Delete the row, or the #."
            )
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise InputError(f"{name}, row {row}: {text.wrong_width(len(cells), len(columns))}")
        named = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
        del named["file"]
        described.append((raw[columns.index("file")].strip(), Entry.from_cells(named, name, row)))
        refuse_too_many(len(described), name)
    if not described:
        raise InputError(f"{name} lists no files. Add a row for each, below the header.")
    listings = [Listing(_locate(file, folder, entry), entry) for file, entry in described]
    _refuse_repeats(listings)
    return listings


def _locate(file: str, folder: Path, entry: Entry) -> Path:
    if not file:
        raise entry.error("the file is blank. Fill it in, or delete the row.")
    # A sheet made on Windows has backslashes; one made on a Mac may spell accents in two parts.
    spellings = (file, file.replace("\\", "/"), tidy(file))
    for spelling in spellings:
        if os.path.isfile(path := folder / os.path.expanduser(spelling)):  # noqa: PTH111, PTH113
            return path
    raise entry.error(
        f"there is no file {folder / file}. Correct the path, which starts from the sheet's folder."
    )


def _refuse_repeats(listings: list[Listing]) -> None:
    first: dict[tuple[int, int], Listing] = {}
    for listing in listings:
        status = listing.path.stat()
        other = first.setdefault((status.st_dev, status.st_ino), listing)
        if other is not listing:
            raise listing.entry.error(
                f"{listing.path} is the same file as {other.path} in row {other.entry.row}, so its "
                "reads could be in both training and test. Correct or delete one of the rows."
            )
