"""Arrow columns as NumPy arrays and back, without copying."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from gpurep.io.schema import TEXT

Column: TypeAlias = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    """Return a column as one array; it is copied only if it has several chunks."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def ragged(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """View a text column as bytes and offsets.

    Returns
    -------
    uint8 ``data`` and int64 ``offsets``, which start at 0: row ``i`` is
    ``data[offsets[i]:offsets[i + 1]]``. Do not write to them.
    """
    array = whole(column).cast(TEXT)
    if len(array) == 0:
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offset_bytes, data_bytes = array.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(array) + 1, 8 * array.offset)
    data = np.frombuffer(data_bytes or b"", np.uint8)[offsets[0] : offsets[-1]]
    return data, offsets - offsets[0] if offsets[0] else offsets


def codes(column: Column) -> tuple[np.ndarray, list[str]]:
    """View a dictionary column as int32 codes, and the names that they stand for."""
    array = whole(column)
    return array.indices.to_numpy(), array.dictionary.to_pylist()


def text_column(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """The inverse of `ragged`."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, buffers)


def name_column(indices: np.ndarray, names: Sequence[str]) -> pa.Array:
    """The inverse of `codes`."""
    return pa.DictionaryArray.from_arrays(
        indices.astype(np.int32, copy=False), pa.array(names, pa.string()), safe=False
    )


def run_edges(numbers: np.ndarray) -> np.ndarray:
    """Return where each run of equal numbers (none negative) starts, and the last one's end."""
    return np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))


def index_type(count: int) -> type:
    """The narrower of int32 and int64 that can number so many things."""
    return np.int32 if count < 2**31 else np.int64
