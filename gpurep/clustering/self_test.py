"""Tiny fixed problems on which `doctor` compares the GPU with the CPU."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gpurep.clustering.clonotypes import Clonotypes
from gpurep.clustering.consensus import consensus, count_subjects, members_by_cluster
from gpurep.clustering.linkage import link
from gpurep.clustering.neighbors import close_pairs
from gpurep.io.arrays import name_column, ragged
from gpurep_kernels.clustering.chains import Tuning
from gpurep_kernels.clustering.linkage import complete_linkage
from gpurep_kernels.clustering.sieve import masks_for, sorted_bands
from gpurep_kernels.device import Device

READS = 60


def _clonotypes(device: Device) -> Clonotypes:
    random = np.random.default_rng(0)
    middles = ["".join(random.choice(list("AGY"), 4)) for _ in range(READS)]
    reads = {
        "sample": random.integers(4, size=READS, dtype=np.int32),
        "count": np.ones(READS, np.int64),
        "v_gene": name_column(np.zeros(READS), ["IGHV3-23"]),
        "j_gene": name_column(np.zeros(READS), ["IGHJ4"]),
        "junction_aa": [f"CAR{m * (9 if i % 6 == 0 else 1)}FDYW" for i, m in enumerate(middles)],
    }
    return Clonotypes.from_reads(pa.table(reads), device)


def _neighbors(device: Device) -> tuple[np.ndarray, ...]:
    found = pa.concat_tables(close_pairs(_clonotypes(device), 2, 0, device))
    return tuple(column.to_numpy() for column in found.columns)


def _sieve(device: Device) -> tuple[np.ndarray, ...]:
    batch = next(_clonotypes(device).batches(device))
    count = int(batch.offsets[-1])
    roots, groups = (device.put(each(count, dtype=np.int32)) for each in (np.arange, np.zeros))
    found = sorted_bands(device, batch.packed.planes, roots, groups, 1, masks_for(1, 1))
    return tuple(device.get(array).copy() for band in found for array in band)


def _clusters(device: Device) -> tuple[np.ndarray, ...]:
    clonotypes = _clonotypes(device)
    labels = link(clonotypes, 0.4, device)
    centres = consensus(clonotypes, *members_by_cluster(labels, device), device)
    subjects = count_subjects(labels[clonotypes.of_read], clonotypes.read_samples, 0, device)
    return labels, subjects, *ragged(centres)


def _large_clusters(device: Device) -> tuple[np.ndarray, ...]:
    batch = next(_clonotypes(device).batches(device))
    limits, as_if_large = batch.lengths // 3, Tuning(thread=1, team=3, edge=1)
    labels = complete_linkage(device, batch.packed, batch.offsets, limits, tuning=as_if_large)
    return (device.get(labels),)


CHECKS: dict[str, Callable[[Device], tuple[np.ndarray, ...]]] = {
    "neighbours": _neighbors,
    "pigeonhole filter": _sieve,
    "complete linkage": _clusters,
    "large clusters": _large_clusters,
}
