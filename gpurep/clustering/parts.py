"""Cuts a cohort into parts that fit in memory. Groups never interact, so a part is whole groups."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpurep.backend import rows_at_once, spare_memory, spread_unordered, worker_count
from gpurep.clustering.clonotypes import COLUMNS, MAX_ROWS
from gpurep.errors import InputError
from gpurep.io.arrays import codes, ragged
from gpurep.progress import log, stage, tracked
from gpurep.store import Store
from gpurep_kernels.device import Device
from gpurep_kernels.ranges import within_budget

Batch: TypeAlias = pa.RecordBatch | pa.Table
Result = TypeVar("Result")
Group = tuple[int, str, str]  # length, V gene and J gene

# What a row takes at the peak, from reading it to describing its cluster, beside its residues.
HOST_BYTES_A_ROW, DEVICE_BYTES_A_ROW, BYTES_A_RESIDUE = 130, 100, 4
PART_SHARE = 0.75  # of the spare memory; the rest is for edges and for finished results
PARTS_A_WORKER = 2  # more would balance better, but each part costs a pass over the store
PAIRS_LIKE_A_ROW = 5000  # comparing so many takes as long as all the other work on a row
MOST_ROWS_READ = 1 << 19


@dataclass(frozen=True)
class Part:
    """The groups from `first` up to but not including `stop`. None leaves that end open."""

    first: Group | None
    stop: Group | None
    ignore_genes: bool
    cost: float

    def reads(self, batches: Iterable[Batch]) -> pa.Table:
        """The part's rows among `batches`, as one table with one chunk a column."""
        kept = [pa.table(self._within(batch)) for batch in batches]
        return pa.concat_tables(kept).combine_chunks()

    def reads_of(self, store: Store) -> pa.Table:
        """The part's rows of a store, with the columns that `Clonotypes` needs."""
        if self.first is None and self.stop is None:
            return store.read(COLUMNS)
        return self.reads(_batches(store, COLUMNS))

    def _within(self, batch: Batch) -> Batch:
        if self.first is None and self.stop is None:
            return batch
        keys = _GroupKeys(batch, self.ignore_genes)
        low = 0 if self.first is None else keys.least_from(self.first)
        high = np.iinfo(np.int64).max if self.stop is None else keys.least_from(self.stop)
        return batch.take(np.flatnonzero((keys.values >= low) & (keys.values < high)))


@dataclass(frozen=True)
class GroupCensus:
    """The `rows` of each group, sorted by (length, V gene, J gene)."""

    rows: pd.Series
    ignore_genes: bool

    @classmethod
    def of(cls, batches: Iterable[Batch], ignore_genes: bool = False) -> "GroupCensus":
        """Count batches that have `junction_aa`, `v_gene` and `j_gene`."""
        counts = [_GroupKeys(batch, ignore_genes).counts() for batch in batches]
        return cls(pd.concat(counts).groupby(level=[0, 1, 2]).sum(), ignore_genes)

    def parts(self, device: Device) -> list[Part]:
        """Runs of groups that each fit in memory, and are enough to keep every worker busy."""
        groups, rows = self.rows.index.tolist(), self.rows.to_numpy()
        if len(rows) == 0:
            return [Part(None, None, self.ignore_genes, 0)]
        if rows.max() > MAX_ROWS:
            raise InputError(
                f"{rows.max():,} rows share a V gene, J gene and length, and the limit is "
                f"{MAX_ROWS:,}. Select fewer samples."
            )
        shares = rows / _rows_that_fit(device, self.rows.index.get_level_values(0).to_numpy())
        if shares.max() > 1:
            log.warning(
                "One group has %s rows, which must be held together. That may take more memory "
                "than was allowed.",
                f"{rows[shares.argmax()]:,}",
            )
        costs = rows * (1 + rows / (2 * PAIRS_LIKE_A_ROW))
        if (workers := worker_count()) > 1:
            shares = np.maximum(shares, 0.98 * PARTS_A_WORKER * workers * costs / costs.sum())
        # As many parts as there must be, but of even size.
        runs = list(within_budget(shares, min(1, 1.02 * shares.sum() / np.ceil(shares.sum()))))
        ends = [None, *(groups[run.start] for run in runs[1:]), None]
        return [
            Part(first, stop, self.ignore_genes, float(costs[run].sum()))
            for first, stop, run in zip(ends, ends[1:], runs, strict=False)
        ]


def parts_of(store: Store, device: Device, ignore_genes: bool = False) -> list[Part]:
    """The parts of a store. If all of it fits, that is known without reading it."""
    rows, header = int(store.samples["rows"].sum()), store.header
    length = sum(header.text_bytes["junction_aa"]) / sum(each.rows for each in header.strata)
    if worker_count() == 1 and rows <= _rows_that_fit(device, np.array([length]))[0]:
        return [Part(None, None, ignore_genes, rows)]
    batches = tracked("Counting groups", rows, _batches(store, ("junction_aa", "v_gene", "j_gene")))
    return GroupCensus.of(batches, ignore_genes).parts(device)


def each_part(
    name: str, job: Callable[[Part], Result], parts: list[Part]
) -> Iterator[tuple[int, Result]]:
    """Spread a job over parts as one stage, and yield each part's index and result."""
    costs = [part.cost for part in parts]
    with stage(name, sum(costs)) as advance:
        for finished in spread_unordered(job, parts, costs):
            index = finished[0]
            yield finished
            del finished  # or it would stay in memory while the next is made
            advance(costs[index])


def _rows_that_fit(device: Device, lengths: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(lengths, return_inverse=True)
    shared = device.name == "cpu"  # the host's arrays are the device's
    fitting = [
        rows_at_once(device, HOST_BYTES_A_ROW + text, 0 if shared else DEVICE_BYTES_A_ROW + text)
        for text in BYTES_A_RESIDUE * distinct
    ]
    return np.minimum(PART_SHARE * np.array(fitting), MAX_ROWS)[places]


def _batches(store: Store, columns: tuple[str, ...]) -> Iterator[pa.RecordBatch]:
    return store.batches(columns, int(np.clip(spare_memory() // 1000, 4096, MOST_ROWS_READ)))


class _GroupKeys:
    """A number for each row of a batch, which sorts as the row's group does."""

    def __init__(self, batch: Batch, ignore_genes: bool) -> None:
        self.values, self.names = np.diff(ragged(batch["junction_aa"])[1]), []
        for column in ("v_gene", "j_gene"):
            indices, names = (0, [""]) if ignore_genes else codes(batch[column])
            ordered, ranks = np.unique(np.array(names, object), return_inverse=True)
            self.values = self.values * len(ordered) + ranks[indices]
            self.names.append(ordered)

    def least_from(self, group: Group) -> int:
        """The least key whose group is not before `group`, which this batch may lack."""
        (length, v, j), (v_names, j_names) = group, self.names
        v_rank = bisect_left(v_names, v)
        j_rank = bisect_left(j_names, j) if v in v_names else 0
        return (length * len(v_names) + v_rank) * len(j_names) + j_rank

    def counts(self) -> pd.Series:
        keys, rows = (each.to_numpy() for each in pc.value_counts(self.values).flatten())
        v_names, j_names = self.names
        rest, j = np.divmod(keys, len(j_names))
        lengths, v = np.divmod(rest, len(v_names))
        return pd.Series(rows, pd.MultiIndex.from_arrays([lengths, v_names[v], j_names[j]]))
