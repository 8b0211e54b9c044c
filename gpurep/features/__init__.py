"""Samples as matrices. Each encoder is a scikit-learn transformer of `Repertoires`."""

from gpurep.features.annotations import AnnotationEncoder
from gpurep.features.clusters import ClusterEncoder
from gpurep.features.depth import EqualDepth
from gpurep.features.kmers import AtchleyEncoder, KmerEncoder
from gpurep.features.placed import PlacedKmerEncoder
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
