"""Genomic risk scores, from raw genotypes to follow-up tests (Abraham 2015). For research only."""

from gpurep.lazy import lazy_names

# Loaded on first use, so that each command imports only what it needs.
_HOMES = {
    "Genotypes": "genotypes",
    "evaluate": "evaluation",
    "hla": "heterodimers",
    "load": "loading",
    "merge": "merging",
    "pca": "ancestry",
    "qc": "quality",
    "related": "relatedness",
    "score": "scoring",
    "simulate": "simulation",
    "train": "training",
}
__all__ = [*_HOMES]
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
