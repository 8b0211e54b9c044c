"""Classifying repertoires, with error estimates that can be trusted."""

from gpurep.learn.classifying import classify
from gpurep.learn.estimators import EliminationClassifier, RepertoireClassifier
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
