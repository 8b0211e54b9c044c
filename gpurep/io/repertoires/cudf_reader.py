"""Parse tables with cuDF, on the GPU.

cuDF pads a short row in silence and knows no line numbers, so it is given only rows that the
CPU's scan has found to be whole.
"""

import csv
import tempfile
from io import BytesIO
from pathlib import Path
from types import ModuleType

from gpurep.errors import InputError
from gpurep.io.repertoires import scan
from gpurep.io.repertoires.cells import Cells, copied
from gpurep.io.repertoires.delimited import Block, parse_on_cpu, read_delimited

_SELF_TEST_ROWS = (
    ("junction_aa", "note", "v_call", "j_call", "duplicate_count", "sequence_id"),
    ("CARDYW", 'a stray " quote', '"IGHV3-30*03,IGHV3-30-5*01"', "IGHJ4*02", "6.0", "007"),
    ("",),
    (" cassf ", "", "TRBV9", "NA", "", '"a ""quoted"" é"'),
    ("", "", "", "TRBJ2-7", "1e3", ""),
)


def load_cudf() -> ModuleType:
    """Import cuDF, or say how to get it."""
    try:
        import cudf
    except Exception as error:  # without a driver it raises errors of its own
        raise InputError(
            f"The cudf reader cannot start ({error}). Install gpurep[rapids] on a machine with an "
            "NVIDIA GPU, or leave out --reader."
        ) from error
    return cudf


def parse_on_gpu(block: Block) -> Cells:
    """Return the same cells as `parse_on_cpu`."""
    if not len(block.rows):
        return parse_on_cpu(block)
    header = block.header
    lines, offsets = copied(block.data, block.rows[:, 1:] + (0, 1))
    lines[offsets[1:] - 1] = scan.NEWLINE
    names = [f"column{position}" for position in range(len(header.slot_of))]
    wanted = [names[position] for position in header.layout.positions]
    frame = load_cudf().read_csv(
        BytesIO(lines.tobytes()),
        sep=header.separator,
        header=None,
        names=names,
        usecols=sorted(set(wanted)),
        index_col=False,
        dtype=dict.fromkeys(wanted, "str"),
        na_filter=False,
        quoting=csv.QUOTE_NONE if header.separator == "\t" else csv.QUOTE_MINIMAL,
        compression=None,
    )
    table = frame.to_arrow(preserve_index=False)
    if table.num_rows != len(block.rows):
        raise InputError(
            f"{block.file}, row {block.rows[0, 0]} or later: cuDF splits the rows in another way, "
            "probably at a stray quote. Leave out --reader."
        )
    columns = [table[name] for name in wanted]
    return Cells.from_arrow(header.layout, columns, block.rows[:, 0], block.file)


def self_test() -> None:
    """Raise unless cuDF and the CPU read the same Arrow columns from awkward tables."""
    with tempfile.TemporaryDirectory() as folder:
        for separator in "\t,":
            text = "\r\n".join(separator.join(row) for row in _SELF_TEST_ROWS)
            if separator == ",":
                text = text.replace('a stray " quote', '"two\nlines"')
            path = Path(folder, "table")
            path.write_bytes(text.encode())
            expected, found = (
                [
                    cells.text(cells.spans[:, slot]).to_pylist()
                    for cells in read_delimited(path, None, lambda _: None, parse)
                    for slot in range(cells.spans.shape[1])
                ]
                for parse in (parse_on_cpu, parse_on_gpu)
            )
            if found != expected:
                raise RuntimeError(f"cuDF read {found} where the CPU read {expected}.")
