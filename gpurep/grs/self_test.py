"""Tiny fixed problems that launch every genotype kernel, for `doctor` to compare across devices."""

from collections.abc import Callable

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.genotypes import packing
from gpurep_kernels.genotypes.drawing import draw_genotypes
from gpurep_kernels.genotypes.exact import hardy_weinberg
from gpurep_kernels.genotypes.pairs import relationships
from gpurep_kernels.genotypes.path import Path
from gpurep_kernels.genotypes.thinning import thin

PEOPLE = 20
WORDS = packing.pack(
    (np.sin(np.arange(4.0 * PEOPLE) ** 2) * 2 + 2).astype(np.uint8).reshape(4, -1) % 4
)
TABLES = packing.by_code(np.tile([-1.0, 0.25, 1.5], (4, 1)), 0)
EVERYONE = np.ones((1, PEOPLE), bool)


def _calls(device: Device) -> tuple[np.ndarray, ...]:
    words = device.put(WORDS)
    counts = packing.count_calls(device, words, EVERYONE)[0]
    return (
        counts,
        hardy_weinberg(device, counts),
        packing.count_missing(device, words, PEOPLE),
        packing.sum_variants(device, words, TABLES, PEOPLE),
        device.get(packing.select_people(device, words, np.arange(3, PEOPLE))),
        thin(device, words, EVERYONE[0], np.zeros(4, int), np.full(4, 0.3), 0.02),
    )


def _relationships(device: Device) -> tuple[np.ndarray, ...]:
    return (device.get(relationships(device, device.put(WORDS), TABLES, 3, lambda _: None)),)


def _sparse_models(device: Device) -> tuple[np.ndarray, ...]:
    path = Path(device, device.put(WORDS), TABLES, np.arange(PEOPLE) % 3 == 0, EVERYONE, "squared")
    solution = path.solve(0.6 * path.largest)
    return solution.variants, solution.betas


def _drawing(device: Device) -> tuple[np.ndarray, ...]:
    alleles = np.arange(1, 5, dtype=np.uint64)[:, None] * np.uint64(0x1E3779B97F4A7C15)
    people = np.arange(3 * PEOPLE).reshape(-1, 3) * [1, 1, 0]
    return (draw_genotypes(device, alleles, people, 0, 0.1),)


CHECKS: dict[str, Callable[[Device], tuple[np.ndarray, ...]]] = {
    "genotype counts": _calls,
    "genetic relationships": _relationships,
    "sparse models": _sparse_models,
    "simulated genotypes": _drawing,
}
