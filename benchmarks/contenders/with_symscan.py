# /// script
# requires-python = ">=3.11"
# dependencies = ["symscan>=0.8", "numpy", "pyarrow"]
# ///
"""SymScan, which finds neighbours by hashing variants of each junction."""

import os
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import symscan
from junctions import clonotypes, write_pairs
from protocol import on_all_cores, serve, timed


def neighbors(out: Path, rows: str, radius: int, genes: bool) -> None:
    def within(span: tuple[int, int]) -> tuple:
        start, stop = span
        first, second, distance = symscan.get_neighbors_within(texts[start:stop], radius, "hamming")
        return first + start, second + start, distance

    with timed():
        table, edges = clonotypes(rows, genes)
        texts = table["junction_aa"].to_pylist()
        spans = [(start, stop) for start, stop in pairwise(edges.tolist()) if stop - start > 1]
        # Its own threads suit a few large groups, and processes suit many small ones.
        if genes:
            os.environ["RAYON_NUM_THREADS"] = "1"
        found = on_all_cores(within, spans) if genes else list(map(within, spans))
    write_pairs(out, table, found)


if __name__ == "__main__":
    serve(f"SymScan {version('symscan')}", neighbors)
