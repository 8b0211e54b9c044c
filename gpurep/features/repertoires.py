"""Some samples of a store, in the form that scikit-learn can split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import available_threads, rows_at_once, spread, worker_count
from gpurep.backend.threads import side_by_side
from gpurep.errors import InputError
from gpurep.features.lots import CHAINS, COLUMNS, DRAWN, Keep, Lot, Step, chain_of
from gpurep.io.arrays import codes
from gpurep.io.output import AnyPath
from gpurep.progress import stage
from gpurep.store import Store, open_store
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device
from gpurep_kernels.ranges import within_budget

Result = TypeVar("Result")

HOST_BYTES_A_ROW, DEVICE_BYTES_A_ROW = 400, 100  # half of the host's is left for the results
ROWS_A_SAMPLE = 1000  # a sample's dense counts take as much memory as so many rows
LOT_ROWS = {"cpu": 1 << 18, "gpu": 1 << 20}  # larger lots are no quicker
RUNS_A_WORKER = 4


@dataclass(frozen=True, eq=False, repr=False)
class Repertoires:
    """The `X` of the encoders: one repertoire a sample. Index it with sample numbers or a mask.

    It holds no reads. They come from the store, a few samples at a time, whenever they are needed.

    Attributes
    ----------
    samples
        `sample`, `subject`, `label` and the sheet's other columns.
    """

    store: Store
    samples: pd.DataFrame
    places: np.ndarray  # in `store.samples`
    kinds: pd.DataFrame  # each `locus` and `isotype` that occur together
    stored: np.ndarray  # samples x kinds x (rows, reads), before any draw
    steps: tuple[Step, ...] = ()

    @classmethod
    def load(cls, store: Store | AnyPath) -> "Repertoires":
        """All selected samples of a store."""
        store = open_store(store)
        samples, strata = store.samples, store.strata()
        kinds = sorted({(each.locus, each.isotype) for each in strata})
        stored = np.zeros((len(samples), len(kinds), 2), np.int64)
        for each in strata:
            stored[each.sample, kinds.index((each.locus, each.isotype))] += each.rows, each.reads
        named = pd.DataFrame(kinds, columns=["locus", "isotype"], dtype=object)
        return cls(store, samples, np.arange(len(samples)), named, stored)

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"Repertoires({len(self)} samples, {self.rows:,} rows)"

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __getitem__(self, key: Any) -> "Repertoires":
        chosen = np.atleast_1d(np.arange(len(self))[key])
        samples = self.samples.iloc[chosen].reset_index(drop=True)
        return replace(
            self, samples=samples, places=self.places[chosen], stored=self.stored[chosen]
        )

    @property
    def rows(self) -> int:
        """The rows of all samples, before any draw."""
        return int(self.stored[..., 0].sum())

    @property
    def reads(self) -> pa.Table:
        """All rows at once, in the order of `samples`; `sample` is a row number of that."""
        return self._lot(slice(None), (*COLUMNS, DRAWN)).reads

    @cached_property
    def subjects(self) -> np.ndarray:
        """Each sample's subject, as a code from 0."""
        return pd.factorize(self.samples["subject"], sort=True)[0]

    def totals(self) -> np.ndarray:
        """Each sample's reads."""
        return self._locus_reads.to_numpy(float).sum(axis=1)

    def locus_reads(self) -> dict[str, int]:
        return {str(name): int(total) for name, total in self._locus_reads.sum().items() if total}

    def chain(self, chain: str | None) -> "Repertoires":
        """Only the ``"heavy"`` reads (IGH, TRB, TRD) or the ``"light"`` ones; all for None."""
        if chain not in (None, *CHAINS):
            raise InputError(f'chain is "{chain}"; give heavy or light.')
        return self.only("locus", lambda locus: chain in (None, chain_of(locus)))

    def only(self, column: str, keeps: Callable[[str], bool]) -> "Repertoires":
        """Only the reads whose ``"locus"`` or ``"isotype"`` passes a test."""
        kept = np.array([keeps(name) for name in self.kinds[column]])
        if not self.stored[:, ~kept].any():
            return self
        step = Keep(column, tuple(self.kinds[column][kept]))
        return replace(self.then(step), stored=self.stored * kept[:, None])

    def then(self, step: Step | None) -> "Repertoires":
        return self if step is None else replace(self, steps=(*self.steps, step))

    def each_lot(
        self,
        job: Callable[[Lot], Result],
        device: Device,
        title: str,
        columns: Sequence[str] = (*COLUMNS, DRAWN),
    ) -> Iterator[Result]:
        """Yield `job` of each lot of samples, in order. It runs on threads or Dask workers."""
        costs, workers = self._costs, worker_count()
        if workers == 1:
            done = self._on_threads(job, device, columns)
        else:
            runs = list(within_budget(costs, costs.sum() / (RUNS_A_WORKER * workers)))
            on_worker = partial(self._of_run, job, device, columns)
            done = chain.from_iterable(spread(on_worker, runs, [costs[run].sum() for run in runs]))
        with stage(title, costs.sum()) as advance:
            for cost, result in done:
                advance(cost)
                yield result

    def tables(self, columns: Sequence[str], device: Device) -> Iterator[pa.Table]:
        """`reads`, a lot at a time, in this process."""
        lots, threads = self._plan(device)

        def table(samples: slice) -> pa.Table:
            lot = self._lot(samples, columns)
            return lot.reads.set_column(0, "sample", [lot.sample_of_read + np.int32(samples.start)])

        return side_by_side(table, lots, threads)

    @cached_property
    def _locus_reads(self) -> pd.DataFrame:
        if any(step.draws for step in self.steps) and len(self):
            lots = self.each_lot(_reads_by_locus, CpuDevice(), "Drawing reads", ("count", "locus"))
            return pd.concat(lots, ignore_index=True).fillna(0).sort_index(axis=1)
        loci, names = pd.factorize(self.kinds["locus"], sort=True)
        by_locus = self.stored[..., 1] @ np.eye(len(names), dtype=np.int64)[loci]
        return pd.DataFrame(by_locus, columns=names)

    @property
    def _costs(self) -> np.ndarray:
        return self.store.samples["rows"].to_numpy()[self.places] + ROWS_A_SAMPLE

    def _plan(self, device: Device) -> tuple[list[slice], int]:
        """The lots, and how many of them fit in memory at once."""
        costs, room = self._costs, rows_at_once(CpuDevice(), HOST_BYTES_A_ROW)
        threads = int(np.clip(room // costs.max(initial=1), 1, available_threads()))
        on_device = rows_at_once(device, 1, DEVICE_BYTES_A_ROW)  # which takes one lot at a time
        size = min(room // threads, on_device, LOT_ROWS[device.name])
        return list(within_budget(costs, size)), threads

    def _on_threads(
        self, job: Callable[[Lot], Result], device: Device, columns: Sequence[str]
    ) -> Iterator[tuple[int, Result]]:
        costs = self._costs
        return side_by_side(
            lambda samples: (costs[samples].sum(), job(self._lot(samples, columns))),
            *self._plan(device),
        )

    def _of_run(
        self, job: Callable[[Lot], Result], device: Device, columns: Sequence[str], run: slice
    ) -> list[tuple[int, Result]]:
        return list(self[run]._on_threads(job, device, columns))

    def _lot(self, samples: slice, columns: Sequence[str]) -> Lot:
        asked = dict.fromkeys(["sample", *columns])
        needed = asked | {name: None for step in self.steps for name in step.columns}
        distinct, order = np.unique(self.places[samples], return_inverse=True)
        reads = self.store.read([name for name in needed if name != DRAWN], distinct)
        lot = _in_order(Lot(reads, len(distinct)), order)
        for step in self.steps:
            lot = step(lot)
            lot = lot.where(lot.counts > 0) if step.draws else lot
        kept = [name for name in asked if name in lot.reads.column_names]
        return Lot(lot.reads.select(kept), lot.size)


def _in_order(lot: Lot, order: np.ndarray) -> Lot:
    if np.array_equal(order, np.arange(lot.size)):
        return lot
    sizes = np.diff(lot.edges)[order]
    rows = np.arange(sizes.sum()) + (lot.edges[order] - sizes.cumsum() + sizes).repeat(sizes)
    numbers = np.arange(len(order), dtype=np.int32).repeat(sizes)
    return Lot(lot.reads.take(rows).set_column(0, "sample", [numbers]), len(order))


def _reads_by_locus(lot: Lot) -> pd.DataFrame:
    loci, names = codes(lot.reads["locus"])
    return pd.DataFrame(lot.sums_by(loci, len(names), lot.counts), columns=names)


def check_repertoires(X: object) -> None:
    if not isinstance(X, Repertoires):
        raise InputError(f"X is a {type(X).__name__}; give Repertoires.load(store).")
