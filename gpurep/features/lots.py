"""The reads of a few whole samples, in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.arrays import codes, ragged
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged

NAMES = ("v_gene", "d_gene", "j_gene", "v_call", "d_call", "j_call", "locus", "isotype")
COLUMNS = ("sample", "count", "junction_aa", *NAMES)
CHAINS = ("heavy", "light")
LIGHT_LOCI = ("IGI", "IGK", "IGL", "TRA", "TRG")  # the chains that have no D gene
DRAWN = "drawn"  # an optional column: the chance that each of a row's reads is used
WHOLE_ROW = 1 << 24


def chain_of(locus: str) -> str:
    return CHAINS[locus in LIGHT_LOCI]


def chance_seen(log_missed: np.ndarray) -> np.ndarray:
    """The chance, in steps of 1 / `WHOLE_ROW`, so that sums are exact in any order."""
    return np.ceil(-np.expm1(log_missed) * WHOLE_ROW) / WHOLE_ROW


class Lot:
    """`size` samples, which the `sample` column of `reads` numbers in order from 0.

    Rows that a draw has left a count of 0 weigh nothing.
    """

    def __init__(self, reads: pa.Table, size: int, of_rows: dict | None = None) -> None:
        self.reads, self.size = reads, size
        self._of_rows = {} if of_rows is None else of_rows
        self._of_counts: dict = {}

    def recounted(self, reads: pa.Table) -> "Lot":
        """The same rows at another depth. What is known of the rows is not found again."""
        return Lot(reads, self.size, self._of_rows)

    def where(self, kept: np.ndarray) -> "Lot":
        return self if kept.all() else Lot(self.reads.filter(kept), self.size)

    def chain(self, chain: str | None) -> "Lot":
        """Only the heavy or the light reads; all for None."""

        def narrowed() -> Lot | None:
            if (kept := self.is_light == (chain == "light")).all():
                return None
            return Lot(self.reads.filter(kept), self.size, self.remember(chain, dict, rows=True))

        return self if chain is None else self.remember(chain, narrowed) or self

    @cached_property
    def sample_of_read(self) -> np.ndarray:
        return self.reads["sample"].to_numpy()

    @cached_property
    def edges(self) -> np.ndarray:
        """Where each sample's rows start, and where the last one's end."""
        return self.sample_of_read.searchsorted(np.arange(self.size + 1, dtype=np.int32))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.reads["count"].to_numpy()

    @cached_property
    def is_light(self) -> np.ndarray:
        loci, names = codes(self.reads["locus"])
        return np.isin(names, LIGHT_LOCI)[loci]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(ragged(self.reads["junction_aa"])[1])

    def junctions(self, device: Device, column: str = "junction_aa") -> Ragged:
        return Ragged(*map(device.put, ragged(self.reads[column])))

    def weights(self, unit: str) -> np.ndarray:
        """What each row counts for: its ``"reads"``, or once among the ``"rows"`` if it is seen."""
        if unit not in ("reads", "rows"):
            raise InputError(f'unit is "{unit}"; give reads or rows.')
        return self.remember(
            unit, lambda: chance_seen(self.log_missed) if unit == "rows" else 1.0 * self.counts
        )

    def totals(self, unit: str) -> np.ndarray:
        """Each sample's sum of `weights`."""
        return self.remember(
            ("totals", unit),
            lambda: np.bincount(self.sample_of_read, self.weights(unit), self.size),
        )

    def sums_by(self, indices: np.ndarray, width: int, weights: np.ndarray) -> np.ndarray:
        """The rows' `weights` added up by sample and index, as samples x `width`."""
        cells = self.sample_of_read * np.int64(width) + indices
        return np.bincount(cells, weights, self.size * width).reshape(self.size, width)

    @cached_property
    def log_missed(self) -> np.ndarray:
        """For each row, the log of the chance that `EqualDepth` would draw none of its reads."""
        if DRAWN not in self.reads.column_names:
            return np.where(self.counts > 0, -np.inf, 0.0)
        with np.errstate(divide="ignore"):
            return self.counts * np.log1p(-self.reads[DRAWN].to_numpy())

    def remember(self, key: Any, make: Callable[[], Any], *, rows: bool = False) -> Any:
        """What `make` returned the first time; `rows` says that counts play no part in it."""
        known = self._of_rows if rows else self._of_counts
        if key not in known:
            known[key] = make()
        return known[key]


class Step(Protocol):
    """Something done to each sample's reads, whatever the other samples."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def draws(self) -> bool: ...

    def __call__(self, lot: Lot) -> Lot: ...


@dataclass(frozen=True)
class Keep:
    """The `Step` that keeps the rows that have one of `names` in `column`."""

    column: str
    names: tuple[str, ...]
    draws = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def __call__(self, lot: Lot) -> Lot:
        indices, names = codes(lot.reads[self.column])
        return lot.where(np.isin(names, self.names)[indices])
