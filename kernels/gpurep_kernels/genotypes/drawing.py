"""Draws genotypes from blocks of 64 ancestral haplotypes, by hashing, in any order."""

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import width_of
from gpurep_kernels.kernel import Array, heavy_kernel
from gpurep_kernels.primitives import mix

BLOCK = 16  # variants between recombinations


@heavy_kernel
def _draw(
    index: int, alleles: Array, people: Array, salt: np.uint64, missing: np.uint64, out: Array
) -> None:
    block, w = index // out.shape[1], index % out.shape[1]
    key, six = mix(salt + np.uint64(block)), np.uint64(58)
    for person in range(16 * w, min(16 * w + 16, len(people))):
        first, second = mix(key ^ people[person, 0]) >> six, mix(key ^ people[person, 1]) >> six
        luck, shift = mix(~key ^ np.uint64(person)), np.uint64(2 * (person % 16))
        for variant in range(block * BLOCK, min((block + 1) * BLOCK, len(out))):
            carried = alleles[variant, people[person, 2]]
            a, b = (carried >> first) & np.uint64(1), (carried >> second) & np.uint64(1)
            code = np.uint64(3) - a - b - (a & b)
            luck = luck * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            out[variant, w] |= (np.uint64(1) if luck < missing else code) << shift


def draw_genotypes(
    device: Device, alleles: np.ndarray, people: np.ndarray, seed: int, missing: float
) -> np.ndarray:
    """Words for `people`, each of two genome numbers and a population.

    `alleles` is variants x populations, with a bit for each ancestor that has the first allele.
    Two people with a genome number in common share a haplotype everywhere.
    """
    out = device.xp.zeros((len(alleles), width_of(len(people))), np.uint32)
    salt = np.random.default_rng(seed).integers(1 << 62, dtype=np.uint64)
    arrays = device.put(alleles), device.put(people.astype(np.uint64))
    count = -(-len(alleles) // BLOCK) * out.shape[1]
    device.launch(_draw, count, *arrays, salt, np.uint64(missing * 2.0**64), out)
    return device.get(out)
