"""Samples as matrices. Each encoder is a scikit-learn transformer of `Repertoires`."""

from importlib import import_module
from typing import Any

from gpurep.features.repertoires import Repertoires

__all__ = [
    "AnnotationEncoder",
    "AtchleyEncoder",
    "ClusterEncoder",
    "EqualDepth",
    "KmerEncoder",
    "PlacedKmerEncoder",
    "Repertoires",
]


def __getattr__(name: str) -> Any:
    """The transformers load on first use, since scikit-learn is slow to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.transformers"), name)
