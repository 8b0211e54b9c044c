"""Classifying repertoires, with error estimates that can be trusted."""

from gpurep.lazy import lazy_names
from gpurep.learn.classifying import classify
from gpurep.learn.model import Model
from gpurep.learn.predicting import predict
from gpurep.learn.result import Classification

__all__ = [
    "Classification",
    "EliminationClassifier",
    "Model",
    "RepertoireClassifier",
    "classify",
    "predict",
]

__getattr__ = lazy_names(__name__, dict.fromkeys(__all__, "estimators"))
