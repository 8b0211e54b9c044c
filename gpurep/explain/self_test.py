"""Tiny fixed problems that launch every explaining kernel, for `doctor` to compare."""

from collections.abc import Callable

import numpy as np

from gpurep.learn.self_test import ROLES, VALUES
from gpurep_kernels.device import Device
from gpurep_kernels.explaining.pooling import descend
from gpurep_kernels.explaining.running_sum import enrichment_scores


def _running_sums(device: Device) -> tuple[np.ndarray, ...]:
    orders = np.argsort(VALUES.T, axis=1, kind="stable")
    return (enrichment_scores(device, orders, np.arange(8.0, 0, -1)[None], np.arange(8) % 3),)


def _instances(device: Device) -> tuple[np.ndarray, ...]:
    shares = (VALUES + 0.1) / (VALUES + 0.1).sum(axis=1, keepdims=True)
    arrays = device.put(shares), device.put(np.cos(np.arange(10.0)).reshape(5, 2))
    return tuple(descend(device, *arrays, ROLES, np.eye(2)))


CHECKS: dict[str, Callable[[Device], tuple[np.ndarray, ...]]] = {
    "set enrichment": _running_sums,
    "multiple instances": _instances,
}
