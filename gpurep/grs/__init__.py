"""Genomic risk scores, from raw genotypes to follow-up tests (Abraham 2015). For research only."""

from importlib import import_module
from typing import Any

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpurep.grs' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
