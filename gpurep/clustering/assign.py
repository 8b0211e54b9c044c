"""Assigns clonotypes to clusters that were made earlier, or from other samples."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.clustering.clonotypes import Clonotypes, region_trim
from gpurep.clustering.linkage import allowed_mismatches
from gpurep.io.arrays import ragged
from gpurep_kernels.assign import nearest_centres
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, pack


def assign(
    clonotypes: Clonotypes,
    clusters: pd.DataFrame,
    threshold: float,
    device: Device,
    region: str = "junction",
) -> np.ndarray:
    """Each clonotype's row of `clusters`, or -1.

    A clonotype goes to the nearest consensus with its genes and length, if that is within
    `threshold`; the first row wins a tie. No clonotype's answer depends on the others.

    Parameters
    ----------
    clusters
        `v_gene`, `j_gene` and `consensus`. Genes are "" for clonotypes made without them.
    """
    trim = region_trim(region)
    groups = pd.MultiIndex.from_arrays(
        [
            clonotypes.group_lengths,
            np.array(clonotypes.v_names, object)[clonotypes.group_v],
            np.array(clonotypes.j_names, object)[clonotypes.group_j],
        ]
    )
    keys = [clusters["consensus"].str.len(), clusters["v_gene"], clusters["j_gene"]]
    group_of = groups.get_indexer(pd.MultiIndex.from_arrays(keys))
    order = np.argsort(group_of, kind="stable")
    edges = np.searchsorted(group_of[order], np.arange(len(groups) + 1))
    junctions = pa.array(clusters["consensus"].to_numpy(object)[order], pa.large_string())

    found, first = np.full(len(clonotypes), -1, np.int32), 0
    for batch in clonotypes.batches(device, trim):
        count = len(batch.lengths)
        starts, first = edges[first : first + count + 1], first + count
        if starts[0] == starts[-1]:
            continue
        centres = Ragged(*map(device.put, ragged(junctions[starts[0] : starts[-1]])))
        radii = allowed_mismatches(threshold, batch.lengths)
        nearest = nearest_centres(
            device,
            batch.packed,
            np.arange(count, dtype=np.int32).repeat(np.diff(batch.offsets)),
            pack(device, centres, int(clonotypes.group_lengths[first - 1]), trim),
            np.column_stack([starts[:-1] - starts[0], np.diff(starts), radii]),
        )
        hits = np.flatnonzero(nearest >= 0)
        found[batch.start + hits] = order[starts[0] + nearest[hits]]
    return found
