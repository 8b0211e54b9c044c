"""Read a user's table of people: text with any usual separator, a workbook or a frame."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.io import text
from gpurep.io.names import column_key, folded, tidy
from gpurep.io.output import AnyPath
from gpurep.io.rows import (
    IsHeader,
    Rows,
    frame_rows,
    is_filler,
    is_workbook,
    text_rows,
    workbook_rows,
)

TableSource: TypeAlias = AnyPath | pd.DataFrame
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "unknown", "-", "?")


def name_of(source: TableSource) -> str:
    return "the table" if isinstance(source, pd.DataFrame) else str(source)


def read_table(
    source: TableSource, is_header: Callable[[set[str]], bool], wanted: str
) -> pd.DataFrame:
    """The cells as text, indexed by row number. Whatever stands for no value is "".

    Parameters
    ----------
    is_header
        Says whether a row, given as its `column_key`s, is the header.
    wanted
        Describes that header, for the message if there is none.
    """

    def heads(cells: list[str]) -> bool:
        return is_header(set(map(column_key, cells)))

    name = name_of(source)
    for rows in map(iter, _readings(source, heads)):
        for number, cells in islice(rows, text.MOST_LINES_ABOVE_HEADER + 1):
            if heads(cells):
                return _frame(rows, cells, name, number)
    raise InputError(f"{name} has no header with {wanted}. Add one, or correct its names.")


def numbers(cells: pd.Series) -> pd.Series:
    """Cells as floats, with a decimal point or comma; NaN where there is no finite number."""
    values = pd.to_numeric(cells.str.replace(",", ".").str.replace("\u2212", "-"), errors="coerce")
    return values.astype(float).where(np.isfinite(values))


def refuse_repeats(keys: pd.Series, name: str) -> None:
    """Raise if two rows, numbered by the index, have one key."""
    if (again := keys[keys.duplicated()]).size:
        first = keys.index[keys == again.iloc[0]][0]
        raise InputError(
            f'{name}, row {again.index[0]}: "{again.iloc[0]}" is also in row {first}. '
            "Delete or rename one of them."
        )


def _readings(source: TableSource, is_header: IsHeader) -> Iterable[Rows]:
    if isinstance(source, pd.DataFrame):
        yield frame_rows(source, 1)
        if source.index.name and source.index.name not in source:
            yield frame_rows(source.reset_index(), 1)
    elif not (path := Path(source)).is_file():
        raise InputError(f"{path}: there is no such file. Correct the path.")
    elif is_workbook(path):
        yield from workbook_rows(path)
    else:
        yield from text_rows(path, is_header)
        yield ((row, " ".join(cells).split()) for row, cells in text_rows(path, is_header)[0])


def _frame(rows: Rows, header: list[str], name: str, header_row: int) -> pd.DataFrame:
    headings = [tidy(cell).lstrip("#") for cell in header]
    while not headings[-1]:
        headings.pop()
    keys = [column_key(heading) for heading in headings if heading]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f'{name}, row {header_row}: two columns are "{twice[0]}". Rename one.')
    kept = {}
    for row, raw in rows:
        cells = [tidy(cell) for cell in raw]
        if is_filler(cells) or raw == header:
            continue
        if len(cells) < len(headings) or any(cells[len(headings) :]):
            raise InputError(f"{name}, row {row}: {text.wrong_width(len(cells), len(headings))}")
        kept[row] = ["" if folded(cell) in BLANKS else cell for cell in cells[: len(headings)]]
    if not kept:
        raise InputError(f"{name} has no rows below its header. Add one for each person.")
    table = pd.DataFrame(list(kept.values()), list(kept), headings, dtype=object)
    return table.loc[:, table.columns != ""]
