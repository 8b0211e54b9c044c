"""The classifiers as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from gpurep.backend import Backend, resolve
from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.features.repertoires import check_repertoires
from gpurep.io.names import listed
from gpurep.learn.elimination import EliminationLearner, Selection
from gpurep.learn.preparation import prepare
from gpurep.learn.recipes import preset_name
from gpurep.learn.solver import choose_solver
from gpurep.learn.training import Training, selection_of
from gpurep.store import Filters

CORE_SECONDS_A_ROW = 3e-6


class _Binary(ClassifierMixin, BaseEstimator):
    """The second of the two sorted `classes_` is the case."""

    def decision_function(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return np.column_stack([expit(-scores), expit(scores)])

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.sparse = False, True
        return tags

    def _cases(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, is_case = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                f"class(es): {listed(self.classes_)}."
            )
        return is_case.astype(bool)


class RepertoireClassifier(_Binary):
    """All of `classify`'s model, from `Repertoires` to probabilities.

    The parameters are those of `classify`. The fitted `model_` can be saved for `predict`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        depth: int | str | None = None,
        keep: int | str | None = None,
        solver: str = "auto",
        seed: int = 0,
        backend: Backend = "auto",
    ) -> None:
        self.preset, self.depth, self.keep = preset, depth, keep
        self.solver, self.seed, self.backend = solver, seed, backend

    def fit(self, X: Repertoires, y: Any) -> Self:
        check_repertoires(X)
        check_consistent_length(X, y)
        preset = preset_name(self.preset)
        selection = selection_of(preset, self.keep, self.seed)
        device = resolve(self.backend, core_seconds=CORE_SECONDS_A_ROW * X.rows)
        preparation, X, reasons = prepare(X, preset, self.depth, self.seed, Filters())
        is_case = self._cases(np.asarray(y)[reasons == ""])
        labels = str(self.classes_[0]), str(self.classes_[1])
        training = Training.on(X, preparation, selection, device, preset)
        self.model_ = training.model(is_case, labels, choose_solver(self.solver, device))
        return self

    def decision_function(self, X: Repertoires) -> np.ndarray:
        check_is_fitted(self)
        cost = CORE_SECONDS_A_ROW * X.rows
        return self.model_.log_odds(X, resolve(self.backend, core_seconds=cost))


class EliminationClassifier(_Binary):
    """The classifier of Shemesh 2021, 2.4, for any matrix of samples x features.

    Parameters
    ----------
    top
        Features that pass from the forests to elimination.
    keep
        Features that elimination leaves, or ``"cv"`` for the number with the best F1 over 5 folds.
    purity
        Use only features whose carriers are at least this much of one class. The paper asks 0.7
        of clusters.
    trees, folds
        One forest of `trees` is grown without each of `folds` folds, and their importances added.
    C
        The inverse strength of the L2 penalty on z-scored features.

    Attributes
    ----------
    support_, coef_, intercept_
        The features kept, and the model of the features as given (not of their z-scores).
    """

    def __init__(
        self,
        *,
        top: int = 1000,
        keep: int | str = 300,
        purity: float = 0.0,
        trees: int = 100,
        folds: int = 10,
        C: float = 1.0,
        solver: str = "auto",
        seed: int = 0,
        backend: Backend = "auto",
    ) -> None:
        self.top, self.keep, self.purity, self.trees, self.folds = top, keep, purity, trees, folds
        self.C, self.solver, self.seed, self.backend = C, solver, seed, backend

    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """`subjects`, if samples share any, keeps them together in folds and purity."""
        X, y = validate_data(self, X, y, accept_sparse="csc", dtype=np.float64)
        is_case = self._cases(y)
        check_consistent_length(y, subjects)
        codes = np.arange(len(y)) if subjects is None else pd.factorize(np.asarray(subjects))[0]
        selection = Selection(self.top, self.keep, self.trees, self.folds, self.C, self.seed)
        device = resolve(self.backend, core_seconds=None if self.solver == "cuml" else 0)
        least, purity = np.zeros(X.shape[1], np.int64), np.full(X.shape[1], float(self.purity))
        learner = EliminationLearner(sparse.csc_array(X), codes, least, purity, selection, device)
        linear = learner.fit_all(is_case, choose_solver(self.solver, device))
        self.coef_, self.intercept_ = linear.weights[None], np.array([linear.intercept])
        self.support_ = linear.weights != 0
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return X @ self.coef_[0] + self.intercept_[0]
