"""A store's reads as an AIRR rearrangement table."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpurep.backend import with_limits
from gpurep.io.arrays import name_column
from gpurep.io.output import output_file, write_table
from gpurep.io.schema import SHEET_PREFIX
from gpurep.progress import stage
from gpurep.store.columns import READ_COLUMNS
from gpurep.store.reader import Store, lot_rows, open_store

_SAMPLE_COLUMNS = {"subject": "subject_id", "sample": "sample_id", "label": "label"}
_SAME_NAME = ("locus", "v_call", "d_call", "j_call", "junction", "junction_aa", "sequence")
# The standard requires these columns, but lets them be empty.
_NOT_KEPT = ("sequence_alignment", "germline_alignment", "v_cigar", "d_cigar", "j_cigar")


@with_limits
def export(
    store: Store | str | os.PathLike[str], output: str | os.PathLike[str], *, force: bool = False
) -> Path:
    """Write a store's reads as one AIRR TSV file, which `import_` reads back.

    Parameters
    ----------
    output
        The file to write; it is gzipped if its name ends in ``.gz``.
    force
        Replace an existing file.

    Returns
    -------
    The path of the file.
    """
    opened = open_store(store)

    def tables() -> Iterator[pa.Table]:
        with stage("Exporting", opened.samples["rows"].sum()) as advance:
            for batch in opened.batches(READ_COLUMNS, lot_rows()):
                yield airr_table(opened, batch)
                advance(batch.num_rows)

    with output_file(output, force=force, inputs=[opened]) as draft:
        write_table(tables(), draft)
    return Path(output)


def airr_table(store: Store, batch: pa.RecordBatch | pa.Table) -> pa.Table:
    """Turn reads of `store`, with all of `READ_COLUMNS`, into the rows that `export` writes."""

    def constant(text: str) -> pa.Array:
        return name_column(np.zeros(batch.num_rows, np.int32), [text])

    def by_sample(column: str) -> pa.Array:
        values = pa.array(store.samples[column], pa.string(), from_pandas=True)
        return values.fill_null("").take(batch["sample"])

    others = store.samples.columns.difference([*_SAMPLE_COLUMNS, "rows", "reads"])
    return pa.table(
        {
            "sequence_id": batch["sequence_id"],
            **{heading: by_sample(column) for column, heading in _SAMPLE_COLUMNS.items()},
            **{name: batch[name] for name in _SAME_NAME},
            "sequence_aa": batch["sequence_aa"],
            "c_call": batch["isotype"],
            "duplicate_count": batch["count"],
            "cell_id": batch["cell_id"],
            "v_identity": batch["v_identity"],
            "productive": constant("T"),
            "rev_comp": constant("F"),
            **dict.fromkeys(_NOT_KEPT, constant("")),
            **{SHEET_PREFIX + column: by_sample(column) for column in others},
        }
    )
