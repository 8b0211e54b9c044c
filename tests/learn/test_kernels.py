"""The batched kernels against scikit-learn, SciPy and plain refits."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from gpurep.learn.self_test import CHECKS
from gpurep_kernels.clustering.centres import file_centres, search_centres
from gpurep_kernels.hamming import Ragged, pack
from gpurep_kernels.learning import burden, forest
from gpurep_kernels.learning.columns import count_carriers, put_columns
from gpurep_kernels.learning.contrasts import POWERS, Cohort, contrast_scores
from gpurep_kernels.learning.elimination import eliminate

# Subjects with one sample, with two of one label, and with both labels.
SUBJECTS = np.array([0, 1, 2, 3, 3, 4, 4, 5, 6, 7, 0, 8, 9, 9])
ROLES = np.array(
    [[1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, -1, -1, -1], [-1, 1, 1, 1, 1, 0, 1, 0, 0, -1, -1, 0, 1, 0]],
    np.int8,
)


def counts(seed, samples, features, rate=0.6):
    random, y = np.random.default_rng(seed), np.arange(samples) % 2
    rates = rate * (1 + y[:, None] * random.random(features) ** 4 * 3)
    return random.poisson(rates) / random.uniform(1, 3, (samples, 1)), y


def columns_of(device, x, subjects=None, by_value=False):
    csc, subjects = sparse.csc_array(x), np.arange(len(x)) if subjects is None else subjects
    return put_columns(device, csc.indptr, csc.indices, csc.data, subjects, by_value=by_value)


def carrying(x, among):
    return np.array([len(set(SUBJECTS[among & (column > 0)])) for column in x.T])


@pytest.mark.parametrize("name", CHECKS)
def test_self_tests_agree_across_devices(name, cpu, gpu):
    for ours, theirs in zip(CHECKS[name](cpu), CHECKS[name](gpu), strict=True):
        assert ours.any()
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("crowd", [0, 100])
def test_filed_centres_equal_brute_force(device, crowd):
    random, lengths, radii = np.random.default_rng(0), np.array([9, 12, 40]), np.array([2, 1, 4])
    groups, sizes = random.integers(-1, 3, 90), np.full(3, 12)

    def sequences(of_group):
        made = [(65 + (random.random(n) < 2.5 / n)).astype(np.uint8) for n in lengths[of_group]]
        arrays = np.concatenate(made), np.cumsum([0, *map(len, made)])
        return made, pack(device, Ragged(*map(device.put, arrays)), 40).planes

    (centres, centre_planes), (reads, planes) = map(sequences, (np.arange(3).repeat(12), groups))
    expected = []
    for read, group in zip(reads, groups, strict=True):
        own = range(12 * group, 12 * group + 12) if group >= 0 else []
        apart, nearest = min((((read != centres[i]).sum(), i) for i in own), default=(99, -1))
        expected.append(nearest if apart <= radii[group] else -1)
    filed = file_centres(device, device.get(centre_planes), sizes, lengths, radii, crowd)
    assert len(set(expected)) > 15
    assert search_centres(device, planes, groups, filed).tolist() == expected


def test_slices_of_features_add_up_to_the_whole(device, monkeypatch):
    x = counts(0, len(SUBJECTS), 11)[0]
    starts, members = np.append(0, np.bincount(SUBJECTS).cumsum()), np.argsort(SUBJECTS)

    def scores():
        cohort = Cohort(*map(device.put, (x.astype(np.float32), starts, members)), 2)
        columns = columns_of(device, x, SUBJECTS)
        return (
            *contrast_scores(device, cohort, ROLES, describe=True),
            *burden.burden_scores(device, columns, SUBJECTS, ROLES, 2, describe=True),
        )

    whole = scores()
    for name in ("burden.SLICE", "columns.SLICE", "contrasts.SLICE", "columns.SORTED_AT_ONCE"):
        monkeypatch.setattr(f"gpurep_kernels.learning.{name}", 4)
    for ours, expected in zip(scores(), whole, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("samples", "features", "keep", "c"), [(30, 90, 20, 1), (61, 25, 1, 1), (40, 50, 3, 100)]
)
def test_elimination_equals_converged_scikit_learn(cpu, samples, features, keep, c):
    x, y = counts(samples, samples, features)
    roles = np.where(np.arange(samples) % 5 == 2, -1, y).astype(np.int8)[None]
    found = eliminate(
        cpu, columns_of(cpu, x), np.arange(features)[None], roles, np.array([keep]), c
    )

    trained = roles[0] >= 0
    scaler = StandardScaler().fit(x[trained])
    exact = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12)
    peer = RFE(exact, n_features_to_select=keep).fit(scaler.transform(x[trained]), y[trained])
    assert found.kept[0].tolist() == peer.support_.tolist()
    coefficients = (found.weights[0] * scaler.scale_)[peer.support_]
    np.testing.assert_allclose(coefficients, peer.estimator_.coef_[0], atol=1e-6)
    scores = x @ found.weights[0] + found.intercepts[0]
    np.testing.assert_allclose(scores, peer.decision_function(scaler.transform(x)), atol=1e-5)


def test_elimination_drops_constant_then_earlier_twins_and_takes_no_features(device):
    x = np.array([[0, 1, 0, 2, 0, 3.0]]).T * [1, 0, 3] + [0, 0.1, 0]
    roles = np.tile(np.array([0, 1, 0, 1, 0, 0], np.int8), (2, 1))
    features = np.array([[0, 1, 2], [-1, -1, -1]])
    found = eliminate(device, columns_of(device, x), features, roles, np.array([1, 1]))
    assert found.kept.tolist() == [[False, False, True], [False] * 3]
    assert found.intercepts[1] == pytest.approx(np.log(2 / 4))


@pytest.mark.parametrize("rate", [0.3, 10])
def test_forests_agree_with_scikit_learn_as_well_as_its_own_seeds(cpu, rate):
    x, y = counts(0, 50, 150, rate)
    trees, roles = 600, y.astype(np.int8)[None, None]
    arguments = np.ones((1, 150), bool), roles, np.array([[5]], np.uint64), trees
    ours = forest.importances(cpu, columns_of(cpu, x, by_value=True), *arguments)[0]
    ours = ours / (trees * forest.ONE_TREE)
    first, second = (
        RandomForestClassifier(trees, random_state=seed).fit(x, y).feature_importances_
        for seed in (0, 1)
    )
    assert ours.sum() == pytest.approx(1, abs=1e-4)
    gaps = [np.abs(ours - peer).sum() for peer in (first, second)]
    assert np.mean(gaps) < 1.2 * np.abs(first - second).sum()


def test_forests_use_only_eligible_features_and_training_samples(cpu):
    x, y = counts(1, 20, 30)
    roles, eligible = np.where(np.arange(20) < 15, y, -1).astype(np.int8), np.arange(30) % 3 > 0
    arguments = eligible[None], roles[None, None], np.array([[5]], np.uint64), 200
    before = forest.importances(cpu, columns_of(cpu, x, by_value=True), *arguments)[0]
    x[15:] = counts(2, 5, 30)[0]
    after = forest.importances(cpu, columns_of(cpu, x, by_value=True), *arguments)[0]
    assert before.tolist() == after.tolist()
    assert (before > 0).tolist() == eligible.tolist()


def test_carriers_count_subjects_within_each_label(device):
    x = counts(3, len(SUBJECTS), 12)[0]
    found = count_carriers(device, columns_of(device, x, SUBJECTS), device.put(ROLES))
    for role, ours in zip((1, 0), found, strict=True):
        assert device.get(ours).tolist() == [carrying(x, row == role).tolist() for row in ROLES]


def test_contrasts_equal_refitting_without_each_subject(device):
    x = counts(4, len(SUBJECTS), 9)[0].astype(np.float32)
    layout = np.append(0, np.bincount(SUBJECTS).cumsum()), np.argsort(SUBJECTS)
    scores, _ = contrast_scores(device, Cohort(device.put(x), *map(device.put, layout), 4), ROLES)
    for roles, ours in zip(ROLES, scores, strict=True):
        used = x[:, carrying(x, roles >= 0) >= 4].astype(float)
        z = used / used[roles >= 0].std(axis=0)
        for sample, subject in enumerate(SUBJECTS):
            cases, controls = (z[(roles == role) & (subject != SUBJECTS)] for role in (1, 0))
            statistic = (cases.mean(0) - controls.mean(0)) / np.sqrt(
                1 / len(cases) + 1 / len(controls)
            )
            centred = z[sample] - np.vstack([cases, controls]).mean(axis=0)
            expected = [statistic**power @ centred for power in POWERS]
            np.testing.assert_allclose(ours[:, sample], expected, rtol=1e-9)


def test_burden_equals_refitting_without_each_subject(device):
    x = counts(5, len(SUBJECTS), 15, rate=0.3)[0]
    scores, _ = burden.burden_scores(device, columns_of(device, x, SUBJECTS), SUBJECTS, ROLES, 2)
    for roles, ours in zip(ROLES, scores, strict=True):
        rivals = np.bincount(carrying(x, roles == 1) + carrying(x, roles == 0)).clip(1)
        for sample, subject in enumerate(SUBJECTS):
            classes = [(roles == role) & (subject != SUBJECTS) for role in (1, 0)]
            a, b = (carrying(x, among) for among in classes)
            odds = burden.odds_against(*(len(set(SUBJECTS[among])) for among in classes))[a, b]
            terms = x[sample] * (a + b >= 2) / (1 + rivals[a + b] * np.abs(odds))
            np.testing.assert_allclose(ours[:, sample], [terms @ (odds > 0), -terms @ (odds < 0)])


def test_odds_are_the_hypergeometric_chance_over_the_prior():
    shares = burden.CASE_SHARES[:, None]
    prior = stats.binom.pmf(6, 12, shares) * stats.binom.pmf(
        1, 20, shares * burden.CONTROL_FRACTIONS
    )
    expected = stats.hypergeom.pmf(6, 32, 12, 7) / (burden.EXPECTED_FEATURES * prior.mean())
    assert burden.odds_against(12, 20)[6, 1] == pytest.approx(expected)
    assert burden.odds_against(20, 12)[1, 6] == pytest.approx(-expected)
    assert not np.isnan(burden.odds_against(900, 700)).any()
