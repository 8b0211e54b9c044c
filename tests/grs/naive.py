"""Genotypes as plain numbers."""

import numpy as np
import pandas as pd

from gpurep.grs.genotypes import in_memory
from gpurep_kernels.genotypes.packing import pack


def random_dosages(variants, people, seed=0, missing=0.1):
    random = np.random.default_rng(seed)
    dosages = random.binomial(2, random.uniform(0.1, 0.9, (variants, 1)), (variants, people))
    return np.where(random.random(dosages.shape) < missing, np.nan, dosages)


def words_of(dosages):
    return pack(np.array([3, 2, 0, 1], np.uint8)[np.nan_to_num(dosages, nan=3).astype(int)])


def genotypes_of(dosages, alleles=None, ids=None, name="p"):
    count, people = np.shape(dosages)
    pairs = alleles or ["AG"] * count
    variants = pd.DataFrame(
        {
            "chromosome": "1",
            "id": ids or [f"rs{i}" for i in range(count)],
            "position": 100 * np.arange(1, count + 1),
            "allele1": [pair[0] for pair in pairs],
            "allele2": [pair[1] for pair in pairs],
        }
    )
    names = pd.DataFrame({"iid": [f"{name}{i}" for i in range(people)]})
    return in_memory(name, variants, names, words_of(np.array(dosages, float)))
