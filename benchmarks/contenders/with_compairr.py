"""CompAIRR. Only the program is timed: it gets distinct clonotypes, and lists each pair twice."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
from junctions import clonotypes, write, write_pairs
from protocol import THREADS, reply, serve, timed
from pyarrow import csv


def neighbors(out: Path, rows: str, radius: int, genes: bool) -> None:
    table, _ = clonotypes(rows, genes)
    ones = np.ones(len(table), int)
    columns = {"repertoire_id": ones, "sequence_id": np.arange(len(table)), "duplicate_count": ones}
    columns |= {f"{gene}_call": table[f"{gene}_gene"] if genes else ones for gene in "vj"}
    write(pa.table(columns | {"junction_aa": table["junction_aa"]}), out / "quoted.tsv")
    (source := out / "in.tsv").write_bytes((out / "quoted.tsv").read_bytes().replace(b'"', b""))
    command = ["compairr", "--matrix", source, "--differences", radius, "--threads", THREADS]
    command += ["--pairs", out / "both.tsv", "--distance", *["--ignore-genes"] * (not genes)]
    with timed():
        subprocess.run(list(map(str, command)), check=True)
    reply["whole"] = reply["inside"]
    both = csv.read_csv(out / "both.tsv", parse_options=csv.ParseOptions(delimiter="\t"))
    first, second, distance = (
        both[name].to_numpy() for name in ("sequence_id_1", "sequence_id_2", "distance")
    )
    kept = first < second
    write_pairs(out, table, [(first[kept], second[kept], distance[kept])])


if __name__ == "__main__":
    told = subprocess.run(["compairr", "--version"], capture_output=True, text=True)
    serve(" ".join((told.stdout + told.stderr).split()[:2]), neighbors)
