"""The `match` command: the reads that carry any of some motifs or known junctions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import Backend, resolve, rows_at_once, with_limits
from gpurep.errors import InputError
from gpurep.io.arrays import ragged
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.motifs.junctions import KnownJunctions
from gpurep.motifs.notation import Motif
from gpurep.progress import stage
from gpurep.store import READ_COLUMNS, Store, airr_table, open_store
from gpurep_kernels.device import Device
from gpurep_kernels.motifs import matching
from gpurep_kernels.motifs.matching import AnchoredReads

COLUMNS = ("sample", "count", "sequence_aa", "junction_aa", "junction_start_aa")
CORE_SECONDS_A_READ_AND_MOTIF = 1e-9
JUNCTIONS_A_MOTIF = 30  # that cost as much
# A batch's letters are read, filtered and copied while the batch before is still held.
LETTER_COPIES, OTHER_BYTES, BATCH_SHARE = 4, 200, 0.25


@dataclass(frozen=True, repr=False)
class Matches:
    """What some motifs match in a store.

    Attributes
    ----------
    rows
        The reads that match any motif, as row numbers of the store's selected reads.
    sample_reads
        Summed counts of matching reads, by (row of `store.samples`, motif).
    nearest
        For known junctions, each row's `known_junction` and `mismatches`. Those that are nearest
        to some read then stand for `motifs`.
    """

    store: Store
    motifs: Sequence[Motif | str]
    rows: np.ndarray
    sample_reads: np.ndarray
    nearest: pa.Table | None = None

    def __repr__(self) -> str:
        return f"Matches({len(self.rows):,} rows for {len(self.motifs):,} motifs)"

    @cached_property
    def counts(self) -> pd.DataFrame:
        """`motif`, `label`, `subject`, `reads`: every subject under each of its labels."""
        samples = self.store.samples
        keys = [samples["label"].fillna(""), samples["subject"]]
        wide = pd.DataFrame(self.sample_reads, columns=list(map(str, self.motifs))).groupby(keys)
        long = wide.sum().melt(var_name="motif", value_name="reads", ignore_index=False)
        return long.reset_index()[["motif", "label", "subject", "reads"]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`motif`, `label`, the `subjects` that carry it, `of` how many, and their `reads`."""
        by_label = self.counts.groupby(["motif", "label"], sort=False)["reads"]
        return by_label.agg(subjects=np.count_nonzero, of="size", reads="sum").reset_index()

    @cached_property
    def reads(self) -> pd.DataFrame:
        """The matching reads, each once, in the columns that `export` writes."""
        return pa.concat_tables(self.read_tables()).to_pandas()

    def read_tables(self) -> Iterator[pa.Table]:
        """`reads` in pieces; there is always at least one."""
        done = 0
        for batch in self.store.take(self.rows, READ_COLUMNS):
            table = airr_table(self.store, batch)
            if self.nearest is not None:
                for name in self.nearest.column_names:
                    table = table.append_column(name, self.nearest[name].slice(done, len(table)))
            done += len(table)
            yield table


@with_limits
def match(
    store: Store | AnyPath,
    motifs: str | Iterable[str] = (),
    *,
    junctions: AnyPath | None = None,
    max_mismatches: int = 0,
    output: AnyPath | None = None,
    counts_output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
) -> Matches:
    """Match position-specific gapped motifs (Apeltsin 2017) against every read, in one pass.

    Parameters
    ----------
    motifs
        One motif or several, such as ``"(TNE,14),(DTA,6),(CAR,0)"``. A read that does not cover
        a position does not match there.
    junctions, max_mismatches
        In place of motifs: a file of known junctions, and how far a read's may differ from one.
    output, counts_output
        TSV files for the result's `reads` and `counts`; `force` replaces existing ones.
    backend
        Where to compute. Every choice gives the same matches.
    """
    parsed = list(dict.fromkeys(map(Motif.parse, [motifs] if isinstance(motifs, str) else motifs)))
    if not parsed and not junctions:
        raise InputError(
            "No motif was given. Give one such as (TNE,14),(DTA,6),(CAR,0), or --junctions."
        )
    if parsed and (junctions or max_mismatches):
        raise InputError("Give either motifs, or --junctions with --max-mismatches.")
    known = KnownJunctions.read(junctions, max_mismatches) if junctions else None
    store = open_store(store)
    inputs: list[AnyPath] = [store, junctions] if junctions else [store]
    if output and counts_output and Path(output).resolve() == Path(counts_output).resolve():
        raise InputError(f"{output} is named for both the reads and the counts. Give two files.")
    with ExitStack() as outputs:
        draft, counts_draft = (
            path and outputs.enter_context(output_file(path, force=force, inputs=inputs))
            for path in (output, counts_output)
        )
        probes = len(known.sequences) / JUNCTIONS_A_MOTIF if known else len(parsed)
        cost = CORE_SECONDS_A_READ_AND_MOTIF * probes * float(store.samples["rows"].sum())
        device = resolve(backend, core_seconds=cost)
        result = _near(store, known, device) if known else match_store(store, parsed, device)
        if draft:
            write_table(result.read_tables(), draft)
        if counts_draft:
            write_table(result.counts, counts_draft)
    return result


def match_store(store: Store, motifs: Sequence[Motif], device: Device) -> Matches:
    """Stream the store's reads past the motifs."""
    probes = matching.compile_probes(device, [motif.sites for motif in motifs])
    sample_reads = np.zeros((len(store.samples), len(motifs)), np.int64)
    rows, done = [], 0
    with stage("Matching", store.samples["rows"].sum()) as advance:
        for batch in store.batches(COLUMNS, batch_rows(store, device)):
            samples = batch["sample"].to_numpy()
            first, stop = int(samples[0]), int(samples[-1]) + 1
            owners, weights = device.put(samples - first), device.put(batch["count"].to_numpy())
            reads = AnchoredReads(*map(device.put, anchored_reads(batch)))
            hits, totals = matching.match(device, reads, probes, owners, weights, stop - first)
            sample_reads[first:stop] += totals[:, : len(motifs)]
            rows.append(hits + done)
            done += batch.num_rows
            advance(batch.num_rows)
    return Matches(store, list(motifs), np.concatenate(rows), sample_reads)


def _near(store: Store, known: KnownJunctions, device: Device) -> Matches:
    lots, done = [], 0
    with stage("Matching", store.samples["rows"].sum()) as advance:
        for batch in store.batches(["sample", "count", "junction_aa"], batch_rows(store, device)):
            nearest, mismatches = known.nearest(batch["junction_aa"], device)
            hits = np.flatnonzero(nearest >= 0)
            columns = nearest, mismatches, batch["sample"].to_numpy(), batch["count"].to_numpy()
            lots.append([hits + done, *(column[hits] for column in columns)])
            done += batch.num_rows
            advance(batch.num_rows)
    rows, nearest, mismatches, samples, counts = np.hstack(lots)
    found, places = np.unique(nearest, return_inverse=True)
    sample_reads = np.zeros((len(store.samples), len(found)), np.int64)
    np.add.at(sample_reads, (samples, places), counts)
    described = pa.table(known.described(nearest, mismatches))
    return Matches(store, known.sequences[found].tolist(), rows, sample_reads, described)


def letters_a_row(store: Store) -> float:
    """The mean length of the stored reads, in amino acids."""
    header = store.header
    return sum(header.text_bytes["sequence_aa"]) / sum(each.rows for each in header.strata)


def batch_rows(store: Store, device: Device) -> int:
    """How many rows of `COLUMNS` to read at once."""
    size = LETTER_COPIES * letters_a_row(store) + OTHER_BYTES
    return min(device.batch_rows, rows_at_once(device, size / BATCH_SHARE))


def anchored_reads(reads: pa.RecordBatch | pa.Table) -> AnchoredReads:
    """Whole reads on the host, anchored on the junction's first and last residues."""
    spans = (np.diff(ragged(reads["junction_aa"])[1]) - 1).astype(np.uint8)
    starts = reads["junction_start_aa"].to_numpy()
    return AnchoredReads(*ragged(reads["sequence_aa"]), starts, spans)
