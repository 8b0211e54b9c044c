# /// script
# requires-python = ">=3.11"
# dependencies = ["scirpy>=0.22", "pyarrow"]
# ///
"""scirpy's Hamming metrics, and its reader of AIRR tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import scirpy
from junctions import clonotypes, write_pairs
from protocol import THREADS, on_all_cores, serve, timed
from scirpy.ir_dist import metrics

GPU_WIDTH = 2000  # neighbours of one junction; a million times this must fit in 32 bits


def neighbors(out: Path, rows: str, radius: int, genes: bool, variant: str) -> None:
    """As in scirpy's own pipeline, all junctions are compared, and genes are checked afterwards."""
    if variant == "gpu":
        import cupy

        cupy.zeros(1)  # starts CUDA
    with timed():
        table, edges = clonotypes(rows, genes)
        texts = np.array(table["junction_aa"].to_pylist())
        if variant == "gpu":
            metric = metrics.GPUHammingDistanceCalculator(cutoff=radius, gpu_block_width=GPU_WIDTH)
        else:
            metric = metrics.HammingDistanceCalculator(n_jobs=THREADS, cutoff=radius)
        matrix = metric.calc_dist_mat(texts).tocoo()
        group = np.arange(len(edges) - 1).repeat(np.diff(edges))
        kept = (matrix.row < matrix.col) & (group[matrix.row] == group[matrix.col])
    write_pairs(out, table, [(matrix.row[kept], matrix.col[kept], matrix.data[kept] - 1)])


def load(out: Path, sheet: str) -> None:
    def cells(name: str) -> int:  # read_airr needs cells, so each read is one
        table = pd.read_csv(Path(sheet).parent / name, sep="\t")
        return len(scirpy.io.read_airr(table.assign(cell_id=table.index.astype(str))))

    with timed():
        sizes = on_all_cores(cells, pd.read_csv(sheet, sep="\t")["file"].tolist())
    np.save(out / "answer.npy", sizes)


if __name__ == "__main__":
    serve(f"scirpy {scirpy.__version__}", neighbors, load)
