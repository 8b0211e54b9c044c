"""Make a store from repertoire tables, or add to one."""

import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpurep.backend import with_limits
from gpurep.errors import InputError
from gpurep.io.arrays import run_edges
from gpurep.io.output import output_file
from gpurep.io.repertoires.genes import warn_of_unknown_genes
from gpurep.io.repertoires.layout import SampleColumns
from gpurep.io.repertoires.records import refuse_no_reads, refuse_same_reads
from gpurep.io.repertoires.samples import collect_samples
from gpurep.io.schema import READS
from gpurep.store.hdf5 import create_versioned
from gpurep.store.layout import KIND, VERSION
from gpurep.store.reader import Store
from gpurep.store.writer import StoreWriter

ROWS_COPIED_AT_ONCE = 65_536


@with_limits
def import_(
    source: Any,
    output: str | os.PathLike[str],
    *,
    species: str = "human",
    append: bool = False,
    force: bool = False,
    reader: str = "cpu",
    sample_column: str | None = None,
    subject_column: str | None = None,
    label_column: str | None = None,
) -> Store:
    """Read, clean and store a cohort's repertoires. `info` tells what was dropped, and why.

    Parameters
    ----------
    source
        A sample sheet, or one repertoire table that holds many samples; either as a path or as
        a pandas, Arrow or cuDF frame.
    output
        The store to write. It appears, or changes, only once the import has succeeded.
    species
        Whose gene names to use, for samples without a `species` of their own.
    append
        Add the samples to the existing store `output`.
    force
        Replace an existing store.
    reader
        "cpu", or "cudf" to parse text on the GPU.
    sample_column, subject_column, label_column
        For a table of many samples; by default `sample_id`, `subject_id` and `label`.
    """
    from gpurep.io.repertoires.sources import Settings, open_source  # loads numba

    if append and not Path(output).exists():
        raise InputError(f"{output} does not exist. Correct the path, or leave out --append.")
    columns = SampleColumns(sample_column, subject_column, label_column)
    tables = open_source(source, Settings(species, reader), columns)
    with output_file(output, force=force or append, inputs=tables.inputs) as draft:
        old = Store(output) if append else None
        entries = tables.survey(draft.with_name(f"{draft.name}.spool"))
        samples = collect_samples(entries, old.header.samples if old else [])
        numbers = {sample["sample"]: number for number, sample in enumerate(samples)}
        new = tables.batches()
        batches = _renumbered(new, [numbers[table.sample] for table in tables.records])
        if old:
            stored = old.batches(READS.names, ROWS_COPIED_AT_ONCE)
            batches = _merged(_renumbered(stored, old.samples["sample"].map(numbers)), batches)
        with closing(new), create_versioned(draft, KIND, VERSION) as file:
            writer = StoreWriter(file, samples)
            for batch in batches:
                writer.add(batch)
            refuse_no_reads(tables.records)
            records = (old.header.tables if old else []) + tables.records
            refuse_same_reads(records)
            writer.finish(records)
    store = Store(output)
    calls = store.header.names["v_call"] + store.header.names["j_call"]
    warn_of_unknown_genes(calls, {record.species for record in records})
    store.samples  # noqa: B018 (names the samples that have no reads)
    return store


def input_files(source: str | os.PathLike[str], species: str) -> list[Path]:
    """The files that `import_` would read."""
    from gpurep.io.repertoires.sources import Settings, open_source

    return open_source(source, Settings(species, "cpu"), SampleColumns()).inputs


def _renumbered(
    batches: Iterable[pa.RecordBatch], numbers: Sequence[int]
) -> Iterator[pa.RecordBatch]:
    lookup = pa.array(np.array(numbers, np.int32))
    for batch in batches:
        yield batch.set_column(0, "sample", lookup.take(batch["sample"]))


def _merged(*streams: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Interleave streams that are each in the order of their samples."""

    def by_sample(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for start, stop in pairwise(run_edges(batch["sample"].to_numpy())):
                yield batch.slice(start, stop - start)

    return heapq.merge(*map(by_sample, streams), key=lambda batch: batch["sample"][0].as_py())
