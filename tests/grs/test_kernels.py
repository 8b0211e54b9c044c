from math import comb

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.svm import LinearSVC

from gpurep.grs.fitting import standardized
from gpurep.grs.self_test import CHECKS
from gpurep_kernels.genotypes import packing, pairs
from gpurep_kernels.genotypes.exact import fisher, hardy_weinberg
from gpurep_kernels.genotypes.path import LOSSES, TOLERANCE, Path
from tests.grs.naive import random_dosages, words_of


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def fast(request):
    """The devices that can take problems of some size: not the simulator."""
    device = request.getfixturevalue(request.param)
    if type(device).__name__ == "StrictSimulator":
        pytest.skip("needs a GPU")
    return device


@pytest.mark.parametrize("name", CHECKS)
def test_the_gpu_agrees_with_the_cpu(cpu, gpu, name):
    for want, got in zip(CHECKS[name](cpu), CHECKS[name](gpu), strict=True):
        assert want.any()
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("people", [1, 16, 37, 300])
def test_counts_sums_and_selections(device, people):
    dosages, random = random_dosages(3, people), np.random.default_rng(1)
    words, group = device.put(words_of(dosages)), random.random(people) < 0.6
    counts = packing.count_calls(device, words, group[None])[0]
    codes = np.nan_to_num(dosages, nan=3).astype(int)
    assert counts.tolist() == [np.bincount(row[group], minlength=4).tolist() for row in codes]
    assert packing.count_missing(device, words, people).tolist() == (codes == 3).sum(0).tolist()
    values = random.normal(size=(3, 4))
    sums = packing.sum_variants(device, words, packing.by_code(values[:, :3], values[:, 3]), people)
    np.testing.assert_allclose(sums, np.take_along_axis(values, codes, 1).sum(axis=0))
    for chosen in (np.flatnonzero(group | (np.arange(people) == 0)), random.permutation(people)):
        selected = device.get(packing.select_people(device, words, chosen))
        np.testing.assert_array_equal(selected, words_of(dosages[:, chosen]))


def test_missing_calls_are_counted_past_what_a_byte_holds(device):
    dosages = random_dosages(600, 5)
    dosages[:, 2] = np.nan
    counts = packing.count_missing(device, device.put(words_of(dosages)), 5)
    assert counts.tolist() == np.isnan(dosages).sum(axis=0).tolist()


def test_exact_tests(device):
    tables = np.random.default_rng(0).integers(0, [3, 40, 9, 400], (30, 4))
    expected = [fisher_exact(table.reshape(2, 2)).pvalue for table in tables]
    np.testing.assert_allclose(fisher(device, *tables.T), expected, rtol=1e-7)

    def by_counting(rare, mixed, common):
        n, copies = rare + mixed + common, 2 * rare + mixed
        ways = {
            h: comb(n, h) * comb(n - h, (copies - h) // 2) * 2**h
            for h in range(copies % 2, min(copies, n) + 1, 2)
        }
        return sum(each for each in ways.values() if each <= ways[mixed]) / sum(ways.values())

    counts = tables[:, [2, 1, 3]]
    expected = [by_counting(*row) for row in counts.tolist()]
    np.testing.assert_allclose(hardy_weinberg(device, counts), expected, rtol=1e-7)
    assert hardy_weinberg(device, np.array([[5000, 0, 5000]]))[0] < 1e-250


def test_pairs_across_tiles_and_panels(fast, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_AT_ONCE", {"cpu": 30_000, "gpu": 30_000})
    monkeypatch.setattr(pairs, "PANEL", 128)
    dosages = random_dosages(600, 290)
    words, gaps = fast.put(words_of(dosages)), np.abs(dosages[:, :, None] - dosages[:, None])
    expected = np.stack([(gaps == 2).sum(0), (gaps == 1).sum(0), (gaps >= 0).sum(0)])
    for first, counts in pairs.shared_states(fast, words, 290):
        stop = counts.shape[2]
        np.testing.assert_array_equal(
            np.tril(fast.get(counts), first), np.tril(expected[:, first:stop, :stop], first)
        )
    tables, values = packing.by_code(np.tile([-1, 0, 1], (600, 1)), 0), np.nan_to_num(dosages - 1)
    matrix = fast.get(pairs.relationships(fast, words, tables, 290, lambda _: None))
    np.testing.assert_allclose(matrix, values.T @ values / expected[2], atol=1e-6)


def solved(device, loss, l2, flip_held_out=False):
    dosages, random = random_dosages(400, 300, missing=0.03), np.random.default_rng(2)
    dosages[1], dosages[7] = dosages[0], 2  # a duplicate and a constant
    x = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    x = (x / np.maximum(x.std(axis=1, keepdims=True), 1e-9)).T
    is_case = x[:, :6].sum(axis=1) + 2 * random.normal(size=300) > 1
    training = np.arange(300) % 3 != np.arange(3)[:, None]
    words = device.put(words_of(dosages))
    tables = standardized(packing.count_calls(device, words, np.ones((1, 300), bool))[0])[0]
    path = Path(device, words, tables, is_case ^ (flip_held_out & ~training[0]), training, loss, l2)
    for l1 in np.geomspace(0.5, 0.01, 12):
        solution = path.solve(float(l1))
    return x, 2.0 * is_case - 1, training, device.get(path.betas), solution.scores


@pytest.mark.parametrize("l2", [0, 0.3])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_fit_meets_its_optimality_conditions(fast, loss, l2):
    x, y, training, betas, scores = solved(fast, loss, l2)
    for rows, beta, own in zip(training, betas, scores, strict=True):
        assert np.ptp(own - x @ beta) < 1e-4
        margins = (y * own)[rows]
        pulls = {
            "hinge": (1 - margins).clip(0),
            "squared": 1 - margins,
            "logistic": expit(-margins),
        }
        slopes = y[rows] * pulls[loss] / rows.sum()
        gradient = slopes @ x[rows] - l2 * beta
        breach = np.where(beta == 0, abs(gradient) - 0.01, abs(gradient - 0.01 * np.sign(beta)))
        assert max(breach.max(), abs(slopes.sum())) < 1.1 * TOLERANCE * 0.01
        assert 20 < np.count_nonzero(beta) < 400


@pytest.mark.parametrize(
    ("loss", "l2", "oracle"),
    [
        ("squared", 0.3, ElasticNet(0.31, l1_ratio=1 / 31, tol=1e-10)),
        (
            "logistic",
            0.3,
            LogisticRegression(C=1 / 62, l1_ratio=1 / 31, solver="saga", tol=1e-7, max_iter=9999),
        ),
        ("hinge", 0, LinearSVC("l1", C=0.25, tol=1e-6, intercept_scaling=1e3, max_iter=99_999)),
    ],
)
def test_fits_agree_with_scikit_learn(cpu, loss, l2, oracle):
    x, y, training, _, scores = solved(cpu, loss, l2)
    oracle.fit(x[training[0]], y[training[0]])
    np.testing.assert_allclose(scores[0], x @ oracle.coef_.ravel() + oracle.intercept_, atol=0.02)


def test_a_fit_never_sees_its_held_out_labels(cpu):
    scores = [solved(cpu, "hinge", 0.3, flip)[4] for flip in (False, True)]
    np.testing.assert_allclose(scores[0][0], scores[1][0], atol=1e-3)
    assert np.abs(scores[0][1] - scores[1][1]).max() > 0.5
