"""A locus's germline segments as arrays, and how often each is used."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpurep.germline import BASES, GENETIC_CODE, Allele, alleles

RESIDUES = np.frombuffer(GENETIC_CODE.encode(), np.uint8)
LOCI = ("IGH", "IGK", "IGL")

# Round percentages, in the range seen in human blood. Genes that are not listed are not used.
USAGE = {
    "IGHV": """3-23:9 4-34:6.5 1-69:6 3-30:6 4-59:5.5 4-39:5.5 1-2:4.5 1-18:4.5 3-7:4 3-21:4
        3-48:3.5 3-33:3.5 5-51:3.5 1-46:2.5 3-15:2.5 3-9:2.5 1-8:2 3-11:2 3-74:2 4-31:2 4-4:2
        3-30-3:2 2-5:1.5 3-53:1.5 4-61:1.5 1-3:1.5 6-1:1 3-49:1 4-30-4:1 1-24:1 3-66:0.8 2-70:0.6
        4-38-2:0.6 3-13:0.5 2-26:0.5 3-64:0.4 3-73:0.4 5-10-1:0.4 7-4-1:0.4 4-30-2:0.4 3-43:0.3
        3-20:0.3 3-72:0.2 1-58:0.2""",
    "IGHD": """3-10:12 3-22:11 2-2:8 3-3:8 6-19:7.5 6-13:7.5 1-26:6.5 2-15:6 4-17:5 5-18:4 3-16:4
        3-9:3.5 5-12:3 6-6:3 2-21:2.5 5-24:2.5 4-23:2 2-8:1.5 1-1:1.5 1-7:1.2 7-27:1 4-11:1""",
    "IGHJ": "4:47 6:24 5:13 3:12 2:2.5 1:1.5",
    "IGKV": """3-20:17 1-39:15 3-11:10 3-15:10 1-5:10 4-1:9 2-28:6 1-33:6 1-12:3 1-9:3 2-30:3 1-27:2
        1-17:2 1-16:1.5 1-6:1 1-8:1 2-24:1""",
    "IGKJ": "1:30 2:25 4:23 3:12 5:10",
    "IGLV": """2-14:16 1-40:10 1-44:9 3-1:9 1-51:8 3-21:8 1-47:6 2-23:6 3-25:5 2-8:5 2-11:4 3-19:4
        6-57:2 3-10:2 8-61:1.5 4-69:1.5 7-46:1 7-43:1""",
    "IGLJ": "2:42 3:36 1:20 7:2",
}


class Segments(NamedTuple):
    """Alleles as rows of base codes (places in BASES)."""

    bases: np.ndarray
    lengths: np.ndarray
    anchors: np.ndarray


def encode(bases: str) -> np.ndarray:
    return np.array([BASES.index(base) for base in bases], np.uint8)


@cache
def gene_usage(segment: str) -> dict[str, float]:
    pairs = (entry.split(":") for entry in USAGE.get(segment, "").split())
    return {segment + gene: float(percent) for gene, percent in pairs}


@cache
def used_alleles(segment: str) -> tuple[Allele, ...]:
    """The alleles that can be drawn. Light chains have no D, so they get one that is empty."""
    used = [allele for allele in alleles(segment) if allele.gene in gene_usage(segment)]
    if segment.endswith("V"):
        used = [allele for allele in used if not _has_stop(allele.bases[: allele.anchor])]
    return tuple(used) or (Allele("", "", 0),)


def _has_stop(bases: str) -> bool:
    return bool((RESIDUES[encode(bases).reshape(-1, 3) @ [16, 4, 1]] == ord("*")).any())


@cache
def segments(segment: str) -> Segments:
    used = used_alleles(segment)
    lengths = np.array([len(allele.bases) for allele in used])
    bases = np.zeros((len(used), lengths.max() + 1), np.uint8)
    for row, allele in zip(bases, used, strict=True):
        row[: len(allele.bases)] = encode(allele.bases)
    return Segments(bases, lengths, np.array([allele.anchor for allele in used]))


def personal_usage(
    segment: str, random: np.random.Generator, spread: float, folds: dict[str, float]
) -> np.ndarray:
    """One subject's weight for each of `used_alleles`: two alleles a gene, the first commonest."""
    genes = np.array([allele.gene for allele in used_alleles(segment)])
    weights = np.zeros(len(genes))
    for gene, percent in gene_usage(segment).items():
        rows = np.flatnonzero(genes == gene)
        carried = rows[(random.geometric(0.6, 2) - 1) % len(rows)]
        np.add.at(weights, carried, percent * folds.get(gene, 1) * random.lognormal(0, spread))
    return weights if weights.any() else weights + 1
