"""The `neighbors` command: every pair of clonotypes within a Hamming distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import Backend, resolve, with_limits
from gpurep.clustering.clonotypes import Clonotypes, load_clonotypes, region_trim
from gpurep.errors import InputError
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.progress import stage
from gpurep.store import Store, open_store
from gpurep_kernels import pairs
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import MAX_LENGTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_PAIRS = 50_000_000  # about 3 GB of memory while they are sorted, and 3 GB of text
MAX_DENSE = 20_000
ROWS_AT_ONCE = 1_000_000
# The share of all pairs of rows that fall in one group, over the pairs a core compares a second.
CORE_SECONDS_A_PAIR = {False: 1e-3 / 1e10, True: 5e-2 / 1e10}


@dataclass(frozen=True, repr=False)
class Neighbors:
    """Close pairs: rows `first` and `second` of `clonotypes` are `distance` apart.

    Each unordered pair occurs once, with `first` below `second`.
    """

    clonotype_table: pa.Table
    first: np.ndarray
    second: np.ndarray
    distance: np.ndarray

    def __len__(self) -> int:
        return len(self.distance)

    def __repr__(self) -> str:
        return f"Neighbors({len(self):,} pairs of {len(self.clonotype_table):,} clonotypes)"

    @cached_property
    def clonotypes(self) -> pd.DataFrame:
        """What the matrices' rows stand for: `v_gene`, `j_gene` and `junction_aa`."""
        return self.clonotype_table.to_pandas()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """`junction_aa_1`, `junction_aa_2`, `distance` and the genes, as the command writes."""
        return pa.concat_tables(self.pair_tables()).to_pandas()

    def pair_tables(self) -> Iterator[pa.Table]:
        """`pairs` in pieces; there is always at least one."""
        for start in range(0, max(len(self), 1), ROWS_AT_ONCE):
            piece = slice(start, start + ROWS_AT_ONCE)
            first = self.clonotype_table.take(self.first[piece])
            yield pa.table(
                {
                    "junction_aa_1": first["junction_aa"],
                    "junction_aa_2": self.clonotype_table["junction_aa"].take(self.second[piece]),
                    "distance": self.distance[piece],
                    **{name: first[name] for name in first.column_names if name.endswith("gene")},
                }
            )

    def sparse(self) -> "csr_array":
        """The symmetric matrix of distances, with an entry for each close pair and no other."""
        from scipy.sparse import csr_array

        ends = np.append(self.first, self.second), np.append(self.second, self.first)
        return csr_array((np.tile(self.distance, 2), ends), shape=(len(self.clonotype_table),) * 2)

    def dense(self) -> np.ndarray:
        """The full matrix, with -1 for pairs that are too far apart or in different groups."""
        size = len(self.clonotype_table)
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
        Refuse, rather than fill the memory, if there are more pairs (50 million).
    output
        A TSV file for the pairs; `force` replaces an existing one.
    backend
        Where to compute. Every choice gives the same pairs, in the same order.
    """
    if max_mismatches < 0 or max_mismatches % 1:
        raise InputError(f"max_mismatches is {max_mismatches}; give a whole number, 0 or more.")
    max_pairs = MAX_PAIRS if max_pairs is None else max_pairs
    trim, store = region_trim(region), open_store(store)
    with output_file(output, force=force, inputs=[store]) as draft:
        cost = CORE_SECONDS_A_PAIR[bool(ignore_genes)] * float(store.samples["rows"].sum()) ** 2
        device = resolve(backend, core_seconds=cost)
        clonotypes = load_clonotypes(store, device, ignore_genes)
        table = clonotypes.table().select(["junction_aa"]) if ignore_genes else clonotypes.table()
        radius = min(int(max_mismatches), MAX_LENGTH)
        result = Neighbors(table, *close_pairs(clonotypes, radius, trim, max_pairs, device))
        if draft:
            write_table(result.pair_tables(), draft)
    return result


def close_pairs(
    clonotypes: Clonotypes, radius: int, trim: int, max_pairs: int, device: Device
) -> list[np.ndarray]:
    """The `first`, `second` and `distance` arrays of `Neighbors`."""
    pieces, room = [], max_pairs
    with stage("Comparing junctions", len(clonotypes)) as advance:
        for batch in clonotypes.batches(device, trim):
            found = pairs.neighbors(device, batch.packed, batch.offsets, radius, room)
            if found is None:
                raise InputError(
                    f"More than {max_pairs:,} pairs are within {radius} mismatches. "
                    "Lower --max-mismatches, select fewer samples, or raise --max-pairs."
                )
            first, second, distance = found
            pieces.append((first + batch.start, second + batch.start, distance.astype(np.int16)))
            room -= len(distance)
            advance(batch.offsets[-1])
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]
