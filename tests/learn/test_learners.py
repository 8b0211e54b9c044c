"""The learners, the estimators and the final fit."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from gpurep import Filters, InputError
from gpurep.cohort.contrast import contrast
from gpurep.features import AnnotationEncoder, ClusterEncoder, EqualDepth, Repertoires
from gpurep.learn import EliminationClassifier, RepertoireClassifier, solver
from gpurep.learn.depth_guard import goes_with_labels
from gpurep.learn.elimination import SIZE_FOLDS, EliminationLearner, Selection
from gpurep.learn.preparation import prepare
from gpurep.learn.self_test import cuml_self_test
from gpurep.learn.splits import holdout_roles
from gpurep.learn.training import Training


def exact(**options):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


def normal(samples, features, seed=0):
    random, y = np.random.default_rng(seed), np.arange(samples) % 2 == 0
    return random.normal(size=(samples, features)) + y[:, None] * (np.arange(features) < 4), y


def learner_of(x, device, least=0, purity=0.0, **settings):
    filters = np.full(x.shape[1], least), np.full(x.shape[1], purity)
    matrix, subjects = sparse.csc_array(x), np.arange(len(x))
    return EliminationLearner(matrix, subjects, *filters, Selection(**settings), device)


@pytest.fixture(
    scope="module", params=[None, Selection(top=8, keep=4, trees=10)], ids=["default", "paper"]
)
def training(request, planted, cpu):
    X = Repertoires.load(planted[0])
    preset = "shemesh" if request.param else "default"
    preparation, X, _ = prepare(X, preset, None, 0, Filters(min_reads=1))
    design = contrast(planted[0], "case")
    roles = holdout_roles(design, design.is_case[None], 10, seed=0)
    return Training.on(X, preparation, request.param, cpu, preset), roles


def test_a_fit_does_not_depend_on_its_lot(training):
    learner, roles = training[0].learner, training[1]
    together = learner.fit(roles, describe=True)
    for row in (0, 7):
        alone = learner.fit(roles[[row]], describe=True)
        np.testing.assert_allclose(alone.scores[0], together.scores[row], atol=1e-8)
        assert alone.selected[0].tolist() == together.selected[row].tolist()


def test_weights_give_the_held_out_scores(training):
    own, roles = training
    fits = own.learner_of(own.features).fit(roles, describe=True)
    offsets = fits.scores - fits.weights @ own.features.joined().T
    for offset, row in zip(offsets, roles, strict=True):
        assert np.ptp(offset[row < 0]) < 1e-3


def test_held_out_values_do_not_reach_the_model(training):
    own, roles = training[0], training[1][:1]
    features = own.features
    order = np.where(roles[0] < 0, np.flatnonzero(roles[0] == 1)[0], np.arange(roles.shape[1]))
    swapped = type(features)(
        features.blocks, [part[order] for part in features.parts], features.subjects
    )
    before, after = (own.learner_of(each).fit(roles, describe=True) for each in (features, swapped))
    assert before.weights.any()
    np.testing.assert_allclose(before.weights, after.weights, rtol=1e-9)


def test_the_papers_pipeline_selects_alike_on_every_device(cpu, gpu):
    x, y = normal(10, 7)
    roles = np.where(np.arange(10) < 8, y, -1).astype(np.int8)[None]
    settings = {"top": 4, "keep": 2, "trees": 4, "folds": 2}
    ours, theirs = (
        learner_of(x, each, **settings).fit(roles, describe=True) for each in (cpu, gpu)
    )
    assert ours.selected.sum() == 2
    assert ours.selected.tolist() == theirs.selected.tolist()
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-8)


def test_purity_and_subject_cut_offs_count_training_samples(cpu):
    roles = np.array([[1] * 7 + [0] * 7 + [-1] * 3], np.int8)
    carriers = {(7, 3, 0): True, (6, 3, 3): False, (0, 4, 0): True, (3, 0, 3): False}
    x = np.array([(np.arange(17) % 7 < np.repeat(key, [7, 7, 3])) for key in carriers]).T * 1.0
    selected = learner_of(x, cpu, least=4, purity=0.7).fit(roles, describe=True).selected
    assert selected[0].tolist() == list(carriers.values())


def test_the_number_of_features_equals_rfecv(cpu):
    x, y = normal(60, 14, seed=2)
    learner, roles = learner_of(x, cpu, keep="cv"), y.astype(np.int8)[None]
    inner = learner._inner(roles, learner._seeds(roles), SIZE_FOLDS)[0]
    peer = RFECV(
        make_pipeline(StandardScaler(), exact()),
        cv=[(np.flatnonzero(fold >= 0), np.flatnonzero(fold < 0)) for fold in inner],
        scoring="f1",
        importance_getter="named_steps.logisticregression.coef_",
    ).fit(x, y)
    assert 1 < peer.n_features_ < 14
    ours = EliminationClassifier(keep="cv").fit(x, y)
    assert ours.support_.tolist() == peer.support_.tolist()
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-7)


def test_the_matrix_classifier_passes_scikit_learns_checks():
    check_estimator(EliminationClassifier(), on_skip=None)


def test_estimators_work_in_pipelines(planted):
    X = Repertoires.load(planted[0])
    encoders = make_union(ClusterEncoder(0.15, 4), AnnotationEncoder(("j_gene",)))
    paper = make_pipeline(EqualDepth(), encoders, EliminationClassifier(top=10, keep=6, purity=0.7))
    for estimator in (paper, RepertoireClassifier()):
        assert (
            cross_val_score(estimator, X, X.samples["label"], cv=3, scoring="roc_auc").mean() > 0.85
        )


def test_depth_is_tested_against_training_labels_only():
    roles = np.array([[1] * 5 + [0] * 5 + [-1] * 10, [1, 0] * 5 + [-1] * 10], np.int8)
    assert goes_with_labels(np.arange(20.0)[None], roles).tolist() == [True, False]


@pytest.mark.parametrize(("features", "c"), [(1, 1.0), (60, 1.0), (5, 1e4)])
def test_newton_equals_scikit_learn(features, c):
    x, y = normal(30, features)
    weights = np.linspace(0.2, 2, 30)
    peer = exact(C=c).fit(x, y, sample_weight=weights)
    ours = solver.newton(x[None], y[None], weights[None], c)[0]
    np.testing.assert_allclose(ours, np.append(peer.coef_, peer.intercept_), atol=1e-6)


@pytest.fixture
def cuml(monkeypatch):
    """A stand-in with the keywords of cuML 26.10, whose objective is scikit-learn's."""

    def regression(*, C, tol, max_iter, output_type):
        return exact(C=C * module.error)

    module = ModuleType("cuml.linear_model")
    module.__spec__, module.LogisticRegression, module.error = (
        ModuleSpec("cuml", None),
        regression,
        1,
    )
    for name in ("cuml", "cuml.linear_model"):
        monkeypatch.setitem(sys.modules, name, module)
    return module


def test_cuml_is_used_on_a_gpu_and_checked_by_its_gradient(cuml, cpu, caplog):
    assert solver.choose_solver("auto", SimpleNamespace(name="gpu")) == "cuml"
    assert solver.choose_solver("auto", cpu) == "native"
    with pytest.raises(InputError, match="needs a GPU"):
        solver.choose_solver("cuml", cpu)
    problem = *normal(30, 5), np.ones(30), 1.0, "cuml"
    right, name = solver.fit_final(*problem)
    assert name == "cuml"
    cuml_self_test()

    cuml.error = 1.01
    repaired, name = solver.fit_final(*problem)
    assert name == "native"
    assert "gradient" in caplog.text
    np.testing.assert_allclose(repaired, right, atol=1e-7)
    with pytest.raises(ArithmeticError):
        cuml_self_test()
