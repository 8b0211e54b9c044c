"""Complete linkage within each group of clonotypes (Shemesh 2021, 2.3.3)."""

import numpy as np

from gpurep.clustering.clonotypes import Clonotypes, region_trim
from gpurep.errors import InputError
from gpurep.progress import stage
from gpurep_kernels.clustering.linkage import complete_linkage
from gpurep_kernels.device import Device


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold}; give 0 to 1 (0.15 for 15%).")


def allowed_mismatches(threshold: float, lengths: np.ndarray) -> np.ndarray:
    """The most mismatches within `threshold`; 0.15 of 20 is 3, however the product rounds."""
    return np.floor(threshold * lengths + 1e-9).astype(np.int64)


def link(
    clonotypes: Clonotypes, threshold: float, device: Device, region: str = "junction"
) -> np.ndarray:
    """Each clonotype's cluster, numbered from 0 in the order of their first members."""
    check_threshold(threshold)
    trim = region_trim(region)
    labels, clusters = np.empty(len(clonotypes), np.int32), 0
    work = float(np.square(np.diff(clonotypes.group_offsets), dtype=float).sum())
    with stage(f"Clustering at {threshold:g}", work) as advance:
        for batch in clonotypes.batches(device, trim):
            batch_work = float(np.square(np.diff(batch.offsets), dtype=float).sum())
            found = complete_linkage(
                device,
                batch.packed,
                batch.offsets,
                allowed_mismatches(threshold, batch.lengths),
                least_distance=0 if trim else 1,
                advance=lambda share: advance(share * batch_work),  # noqa: B023
            )
            found = device.get(found)
            labels[batch.start : batch.start + len(found)] = found + clusters
            clusters += int(found.max()) + 1
    return labels
