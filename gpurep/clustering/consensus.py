"""What describes a cluster: its members, its subjects and its central junction."""

import numpy as np
import pyarrow as pa

from gpurep.clustering.clonotypes import Clonotypes
from gpurep.io.arrays import text_column
from gpurep_kernels.clustering import consensus as kernels
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged


def members_by_cluster(labels: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Clonotypes sorted by cluster, and where each cluster starts. Label -1 is left out."""
    xp, on_device = device.xp, device.put(labels)
    kept = xp.flatnonzero(on_device >= 0)
    clusters = on_device[kept]
    # Sorting one packed key is several times faster than a stable argsort.
    members = xp.sort((clusters.astype(np.int64) << 32) | kept).astype(np.int32)
    return device.get(members), np.append(0, np.bincount(device.get(clusters)).cumsum())


def count_subjects(
    read_clusters: np.ndarray, read_subjects: np.ndarray, clusters: int, device: Device
) -> np.ndarray:
    """The number of different subjects among each cluster's reads."""
    xp = device.xp
    keys = xp.sort((device.put(read_clusters).astype(np.int64) << 32) | device.put(read_subjects))
    different = xp.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
    return np.bincount(device.get((different >> 32).astype(np.int32)), minlength=clusters)


def consensus(
    clonotypes: Clonotypes, members: np.ndarray, offsets: np.ndarray, device: Device
) -> pa.Array:
    """For each cluster of `members_by_cluster`, the junction nearest to all its clonotypes."""
    junctions = Ragged(*map(device.put, clonotypes.junctions))
    centres = kernels.consensus(device, junctions, device.put(members), device.put(offsets))
    return text_column(*map(device.get, centres))
