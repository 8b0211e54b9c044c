"""Tiny fixed problems that launch every learning kernel, for `doctor` to compare across devices."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gpurep.learn.solver import fit_cuml, newton
from gpurep_kernels.clustering.centres import file_centres, search_centres
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, pack
from gpurep_kernels.learning.burden import burden_scores
from gpurep_kernels.learning.columns import Columns, put_columns
from gpurep_kernels.learning.contrasts import Cohort, contrast_scores
from gpurep_kernels.learning.elimination import eliminate
from gpurep_kernels.learning.forest import importances
from gpurep_kernels.learning.kmers import count_kmers

SUBJECTS = np.array([0, 0, 1, 2, 3, 4, 5, 6])
ROLES = np.array([[1, 0, 1, 0, 1, 0, -1, -1], [-1, -1, 0, 0, 1, 1, 1, 0]], np.int8)
VALUES = np.maximum(np.sin(np.arange(40.0) ** 2).reshape(8, 5), 0)
JUNCTIONS = [b"CARDYW", b"CARDFW", b"CTTGGW", b"CAKXYW", b"CTSGGW"]


def _columns(device: Device, by_value: bool) -> Columns:
    csc = sparse.csc_array(VALUES)
    return put_columns(device, csc.indptr, csc.indices, csc.data, SUBJECTS, by_value=by_value)


def _junctions(device: Device) -> Ragged:
    letters = np.frombuffer(b"".join(JUNCTIONS), np.uint8)
    return Ragged(device.put(letters), device.put(np.cumsum([0, *map(len, JUNCTIONS)])))


def _assignment(device: Device) -> tuple[np.ndarray, ...]:
    planes = pack(device, _junctions(device), 6).planes
    sizes, lengths, radii = np.array([[2], [6], [1]])
    centres = file_centres(device, device.get(planes)[1:3], sizes, lengths, radii, crowd=0)
    return (search_centres(device, planes, np.zeros(5, np.int32), centres),)


def _kmers(device: Device) -> tuple[np.ndarray, ...]:
    edges, weights = np.array([0, 2, 5]), np.arange(1, 6)
    return (count_kmers(device, _junctions(device), edges, weights, "ADFGKRSTY", 2, 1, 3),)


def _contrasts(device: Device) -> tuple[np.ndarray, ...]:
    arrays = VALUES.astype(np.float32), np.append(0, np.bincount(SUBJECTS).cumsum()), np.arange(8)
    x, starts, members = map(device.put, arrays)
    return contrast_scores(device, Cohort(x, starts, members, 2), ROLES, describe=True)


def _burden(device: Device) -> tuple[np.ndarray, ...]:
    return burden_scores(device, _columns(device, False), SUBJECTS, ROLES, 2, describe=True)


def _forest(device: Device) -> tuple[np.ndarray, ...]:
    eligible, seeds = device.put(np.ones((2, 5), bool)), np.array([[1], [2]], np.uint64)
    found = importances(device, _columns(device, True), eligible, ROLES[:, None], seeds, trees=8)
    return (device.get(found),)


def _elimination(device: Device) -> tuple[np.ndarray, ...]:
    columns, features = _columns(device, True), np.arange(5)[None]
    return tuple(eliminate(device, columns, features, ROLES[:1], np.array([4]), trace=True))


CHECKS: dict[str, Callable[[Device], tuple[np.ndarray, ...]]] = {
    "cluster assignment": _assignment,
    "k-mer counts": _kmers,
    "class contrasts": _contrasts,
    "burden": _burden,
    "random forest": _forest,
    "feature elimination": _elimination,
}


def cuml_self_test() -> None:
    """Raise unless cuML's logistic regression agrees with the native solver."""
    labels, weights = np.arange(8) % 2 == 0, np.linspace(0.5, 1.5, 8)
    theirs = fit_cuml(VALUES, labels, weights, 2.0)
    ours = newton(VALUES[None], labels[None], weights[None], 2.0)[0]
    if (gap := np.abs(theirs - ours).max()) > 1e-4:
        raise ArithmeticError(f"cuML's coefficients differ from the native solver's by {gap:.1e}")
