"""Read a sample sheet: TSV, CSV, Excel, Parquet or a frame."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io import text
from gpurep.io.names import column_key, listed, tidy, wording
from gpurep.io.repertoires import frames
from gpurep.io.repertoires.layout import is_repertoire_header, nearly_a_table
from gpurep.io.repertoires.samples import Entry, refuse_too_many
from gpurep.io.rows import Rows, frame_rows, is_filler, is_workbook, text_rows, workbook_rows

# Each column's usual name comes first, and wins if a sheet has several.
_SPELLINGS = {
    "subject": ("subject", "subjectid"),
    "sample": ("sample", "sampleid", "samplename"),
    "label": ("label", "labels"),
    "file": ("file", "filename", "filepath", "path"),
    "species": ("species",),
}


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
    readings = workbook_rows(path) if is_workbook(path) else text_rows(path, _is_header)
    return _listings(readings, str(path), path.parent, is_workbook(path))


def sheet_from_frame(frame: pd.DataFrame | pa.Table, name: str, folder: Path) -> list[Listing]:
    """Read a sheet that is a frame."""
    frame = frame.to_pandas() if isinstance(frame, pa.Table) else frame
    return _listings([frame_rows(frame, 0)], name, folder, False)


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


def _listings(readings: list[Rows], name: str, folder: Path, only_one: bool) -> list[Listing]:
    header_row, headings, rows = _find_header(readings, name, only_one)
    columns = _column_names(headings, f"{name}, row {header_row}")
    described = []
    for row, raw in rows:
        cells = [tidy(cell) for cell in raw]
        if is_filler(cells) or raw == headings:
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
