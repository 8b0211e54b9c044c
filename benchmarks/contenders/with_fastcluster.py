# /// script
# requires-python = ">=3.11"
# dependencies = ["fastcluster>=1.3", "scipy", "pyarrow"]
# ///
"""Complete linkage of each group by fastcluster or SciPy, with the largest groups first."""

from itertools import pairwise
from pathlib import Path

import fastcluster
import numpy as np
import scipy
from junctions import clonotypes, write
from protocol import on_all_cores, serve, timed
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist


def linkage(out: Path, rows: str, threshold: float, variant: str) -> None:
    def cut(span: tuple[int, int]) -> np.ndarray:
        letters = np.frombuffer("".join(texts[slice(*span)]).encode(), np.uint8)
        distances = pdist(letters.reshape(span[1] - span[0], -1), "hamming")
        if variant == "scipy":
            tree = hierarchy.linkage(distances, "complete")
        else:
            tree = fastcluster.linkage(distances, "complete", preserve_input=False)
        return span[0] + hierarchy.fcluster(tree, threshold + 1e-9, "distance") - 1

    with timed():
        table, edges = clonotypes(rows, True)
        texts, labels = table["junction_aa"].to_pylist(), np.arange(len(table))
        spans = [(start, stop) for start, stop in pairwise(edges.tolist()) if stop - start > 1]
        spans.sort(key=lambda span: span[0] - span[1])
        for span, found in zip(spans, on_all_cores(cut, spans), strict=True):
            labels[slice(*span)] = found
    write(table.append_column("cluster_id", [labels]), out / "members.tsv")


if __name__ == "__main__":
    serve(f"fastcluster {fastcluster.__version__} with SciPy {scipy.__version__}", linkage)
