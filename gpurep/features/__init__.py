"""Samples as matrices. Each encoder is a scikit-learn transformer of `Repertoires`."""

from gpurep.features.repertoires import Repertoires
from gpurep.lazy import lazy_names

__all__ = [
    "AnnotationEncoder",
    "AtchleyEncoder",
    "ClusterEncoder",
    "EqualDepth",
    "KmerEncoder",
    "PlacedKmerEncoder",
    "Repertoires",
]

__getattr__ = lazy_names(__name__, dict.fromkeys(__all__, "transformers"))
