"""What peers leave to their users: finding distinct clonotypes, grouping them, writing tables."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from protocol import without_pandas
from pyarrow import csv, feather

GENES = ["v_gene", "j_gene"]

without_pandas()
pa.table({"key": [0]}).group_by("key").aggregate([])  # loads Arrow's engine before any timing


def clonotypes(rows: str, genes: bool) -> tuple[pa.Table, np.ndarray]:
    """Distinct clonotypes, group by group, and the groups' edges."""
    names = [*GENES * genes, "junction_aa"]
    table = feather.read_table(rows, names, memory_map=True).group_by(names).aggregate([])
    table = table.combine_chunks()
    keys = pc.binary_length(table["junction_aa"]).to_numpy().astype(np.int64)
    for gene in GENES * genes:
        keys = keys << 16 | table[gene].chunk(0).indices.to_numpy()
    order = np.argsort(keys)
    return table.take(order), np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))


def write(table: pa.Table, path: Path) -> None:
    csv.write_csv(table, path, csv.WriteOptions(delimiter="\t", quoting_style="none"))


def write_pairs(out: Path, table: pa.Table, found: list[tuple[np.ndarray, ...]]) -> None:
    first, second, distance = map(np.concatenate, zip(*found, strict=True))
    pairs = table.take(first).rename_columns({"junction_aa": "junction_aa_1"})
    pairs = pairs.append_column("junction_aa_2", table["junction_aa"].take(second))
    write(pairs.append_column("distance", [distance]), out / "pairs.tsv")
