"""The columns that every table is read into, and the limits on input."""

import pyarrow as pa

NAME = pa.dictionary(pa.int32(), pa.string())
TEXT = pa.large_string()

NAME_COLUMNS = ("v_call", "d_call", "j_call", "locus", "isotype")
TEXT_COLUMNS = ("junction_aa", "junction", "sequence_aa", "sequence", "cell_id", "sequence_id")
NUMBER_COLUMNS = {
    "count": pa.int64(),
    "junction_start_aa": pa.int32(),
    "junction_start": pa.int32(),
    "v_identity": pa.float32(),
}
READS = pa.schema(
    {
        "sample": pa.int32(),
        **NUMBER_COLUMNS,
        **dict.fromkeys(NAME_COLUMNS, NAME),
        **dict.fromkeys(TEXT_COLUMNS, TEXT),
    }
)

# In the order in which they are checked; a row is counted under the first that applies.
DROP_REASONS = (
    "non_productive",
    "no_junction",
    "no_v_gene",
    "no_j_gene",
    "out_of_frame",
    "bad_residue",
    "zero_count",
)

# In a table of many samples, this marks the columns that a sheet would hold.
SHEET_PREFIX = "sheet_"

MAX_LINE_BYTES = 1_000_000
MAX_CELL_BYTES = 65_535
MAX_JUNCTION_RESIDUES = 128
MAX_SAMPLES = 100_000
MAX_NAMES = 65_535
MAX_COUNT = 10**12
