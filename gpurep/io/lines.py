"""Join columns of text into tab-separated lines, in under half the time that Arrow takes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpurep.io.arrays import ragged
from gpurep.io.repertoires.intrinsics import copy_bytes, kernel

TAB, NEWLINE = b"\t\n"


def joined_lines(columns: Sequence[pa.Array]) -> np.ndarray:
    """Return the lines' bytes. A column is text, or a dictionary of text, without nulls."""
    cells = [_spans(column) for column in columns]
    sizes = np.full(len(columns[0]), len(columns))
    for _, _, lengths in cells:
        sizes += lengths
    out, places = np.empty(sizes.sum(), np.uint8), sizes.cumsum() - sizes
    for column in cells:
        _append(*column, places, out)
    out[places - 1] = NEWLINE
    return out


def _spans(column: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bytes, and each cell's start and length."""
    is_coded = pa.types.is_dictionary(column.type)
    data, offsets = ragged(column.dictionary if is_coded else column)
    rows = column.indices.to_numpy().astype(np.intp) if is_coded else slice(None)
    starts = offsets[:-1][rows]
    data.flags.writeable = starts.flags.writeable = False  # or numba compiles for each mixture
    return data, starts, np.diff(offsets)[rows]


@kernel
def _append(
    data: np.ndarray, starts: np.ndarray, lengths: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    """Add a cell and a tab to each line, and move its place on."""
    for row in range(len(places)):
        at, length = places[row], lengths[row]
        if length:
            copy_bytes(out, at, data, starts[row], length)
        out[np.uint64(at + length)] = TAB
        places[row] = at + length + 1
