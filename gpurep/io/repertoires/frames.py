"""Read repertoires from Parquet files and from pandas, Arrow and cuDF frames."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.repertoires.cells import Cells
from gpurep.io.repertoires.layout import Layout, SampleColumns, find_layout, not_a_table
from gpurep.progress import Advance

FRAME = "the frame"
ROWS_AT_ONCE = 16_384


def is_parquet(path: Path) -> bool:
    """Say whether a file is Parquet, whatever its name."""
    with path.open("rb", buffering=0) as file:
        return file.read(4) == b"PAR1"


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    """Open a Parquet file; damage that shows within the block is an `InputError`."""
    from pyarrow import parquet

    try:
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        with parquet.ParquetFile(path, **options) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path}: the Parquet file is truncated or damaged ({error}). Copy or make it again."
        ) from error


def read_parquet(
    path: Path, sample_columns: SampleColumns | None, advance: Advance
) -> Iterator[Cells]:
    """Yield a Parquet table's cells, and `advance` by the file's bytes."""
    with open_parquet(path) as file:
        layout = _layout(file.schema_arrow.names, str(path), sample_columns)
        wanted = [layout.headings[position] for position in layout.positions]
        yield _no_rows(layout, str(path))
        batches = file.iter_batches(ROWS_AT_ONCE, columns=list(dict.fromkeys(wanted)))
        for cells in _numbered(([b[name] for name in wanted] for b in batches), layout, str(path)):
            yield cells
            advance(path.stat().st_size * len(cells) / file.metadata.num_rows)


def as_frame(source: Any) -> pd.DataFrame | pa.Table:
    """Return any kind of frame as a pandas frame or an Arrow table."""
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name and name not in source.columns]
        return source.reset_index(levels) if levels else source
    if hasattr(source, "to_arrow"):  # cuDF, Polars
        return source.to_arrow()
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    raise InputError(
        f"A {type(source).__name__} cannot be imported. Give the path of a sample sheet or a "
        "table, or a pandas, Arrow or cuDF frame."
    )


def headings_of(frame: pd.DataFrame | pa.Table) -> tuple[str, ...]:
    """Return a frame's column names."""
    return tuple(map(str, frame.columns if isinstance(frame, pd.DataFrame) else frame.schema.names))


def read_frame(
    frame: pd.DataFrame | pa.Table, sample_columns: SampleColumns, advance: Advance
) -> Iterator[Cells]:
    """Yield a frame's cells, and `advance` by its rows."""
    layout = _layout(headings_of(frame), FRAME, sample_columns)

    def columns(rows: slice) -> list[Any]:
        if isinstance(frame, pa.Table):
            return [frame.column(position)[rows] for position in layout.positions]
        parts = (frame.iloc[rows, position] for position in layout.positions)
        # Objects and categories may mix text with numbers.
        return [pa.array(p.astype("string") if p.dtype.kind == "O" else p) for p in parts]

    starts = range(0, len(frame), ROWS_AT_ONCE)
    for cells in _numbered((columns(slice(at, at + ROWS_AT_ONCE)) for at in starts), layout, FRAME):
        yield cells
        advance(len(cells))


def _layout(headings: Iterable[str], name: str, sample_columns: SampleColumns | None) -> Layout:
    headings = tuple(headings)
    try:
        layout = find_layout(headings, sample_columns)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if layout is None:
        raise not_a_table(name, [headings])
    return layout


def _no_rows(layout: Layout, name: str) -> Cells:
    columns = [pa.array([], pa.string())] * len(layout.positions)
    return Cells.from_arrow(layout, columns, np.arange(0), name)


def _numbered(blocks: Iterable[list[Any]], layout: Layout, name: str) -> Iterator[Cells]:
    row = 1
    for columns in blocks:
        yield Cells.from_arrow(layout, columns, np.arange(row, row + len(columns[0])), name)
        row += len(columns[0])
