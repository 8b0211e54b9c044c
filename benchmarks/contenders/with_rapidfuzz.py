# /// script
# requires-python = ">=3.11"
# dependencies = ["rapidfuzz>=3.10", "numpy", "pyarrow"]
# ///
"""RapidFuzz, which measures every pair: here one triangle of each group, in strips."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import rapidfuzz
from junctions import clonotypes, write_pairs
from protocol import on_all_cores, serve, timed
from rapidfuzz import distance, process

STRIP = 256


def neighbors(out: Path, rows: str, radius: int, genes: bool) -> None:
    def within(span: tuple[int, int]) -> tuple:
        start, stop = span
        others = texts[start:stop]
        matrix = process.cdist(
            others[:STRIP],
            others,
            scorer=distance.Hamming.distance,
            score_cutoff=radius,
            dtype=np.uint8,
        )
        first, second = np.divmod(np.flatnonzero(matrix <= radius), len(others))
        first, second = first[first < second], second[first < second]
        return first + start, second + start, matrix[first, second]

    with timed():
        table, edges = clonotypes(rows, genes)
        texts, groups = table["junction_aa"].to_pylist(), pairwise(edges.tolist())
        spans = [(at, stop) for start, stop in groups for at in range(start, stop - 1, STRIP)]
        found = on_all_cores(within, spans)
    write_pairs(out, table, found)


if __name__ == "__main__":
    serve(f"RapidFuzz {rapidfuzz.__version__}", neighbors)
