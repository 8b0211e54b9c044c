import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from gpurep.cohort.contrast import Contrast
from gpurep.learn import metrics
from gpurep.learn.evaluation import p_value
from gpurep.learn.splits import holdout_roles, inner_roles, shuffled_training

SUBJECT_KINDS = st.lists(st.sampled_from(["1", "0", "10", "11", "000", "110"]), max_size=20)


def design_of(kinds):
    subjects = np.repeat(np.arange(len(kinds)), list(map(len, kinds)))
    is_case = np.array(list("".join(kinds))) == "1"
    return Contrast(None, "case", ("control",), is_case, subjects, 0 * subjects)


@settings(max_examples=40)
@given(SUBJECT_KINDS, st.sampled_from([["10"] * 5, ["1", "0"] * 5, ["1", "0"] * 4]))
def test_holdouts_are_stratified_whole_subjects_and_cover_everyone(kinds, enough):
    design = design_of(kinds + enough)
    folds = min(5, design.case_subjects, design.control_subjects)
    roles = holdout_roles(design, design.is_case[None], 2 * folds, seed=3)
    assert ((roles < 0).sum(axis=0) == 2).all()
    shuffled = shuffled_training(design, roles, seed=3)
    for row, other in zip(roles, shuffled, strict=True):
        held = row < 0
        assert set(design.subjects[held]).isdisjoint(design.subjects[~held])
        assert row[~held].tolist() == design.is_case[~held].tolist()
        for among, total in (
            (design.is_case, design.case_subjects),
            (~design.is_case, design.control_subjects),
        ):
            assert abs(len(set(design.subjects[held & among])) - total / folds) < 1
        assert (other < 0).tolist() == held.tolist()
        assert len(set(design.subjects[other == 1])) == len(set(design.subjects[row == 1]))


def test_inner_folds_split_the_training_subjects_only():
    design = design_of(["10"] * 15)
    roles = holdout_roles(design, design.is_case[None], 3, seed=0)
    inner = inner_roles(roles, design.subjects, np.random.default_rng(0).random((3, 15)), 4)
    assert ((inner >= 0).sum(axis=1) == 3 * (roles >= 0)).all()
    assert ((inner[..., ::2] < 0) == (inner[..., 1::2] < 0)).all()


def test_shuffled_training_labels_forget_the_real_ones():
    design = design_of(["1", "0"] * 20)
    roles = holdout_roles(design, design.is_case[None], 100, seed=0)
    same = (shuffled_training(design, roles, seed=0) == roles)[roles >= 0]
    assert same.mean() == pytest.approx(0.5, abs=0.03)


def test_metrics_equal_scikit_learn():
    random = np.random.default_rng(0)
    scores, is_case = random.integers(-3, 4, (20, 40)) / 2, np.arange(40) % 3 == 0
    scored = random.random(scores.shape) < 0.7
    for row, among in zip(scores, scored, strict=True):
        assert metrics.auc(row, is_case, among) == pytest.approx(
            roc_auc_score(is_case[among], row[among])
        )
        assert metrics.f1(row > 0, is_case, among) == pytest.approx(
            f1_score(is_case[among], row[among] > 0)
        )


def test_depth_and_batch_alone_are_learned_from_training_samples():
    roles = np.array([[1, 1, 0, 0, -1, -1]], np.int8)
    assert metrics.depth_scores(np.array([1, 2, 8, 9, 3, 7]), roles)[0, 4:].tolist() == [-3, -7]
    shares = metrics.batch_scores(np.array([0, 0, 1, 1, 0, 2]), roles)[0, 4:]
    assert shares == pytest.approx([2.5 / 3, 0.5])


def test_p_value_counts_ties_and_the_real_labels():
    assert p_value(0.7, np.array([0.2, 0.7, 0.9])) == 0.75
    assert p_value(0.7, np.empty(0)) is None
