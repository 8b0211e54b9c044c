"""The reads of some samples, in the form that scikit-learn can split."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.clustering.clonotypes import Clonotypes
from gpurep.errors import InputError
from gpurep.io.arrays import codes
from gpurep.io.output import AnyPath
from gpurep.store import Store, open_store
from gpurep_kernels.device import Device

NAMES = ("v_gene", "d_gene", "j_gene", "v_call", "d_call", "j_call", "locus", "isotype")
COLUMNS = ("sample", "count", "junction_aa", *NAMES)
CHAINS = ("heavy", "light")
LIGHT_LOCI = ("IGI", "IGK", "IGL", "TRA", "TRG")  # the chains that have no D gene
DRAWN = "drawn"  # an optional column: the chance that each of a row's reads is used
WHOLE_ROW = 1 << 24


def chance_seen(log_missed: np.ndarray) -> np.ndarray:
    """The chance, in steps of 1 / `WHOLE_ROW`, so that sums are exact in any order."""
    return np.ceil(-np.expm1(log_missed) * WHOLE_ROW) / WHOLE_ROW


class Repertoires:
    """The `X` of the encoders: one repertoire a sample. Index it with sample numbers or a mask.

    Attributes
    ----------
    reads
        The rows of all samples, in the order of `samples`; `sample` is a row number of that.
    samples
        `sample`, `subject`, `label` and the sheet's other columns.
    """

    def __init__(self, reads: pa.Table, samples: pd.DataFrame) -> None:
        self.reads, self.samples = reads, samples
        self._remembered: dict[tuple, Any] = {}

    @classmethod
    def load(cls, store: Store | AnyPath) -> "Repertoires":
        """All selected samples of a store."""
        store = open_store(store)
        return cls(store.read(COLUMNS), store.samples)

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"Repertoires({len(self)} samples, {self.reads.num_rows:,} rows)"

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __getitem__(self, key: Any) -> "Repertoires":
        chosen = np.atleast_1d(np.arange(len(self))[key])
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        edges = np.searchsorted(self.sample_of_read, np.arange(len(self) + 1))
        sizes = np.diff(edges)[chosen]
        rows = np.arange(sizes.sum()) + (edges[chosen] - sizes.cumsum() + sizes).repeat(sizes)
        numbers = pa.array(np.arange(len(chosen), dtype=np.int32).repeat(sizes))
        reads = self.reads.take(rows).set_column(COLUMNS.index("sample"), "sample", numbers)
        return Repertoires(reads, self.samples.iloc[chosen].reset_index(drop=True))

    @cached_property
    def sample_of_read(self) -> np.ndarray:
        return self.reads["sample"].to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        return self.reads["count"].to_numpy()

    @cached_property
    def subjects(self) -> np.ndarray:
        """Each sample's subject, as a code from 0."""
        return pd.factorize(self.samples["subject"], sort=True)[0]

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Each sample's reads, or its sum of `weights`."""
        weights = self.counts if weights is None else weights
        return np.bincount(self.sample_of_read, weights, len(self))

    def locus_reads(self) -> dict[str, int]:
        loci, names = codes(self.reads["locus"])
        reads = np.bincount(loci, self.counts, len(names))
        return {name: int(total) for name, total in zip(names, reads, strict=True) if total}

    def chain(self, chain: str | None) -> "Repertoires":
        """Only the ``"heavy"`` reads (IGH, TRB, TRD) or the ``"light"`` ones; all for None."""
        if chain is None:
            return self
        if chain not in CHAINS:
            raise InputError(f'chain is "{chain}"; give heavy or light.')

        def narrowed() -> Repertoires | None:
            loci, names = codes(self.reads["locus"])
            kept = (np.isin(names, LIGHT_LOCI) == (chain == "light"))[loci]
            return None if kept.all() else Repertoires(self.reads.filter(kept), self.samples)

        return self.remember(("chain", chain), narrowed) or self

    def clonotypes(self, device: Device, ignore_genes: bool = False) -> Clonotypes:
        return self.remember(
            ("clonotypes", ignore_genes),
            lambda: Clonotypes.from_reads(self.reads, device, ignore_genes),
        )

    def weights(self, unit: str) -> np.ndarray:
        """What each row counts for: its ``"reads"``, or once among the ``"rows"`` if it is seen."""
        if unit == "reads":
            return self.counts.astype(float)
        if unit != "rows":
            raise InputError(f'unit is "{unit}"; give reads or rows.')
        return self.remember(("rows",), lambda: chance_seen(self.log_missed))

    @cached_property
    def log_missed(self) -> np.ndarray:
        """For each row, the log of the chance that `EqualDepth` would draw none of its reads."""
        if DRAWN not in self.reads.column_names:
            return np.full(self.reads.num_rows, -np.inf)
        with np.errstate(divide="ignore"):
            return self.counts * np.log1p(-self.reads[DRAWN].to_numpy())

    def remember(self, key: tuple, make: Callable[[], Any]) -> Any:
        """What `make` returned the first time, so that encoders share their work."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]
