"""Genotypes with linkage disequilibrium, an HLA-like locus and known effects on a disease."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.drawing import BLOCK, draw_genotypes
from gpurep_kernels.genotypes.packing import by_code, pack, sum_variants

MOST_CALLS = 20_000_000_000
LOCUS_START, LOCUS_VARIANTS = 32_400_000, 40
HLA_SHARE = 0.3  # of the liability's variance
NEIGHBOUR_CORRELATION, DRIFT = 0.85, 0.2
# DQA1, DQB1, frequency, effect on liability.
HAPLOTYPES = pd.DataFrame(
    [
        ("05:01", "02:01", 0.27, 1.0),
        ("02:01", "02:02", 0.12, 0.35),
        ("03:01", "03:02", 0.11, 0.45),
        ("05:05", "03:01", 0.12, 0.1),
        ("01:02", "06:02", 0.19, 0.0),
        ("01:01", "05:01", 0.15, 0.0),
        ("04:01", "04:02", 0.04, 0.0),
    ],
    columns=["dqa1", "dqb1", "frequency", "effect"],
)
# The locus's first variants stand for Monsuur's tags: alleles, and the haplotypes with the first.
TAGS = {
    "rs2187668": ("T", "C", [0]),
    "rs2395182": ("T", "G", [0, 1, 2, 3, 6]),
    "rs7775228": ("C", "T", [1, 6]),
    "rs4713586": ("G", "A", [6]),
    "rs7454108": ("C", "T", [2]),
    "rs4639334": ("A", "G", [3]),
}
ALLELE_PAIRS = np.array([list(pair) for pair in ("AG", "GA", "CT", "TC", "AC", "GT", "AT", "CG")])


@dataclass(frozen=True)
class SimulatedGenotypes:
    """`variants` has each one's true `effect` an allele, and `people` their HLA types."""

    words: np.ndarray
    variants: pd.DataFrame
    people: pd.DataFrame


def simulate_genotypes(
    device: Device,
    people: int,
    variants: int,
    *,
    causal: int,
    heritability: float,
    populations: int,
    relatives: int,
    missing: float,
    seed: int,
) -> SimulatedGenotypes:
    """See `gpurep.grs.simulate`."""
    others = variants - LOCUS_VARIANTS
    for wrong, remedy in (
        (people < 10 or variants < 100, "at least 10 people and 100 variants"),
        (people * variants > MOST_CALLS, f"at most {MOST_CALLS:,} people x variants"),
        (not 0 <= causal <= others, f"0 to {others:,} causal variants"),
        (not 0 <= heritability <= 1 - HLA_SHARE, f"a heritability of 0 to {1 - HLA_SHARE:g}"),
        (not 1 <= populations <= 20, "1 to 20 populations"),
        (not 0 <= relatives <= people // 2, f"0 to {people // 2:,} relatives"),
        (not 0 <= missing < 1, "a missing share from 0 to below 1"),
    ):
        if wrong:
            raise InputError(f"These genotypes cannot be simulated. Give {remedy}.")
    random = np.random.default_rng([seed, 0x6E0])
    genomes = np.arange(2 * people).reshape(people, 2)
    genomes[people - relatives :, 0] = genomes[:relatives, 0]  # children of the first people
    population = genomes[:, 0] // 2 % populations
    alleles = _ancestors(random, variants, populations)
    words = draw_genotypes(device, alleles, np.column_stack([genomes, population]), seed, missing)

    table = _variant_table(random, variants)
    locus = np.flatnonzero(table["chromosome"] == "6")[0] + np.arange(LOCUS_VARIANTS)
    kinds = random.choice(len(HAPLOTYPES), 2 * people, p=HAPLOTYPES["frequency"])[genomes]
    words[locus] = _locus(random, kinds)
    table.loc[locus[: len(TAGS)], ["id", "allele1", "allele2"]] = [
        [name, first, second] for name, (first, second, _) in TAGS.items()
    ]

    chosen = random.choice(np.setdiff1d(np.arange(variants), locus), causal, replace=False)
    frequency, effects = np.bitwise_count(alleles[chosen, 0]) / 64, random.normal(size=causal)
    tables = by_code(effects[:, None] * np.arange(3), 2 * frequency * effects)
    genetic = sum_variants(device, device.put(words[chosen]), tables, people)
    scale = np.sqrt(heritability) / (genetic.std() or 1)
    table.loc[chosen, "effect"] = effects * scale
    of_hla = HAPLOTYPES["effect"].to_numpy()[kinds].sum(axis=1)
    liability = genetic * scale + of_hla * np.sqrt(HLA_SHARE) / (of_hla.std() or 1)
    liability += random.normal(size=people) * np.sqrt(max(0, 1 - HLA_SHARE - heritability))
    names = [f"P{number:05}" for number in range(1, people + 1)]
    types = {
        f"{gene}_{copy + 1}": HAPLOTYPES[gene].to_numpy()[kinds[:, copy]]
        for gene in ("dqa1", "dqb1")
        for copy in range(2)
    }
    status = np.where(liability > np.quantile(liability, 0.6), 2, 1)
    known = {"fid": names, "iid": names, "status": status, "population": population + 1}
    return SimulatedGenotypes(words, table, pd.DataFrame(known | types))


def _ancestors(random: np.random.Generator, variants: int, populations: int) -> np.ndarray:
    """A variant's carriers rank highest in a trait that changes little from one to the next."""
    trait = random.standard_normal((-(-variants // BLOCK), BLOCK, 64), np.float32)
    for step in range(1, BLOCK):
        trait[:, step] *= np.sqrt(1 - NEIGHBOUR_CORRELATION**2)
        trait[:, step] += NEIGHBOUR_CORRELATION * trait[:, step - 1]
    trait, bars = trait.reshape(-1, 64)[:variants], random.uniform(0, 1.4, (variants, 1))
    carried = [
        np.packbits(trait > bars + DRIFT * random.normal(size=bars.shape), axis=1).view(np.uint64)
        for _ in range(populations)
    ]
    return np.hstack(carried) | np.uint64(1) << random.integers(64, size=bars.shape, dtype="u8")


def _variant_table(random: np.random.Generator, variants: int) -> pd.DataFrame:
    sizes = np.full(22, (variants - LOCUS_VARIANTS) // 22)
    sizes[5] += variants - sizes.sum()
    within = np.concatenate([np.arange(size) for size in sizes])
    pairs = ALLELE_PAIRS[random.integers(len(ALLELE_PAIRS), size=variants)]
    columns = {
        "chromosome": np.repeat(np.arange(1, 23).astype(str), sizes),
        "id": [f"sim{number}" for number in range(1, variants + 1)],
        "position": LOCUS_START + 2000 * within,
    }
    return pd.DataFrame(columns).assign(allele1=pairs[:, 0], allele2=pairs[:, 1], effect=0.0)


def _locus(random: np.random.Generator, kinds: np.ndarray) -> np.ndarray:
    """Words of variants that follow the haplotypes: the tags exactly, the rest with some noise."""
    carried = random.random((LOCUS_VARIANTS, len(HAPLOTYPES))) < 0.35
    for row, (_, _, haplotypes) in enumerate(TAGS.values()):
        carried[row] = np.isin(np.arange(len(HAPLOTYPES)), haplotypes)
    alleles = carried[:, kinds]
    alleles[len(TAGS) :] ^= random.random(alleles[len(TAGS) :].shape) < 0.05
    return pack(np.array([3, 2, 0], np.uint8)[alleles.sum(axis=2)])
