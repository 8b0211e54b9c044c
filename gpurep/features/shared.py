"""Finds the clusters that subjects share, a part of the groups at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import available_threads, rows_at_once, spare_memory, spread, worker_count
from gpurep.backend.threads import side_by_side
from gpurep.clustering.clonotypes import COLUMNS, Clonotypes
from gpurep.clustering.consensus import consensus, count_subjects, members_by_cluster
from gpurep.clustering.linkage import link
from gpurep.clustering.parts import GroupCensus, Part
from gpurep.features.repertoires import Repertoires
from gpurep.io.schema import TEXT
from gpurep.progress import stage
from gpurep_kernels.device import Device

DESCRIPTION = ["v_gene", "j_gene", "consensus"]
HELD_BYTES_A_ROW = 150  # three times their size, to leave most of the memory to the parts
AMPLE_BYTES = 1000  # with so much for each row, a cohort is one part without being counted


class Wanted(NamedTuple):
    """The parameters of `ClusterEncoder` that decide its clusters."""

    threshold: float
    min_subjects: int
    region: str
    ignore_genes: bool
    shared_only: bool


def shared_clusters(X: Repertoires, wanted: Sequence[Wanted], device: Device) -> list[pd.DataFrame]:
    """The `DESCRIPTION` of each kind's clusters.

    The widely shared come first, and so win the reads that are as near to two.
    """
    found: dict[Wanted, list[pa.Table]] = {each: [] for each in wanted}
    search = _Search(_Reads(X, device), list(found), device)
    kinds = list(dict.fromkeys(each.ignore_genes for each in wanted))
    parts = search.reads.parts(kinds) if X.rows else []
    costs = [part.cost for part in parts]
    with stage("Finding shared clusters", sum(costs)) as advance:
        for cost, tables in zip(costs, spread(search, parts, costs), strict=True):
            for each, table in tables.items():
                found[each] += [] if table is None else [table]
            advance(cost)
    del search
    return [_ranked(found[each]) for each in wanted]


@dataclass(frozen=True)
class _Reads:
    """Read from the store for each part, unless this process has room to hold them."""

    X: Repertoires
    device: Device

    @cached_property
    def held(self) -> list[pa.Table]:
        fits = self.X.rows * HELD_BYTES_A_ROW < spare_memory()
        return list(self.X.tables(COLUMNS, self.device)) if fits else []

    def parts(self, kinds: list[bool]) -> list[Part]:
        """For each of `kinds`, which say whether to ignore genes, parts that cover all rows."""
        X, device = self.X, self.device
        if worker_count() > 1 or not self.held:
            columns = "junction_aa", "v_gene", "j_gene"
            counts = X.each_lot(lambda lot: _count(lot.reads), device, "Counting groups", columns)
        elif X.rows < rows_at_once(device, AMPLE_BYTES, AMPLE_BYTES):
            return [Part(None, None, kind, X.rows) for kind in kinds]
        else:
            counts = side_by_side(_count, self.held, available_threads())
        rows, parts = pd.concat(counts).groupby(level=[0, 1, 2]).sum(), []
        blank = np.full(len(rows), "", object)
        by_length = rows.groupby([rows.index.get_level_values(0), blank, blank]).sum()
        for ignore_genes in kinds:
            parts += GroupCensus(by_length if ignore_genes else rows, ignore_genes).parts(device)
        return parts

    def of(self, part: Part) -> pa.Table:
        if not self.held:
            return part.reads(self.X.tables(COLUMNS, self.device))
        pieces = side_by_side(lambda table: part.reads([table]), self.held, available_threads())
        return pa.concat_tables(pieces).combine_chunks()


def _count(reads: pa.Table) -> pd.Series:
    return GroupCensus.of([reads]).rows


@dataclass(frozen=True)
class _Search:
    reads: _Reads
    wanted: list[Wanted]
    device: Device

    def __call__(self, part: Part) -> dict[Wanted, pa.Table | None]:
        reads, ignore_genes = self.reads.of(part), part.ignore_genes
        wanted = [each for each in self.wanted if each.ignore_genes == ignore_genes]
        everything = shared = Clonotypes.from_reads(reads, self.device, ignore_genes)
        if any(each.shared_only for each in wanted):
            kept = (self._subjects(everything, everything.of_read) > 1)[everything.of_read]
            if kept.any():
                shared = Clonotypes.from_reads(reads.filter(kept), self.device, ignore_genes)
        del reads
        return {
            each: self._frozen(shared if each.shared_only else everything, each)
            for each in wanted
            if not (each.shared_only and shared is everything)  # nothing is shared
        }

    def _frozen(self, clonotypes: Clonotypes, wanted: Wanted) -> pa.Table | None:
        labels = link(clonotypes, wanted.threshold, self.device, wanted.region)
        subjects = self._subjects(clonotypes, labels[clonotypes.of_read])
        kept = np.flatnonzero(subjects >= wanted.min_subjects)
        if len(kept) == 0:
            return None
        ids = np.full(len(subjects), -1, np.int32)
        ids[kept] = np.arange(len(kept))
        members, offsets = members_by_cluster(ids[labels], self.device)
        groups = clonotypes.group_offsets.searchsorted(members[offsets[:-1]], "right") - 1
        columns = {
            "v_gene": pa.array(clonotypes.v_names, TEXT).take(clonotypes.group_v[groups]),
            "j_gene": pa.array(clonotypes.j_names, TEXT).take(clonotypes.group_j[groups]),
            "consensus": consensus(clonotypes, members, offsets, self.device),
            "subjects": subjects[kept],
        }
        return pa.table(columns)

    def _subjects(self, clonotypes: Clonotypes, of_read: np.ndarray) -> np.ndarray:
        subjects = self.reads.X.subjects.astype(np.int32)[clonotypes.read_samples]
        return count_subjects(of_read, subjects, int(of_read.max()) + 1, self.device)


def _ranked(parts: list[pa.Table]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(columns=DESCRIPTION, dtype=str)
    table = pa.concat_tables(parts)
    order = np.argsort(-table["subjects"].to_numpy(), kind="stable")
    return table.select(DESCRIPTION).take(order).to_pandas().drop_duplicates(ignore_index=True)
