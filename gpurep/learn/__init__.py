"""Classifying repertoires, with error estimates that can be trusted."""

from importlib import import_module
from typing import Any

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


def __getattr__(name: str) -> Any:
    """The estimators load on first use, since scikit-learn is slow to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.estimators"), name)
