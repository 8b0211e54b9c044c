"""Write result tables as TSV."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from gpurep.io.arrays import ragged
from gpurep.io.lines import joined_lines
from gpurep.io.parallel import chain_ahead
from gpurep.io.schema import TEXT

ROWS_AT_ONCE = 32_768
_RISKY_FIRST_BYTE = np.isin(np.arange(256), list(b"=+-@'"))
_EMPTY = pa.scalar("", TEXT)


def write_table(
    table: pa.Table | pa.RecordBatch | pd.DataFrame | Iterable[Any], path: str | PathLike[str]
) -> None:
    """Write a TSV file with a header, gzipped if its name ends in ``.gz``.

    Text that a spreadsheet would run as a formula gets a leading ``'``, which `import_`
    takes off again. Missing values and NaN are empty cells.

    Parameters
    ----------
    table
        An Arrow table or batch, a pandas frame (its index is left out), or an iterable of
        these. The first gives the header, so yield an empty one if there are no rows.
    """
    single = isinstance(table, pa.Table | pa.RecordBatch | pd.DataFrame)
    parts = map(_as_arrow, [table] if single else table)
    path = Path(path)
    with igzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
        first = next(parts, None)
        if first is None:
            return
        header = _safe_text(pa.array(first.schema.names, TEXT)).to_pylist()
        file.write(("\t".join(header) + "\n").encode())
        pieces = (
            _lines(part.slice(start, ROWS_AT_ONCE))
            for part in chain([first], parts)
            for start in range(0, part.num_rows, ROWS_AT_ONCE)
        )
        with closing(chain_ahead(pieces)) as blocks:
            file.writelines(block.data for block in blocks)


def _as_arrow(part: Any) -> pa.Table:
    if isinstance(part, pd.DataFrame):
        columns = [pa.array(column, from_pandas=True) for _, column in part.items()]
        return pa.table(columns, names=[str(name) for name in part.columns])
    return pa.table(part)


def _lines(table: pa.Table) -> Iterator[np.ndarray]:
    for batch in table.to_batches():
        yield joined_lines([_cells(column) for column in batch.columns])


def _cells(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        if len(column.dictionary) > len(column) or column.null_count:
            return _cells(column.dictionary_decode())
        return pa.DictionaryArray.from_arrays(column.indices, _cells(column.dictionary), safe=False)
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column)
    text = column.cast(TEXT).fill_null(_EMPTY)
    return text if pa.types.is_primitive(kind) else _safe_text(text)


def _safe_text(text: pa.Array) -> pa.Array:
    data, offsets = ragged(text)
    if not len(data):
        return text
    if _RISKY_FIRST_BYTE[data.take(offsets[:-1], mode="clip")].any() or data.min() <= ord('"'):
        text = pc.replace_substring_regex(text, r"[\t\r\n]", " ")
        text = pc.replace_substring_regex(text, r"^([' ]*[=+\-@])", r"'\1")
        text = pc.replace_substring(text, '"', '""')
        text = pc.replace_substring_regex(text, r'^(.*".*)$', r'"\1"')
    return text
