"""The `neighbors` command: every pair of clonotypes within a Hamming distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import Backend, resolve, rows_at_once, with_limits
from gpurep.checks import check_count
from gpurep.clustering.clonotypes import Clonotypes, region_trim
from gpurep.clustering.parts import Part, each_part, parts_of
from gpurep.errors import InputError
from gpurep.io.arrays import index_type
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.io.shelf import Pieces, Shelf
from gpurep.progress import stage
from gpurep.store import Store, open_store
from gpurep_kernels.clustering import pairs
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import MAX_LENGTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_PAIRS, MAX_PAIRS_A_ROW = 50_000_000, 10  # the larger holds; a pair is 60 bytes of text
MAX_DENSE = 20_000
ROWS_AT_ONCE = 1 << 18
MOST_AT_ONCE, BYTES_A_PAIR = 50_000_000, 60  # while pairs are sorted
CORE_SECONDS_A_ROW = 3e-7
# The share of all pairs of rows that fall in one group, over the pairs a core compares a second.
CORE_SECONDS_A_PAIR = {False: 1e-3 / 1e10, True: 2.5e-2 / 1e10}


class Found(NamedTuple):
    """One part's clonotypes, and the `first`, `second` and `distance` of its pairs among them."""

    clonotypes: Pieces
    pairs: Pieces


@dataclass(frozen=True, repr=False)
class Neighbors:
    """Close pairs: rows `first` and `second` of `clonotypes` are `distance` apart.

    Each unordered pair occurs once, with `first` below `second`. A large result waits on disk
    until one of these is asked for; `pair_tables` gives it a little at a time.
    """

    parts: list[Found]

    def __len__(self) -> int:
        return sum(part.pairs.rows for part in self.parts)

    @property
    def clonotype_count(self) -> int:
        return sum(part.clonotypes.rows for part in self.parts)

    def __repr__(self) -> str:
        return f"Neighbors({len(self):,} pairs of {self.clonotype_count:,} clonotypes)"

    @cached_property
    def clonotype_table(self) -> pa.Table:
        return Pieces.joined([part.clonotypes for part in self.parts]).whole()

    @cached_property
    def clonotypes(self) -> pd.DataFrame:
        """What the matrices' rows stand for: `v_gene`, `j_gene` and `junction_aa`."""
        return self.clonotype_table.to_pandas()

    @cached_property
    def first(self) -> np.ndarray:
        return self._rows("first")

    @cached_property
    def second(self) -> np.ndarray:
        return self._rows("second")

    @cached_property
    def distance(self) -> np.ndarray:
        return np.concatenate([lot["distance"] for part in self.parts for lot in part.pairs])

    def _rows(self, column: str) -> np.ndarray:
        kind, lots, start = index_type(self.clonotype_count), [], 0
        for part in self.parts:
            lots += [lot[column].to_numpy().astype(kind) + start for lot in part.pairs]
            start += part.clonotypes.rows
        return np.concatenate(lots)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """`junction_aa_1`, `junction_aa_2`, `distance` and the genes, as the command writes."""
        return pa.concat_tables(self.pair_tables()).to_pandas()

    def pair_tables(self) -> Iterator[pa.Table]:
        """`pairs` in pieces; there is always at least one."""
        for part in self.parts:
            clonotypes = part.clonotypes.whole()
            for lot in part.pairs:
                for start in range(0, max(len(lot), 1), ROWS_AT_ONCE):
                    yield _spelled_out(lot.slice(start, ROWS_AT_ONCE), clonotypes)

    def sparse(self) -> "csr_array":
        """The symmetric matrix of distances, with an entry for each close pair and no other."""
        from scipy.sparse import csr_array

        ends = np.append(self.first, self.second), np.append(self.second, self.first)
        return csr_array((np.tile(self.distance, 2), ends), shape=(self.clonotype_count,) * 2)

    def dense(self) -> np.ndarray:
        """The full matrix, with -1 for pairs that are too far apart or in different groups."""
        size = self.clonotype_count
        if size > MAX_DENSE:
            raise InputError(
                f"A dense matrix of {size:,} clonotypes is above the limit of {MAX_DENSE:,}. "
                "Use sparse(), or select fewer samples."
            )
        matrix = np.full((size, size), -1, np.int16)
        matrix[self.first, self.second] = matrix[self.second, self.first] = self.distance
        np.fill_diagonal(matrix, 0)
        return matrix


@with_limits
def neighbors(
    store: Store | AnyPath,
    *,
    max_mismatches: int = 1,
    ignore_genes: bool = False,
    region: str = "junction",
    max_pairs: int | None = None,
    output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
) -> Neighbors:
    """Find all pairs of distinct, equally long clonotypes within `max_mismatches`.

    Parameters
    ----------
    ignore_genes
        Compare distinct junctions whatever their genes, rather than within V and J gene.
    region
        ``"junction"``, or ``"cdr3"`` to leave the two anchors out of distances.
    max_pairs
        Refuse, rather than fill the disk, if there are more pairs. By default 50 million, or 10
        for each row if that is more.
    output
        A TSV file for the pairs; `force` replaces an existing one.
    backend
        Where to compute. Every choice gives the same pairs, in the same order.
    """
    radius = min(check_count("max_mismatches", max_mismatches, 0), MAX_LENGTH)
    trim, store = region_trim(region), open_store(store)
    rows = int(store.samples["rows"].sum())
    max_pairs = max(MAX_PAIRS, MAX_PAIRS_A_ROW * rows) if max_pairs is None else max_pairs
    with output_file(output, force=force, inputs=[store]) as draft:
        device = resolve(backend, core_seconds=_core_seconds(rows, radius, bool(ignore_genes)))
        parts, shelf = parts_of(store, device, ignore_genes), Shelf(draft and draft.parent)
        job = partial(_compare_part, store, device, radius, trim, max_pairs)
        found, pair_count = {}, 0
        for index, tables in each_part("Finding neighbours", job, parts):
            clonotypes, *lots = (shelf.put(table)[0] for table in tables)
            found[index] = Found(clonotypes, Pieces.joined(lots))
            pair_count += found[index].pairs.rows
            _refuse_too_many(pair_count, max_pairs, radius)
        result = Neighbors([found[index] for index in sorted(found)])
        if draft:
            write_table(result.pair_tables(), draft)
    return result


def close_pairs(
    clonotypes: Clonotypes, radius: int, trim: int, device: Device, max_pairs: int = 2**62
) -> Iterator[pa.Table]:
    """Tables of `first`, `second` and `distance`, in order."""
    count = 0
    with stage("Comparing junctions", len(clonotypes)) as advance:
        for batch in clonotypes.batches(device, trim):
            most = min(MOST_AT_ONCE, max_pairs + 1, rows_at_once(device, 20, BYTES_A_PAIR))
            for lot in pairs.neighbors(device, batch.packed, batch.offsets, radius, most):
                first, second, distance = lot
                count += len(distance)
                _refuse_too_many(count, max_pairs, radius)
                columns = [first + batch.start, second + batch.start, distance.astype(np.int16)]
                yield pa.table(columns, ["first", "second", "distance"])
            advance(batch.offsets[-1])


def _compare_part(
    store: Store, device: Device, radius: int, trim: int, max_pairs: int, part: Part
) -> Iterator[pa.Table]:
    """The part's clonotypes, and then its `close_pairs`."""
    clonotypes = Clonotypes.from_reads(part.reads_of(store), device, part.ignore_genes)
    yield clonotypes.table().select(["junction_aa"]) if part.ignore_genes else clonotypes.table()
    yield from close_pairs(clonotypes, radius, trim, device, max_pairs)


def _refuse_too_many(count: int, max_pairs: int, radius: int) -> None:
    if count > max_pairs:
        raise InputError(
            f"More than {max_pairs:,} pairs are within {radius} mismatches. "
            "Lower --max-mismatches, select fewer samples, or raise --max-pairs."
        )


def _spelled_out(pairs: pa.Table, clonotypes: pa.Table) -> pa.Table:
    first = clonotypes.take(pairs["first"])
    return pa.table(
        {
            "junction_aa_1": first["junction_aa"],
            "junction_aa_2": clonotypes["junction_aa"].take(pairs["second"]),
            "distance": pairs["distance"],
            **{name: first[name] for name in first.column_names if name.endswith("gene")},
        }
    )


def _core_seconds(rows: int, radius: int, ignore_genes: bool) -> float:
    """What a GPU would take over: deduplicating, and the pairs that the sieve lets through."""
    passing = 10.0 ** (min(radius, 3) - 3)
    return CORE_SECONDS_A_ROW * rows + CORE_SECONDS_A_PAIR[ignore_genes] * passing * rows**2
