"""Quality control, training and evaluation, through the API and the command line."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score, roc_curve
from typer.testing import CliRunner

from gpurep import InputError, grs
from gpurep.cli import app
from gpurep.grs import fitting, roc
from gpurep.grs.folds import Folds, loess
from gpurep.workflow import grs_demo
from tests.grs.naive import genotypes_of, random_dosages

QUICK = {"folds": 4, "repeats": 2, "penalties": 8, "smallest": 0.05}


def test_qc_finds_relatives_and_outliers_and_spares_the_rest():
    dosages = random_dosages(4000, 200, missing=0.01)
    dosages[:, 7], dosages[:40, 7] = dosages[:, 3], np.nan  # the worse typed of two copies
    dosages[:, 9] = 2 - dosages[:, 9]
    removed = grs.qc(genotypes_of(dosages), rounds=0).removed_people
    assert list(removed["iid"] + " " + removed["reason"]) == ["p7 relatedness"]
    removed = grs.qc(genotypes_of(dosages[:, 8:])).removed_people
    assert removed["iid"][0] == "p1" and len(removed) < 8


def test_qc_does_not_empty_a_small_cohort():
    cohort = genotypes_of(random_dosages(300, 40, missing=0))
    assert len(grs.qc(cohort).genotypes.people) >= 38
    assert grs.qc(cohort.with_variants(np.arange(4)), rounds=0).related.empty
    with pytest.raises(InputError, match=r"relatedness.*would leave only.*--max-ibd"):
        grs.qc(cohort, max_ibd=0.05)
    with pytest.raises(InputError, match="no variant passes"):
        grs.qc(genotypes_of(np.zeros((5, 40))))


def test_training_finds_the_effects_and_its_auc_holds_in_new_people():
    made = grs.simulate(people=2400, variants=500, causal=4)
    is_old = np.arange(2400) < 800
    result = grs.train(made.genotypes.with_people(is_old), **QUICK)
    new = made.genotypes.with_people(~is_old)
    fresh = roc_auc_score(new.people["status"], grs.score(new, result.weights).scores["score"])
    assert fresh > 0.8 and abs(result.summary["auc"] - fresh) < 0.04
    strongest = made.effects.loc[made.effects["effect_weight"].abs().idxmax()]
    found = result.weights.set_index("rsID")["effect_weight"]
    assert found[strongest["rsID"]] * strongest["effect_weight"] > 0 and found["rs2187668"] > 0
    assert (result.weights["selected"] > 0.6).all()


def test_the_choice_of_penalty_does_not_inflate_the_auc():
    summaries = []
    for seed in range(40):
        cohort = genotypes_of(random_dosages(60, 48, seed))
        cohort = replace(cohort, people=cohort.people.assign(status=1 + np.arange(48) % 2))
        summaries.append(grs.train(cohort, **QUICK | {"repeats": 1}, loss="squared").summary)
    means = pd.DataFrame(summaries)[["auc", "best_auc"]].mean()
    assert abs(means["auc"] - 0.5) < 0.03 and means["best_auc"] > means["auc"] + 0.04


def test_nested_fits_leave_out_both_folds_and_families_stay_together():
    families = np.arange(60) // 2
    folds = Folds.deal(families % 3 == 0, families, 4, 2, seed=0)
    assert (folds.dealt[:, ::2] == folds.dealt[:, 1::2]).all()
    for pair, training in zip(folds.pairs, folds.training[8:], strict=True):
        assert (training != np.isin(folds.dealt[0], pair)).all()


def test_loess_keeps_a_line():
    x = np.random.default_rng(0).random(50)
    np.testing.assert_allclose(loess(x, 2 * x + 1, np.array([0.0, 0.4])), [1, 1.8])


def test_statistics_against_brute_force():
    random = np.random.default_rng(0)
    is_case = np.arange(90) < 40
    a, b = (random.normal(size=(2, 90)) + is_case * np.array([[1], [0.5]])).round(1)
    wins = [(1 + np.sign(each[is_case, None] - each[~is_case])) / 2 for each in (a, b)]
    expected = sum(
        np.cov([w.mean(axis=axis) for w in wins]) / size for axis, size in ((1, 40), (0, 50))
    )
    aucs, covariance = roc.delong(np.stack([a, b]), is_case)
    np.testing.assert_allclose(aucs, [roc_auc_score(is_case, each) for each in (a, b)])
    np.testing.assert_allclose(covariance, expected)

    people = pd.DataFrame({"iid": np.arange(90), "status": 1 + is_case})
    tables = {
        "a": people.assign(score=a),
        "b": people.assign(score=b)[::-1],
        "2a": people.assign(score=2 * a),
    }
    result = grs.evaluate(tables, people, bootstraps=4000)
    false, true, _ = roc_curve(is_case, a, drop_intermediate=False)
    at, first = np.argmax(true >= 0.9), result.scores.iloc[0]
    ppv = 0.1 * true[at] / (0.1 * true[at] + 0.9 * false[at])
    assert (first["specificity"], first["ratio"]) == pytest.approx((1 - false[at], (1 - ppv) / ppv))
    replicates = []
    for _ in range(600):
        drawn = np.append(random.integers(40, size=40), random.integers(40, 90, size=50))
        false, true, _ = roc_curve(is_case, a[drawn], drop_intermediate=False)
        replicates.append(9 * (false / true.clip(1e-9))[np.argmax(true >= 0.9)])
    interval = np.quantile(replicates, [0.025, 0.975])
    assert [first["ratio_low"], first["ratio_high"]] == pytest.approx(interval, abs=0.4)
    assert first["saved"] == pytest.approx(9 - first["ratio"])
    difference = first["ratio"] - result.scores["ratio"][1]
    assert result.comparisons["ratio_difference"][0] == pytest.approx(difference)
    rescaled = result.comparisons.iloc[1]  # only the concordance test tells a from 2a
    assert (rescaled["delong_p"], rescaled["ratio_low"], rescaled["ratio_high"]) == (1, 0, 0)
    assert rescaled["concordance_p"] < 0.01


def test_a_comparator_that_is_often_unknown_costs_no_people(simulated):
    cohort = simulated[0].genotypes
    types = grs.hla(cohort.with_variants(np.array(cohort.variants["id"] != "rs7454108")))
    scores = grs.score(cohort, simulated[0].effects).scores
    plain, typed = (
        grs.evaluate(scores, simulated[1], hla=hla, bootstraps=10).summary["auc"]
        for hla in (None, types)
    )
    assert list(typed) == ["score", "DQ2.5 zygosity"] and typed["score"] == plain["score"]


def test_the_commands_follow_one_another(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (
        f"qc {simulated[1]} -o clean --components 3",
        f"pca clean -o pca --groups {simulated[1]}.truth.tsv --group-column status",
        "hla clean -o hla.tsv",
        "train clean --hla hla.tsv --subgroup DQ2.5 --folds 3 --repeats 1 --l2 0 --l2 1 -o model",
        "score clean --weights model/weights.tsv -o <b>.tsv",
        "evaluate <b>.tsv model/scores.tsv --phenotypes clean --hla hla.tsv -o judged",
    ):
        done = CliRunner().invoke(app, ["grs", *command.split()], catch_exceptions=False)
        assert done.exit_code == 0, done.output
    aucs = json.loads((tmp_path / "judged/summary.json").read_text())["auc"]
    assert (
        list(aucs) == ["<b>", "scores", "DQ2.5 zygosity", "HLA risk"] and min(aucs.values()) > 0.55
    )
    page = (tmp_path / "judged/report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert (tmp_path / "pca/figures/components.svg").exists()


def test_the_demo(tmp_path, monkeypatch):
    monkeypatch.setattr(grs_demo, "COHORT", grs_demo.COHORT | {"people": 900, "variants": 300})
    result = grs_demo.grs_demo(tmp_path / "demo")
    aucs = result.everyone.summary["auc"]
    assert aucs["GRS"] > aucs["HLA risk"] > 0.6 and result.report.exists()

    def stop(*_, **__):
        raise InterruptedError

    monkeypatch.setattr(grs_demo, "resolve", stop)  # which comes after the folder is accepted
    with pytest.raises(InterruptedError):
        grs_demo.grs_demo(tmp_path / "demo")
    with pytest.raises(InputError, match="--force"):
        grs_demo.grs_demo(tmp_path)


def test_empty_lists_are_refused(simulated):
    with pytest.raises(InputError, match="no scores"):
        grs.evaluate([], simulated[1])
    with pytest.raises(InputError, match="no source"):
        grs.hla([])


def check_same_model(found, expected):
    for name, value in expected.summary.items():
        assert found.summary[name] == (value if name == "loss" else pytest.approx(value, rel=1e-3))
    for name in ("weights", "path", "scores"):
        pd.testing.assert_frame_equal(
            getattr(found, name), getattr(expected, name), rtol=1e-3, atol=1e-3
        )


@pytest.mark.parametrize("overrun", [fitting.OVERRUN, -1.5])
def test_a_tiny_budget_changes_no_model(simulated, monkeypatch, overrun):
    """Below 0, groups of fits end their paths too early, and must be run again."""
    settings = QUICK | {"max_variants": 40, "backend": "cpu"}
    expected = grs.train(simulated[1], **settings)
    assert 2 < len(expected.path) < QUICK["penalties"]
    monkeypatch.setattr(fitting, "OVERRUN", overrun)
    check_same_model(grs.train(simulated[1], memory="2MB", **settings), expected)


def test_workers_change_no_model(simulated, client):
    cohort = grs.load(simulated[1]).with_people(np.arange(601) != 7)
    settings = QUICK | {"l2": [0, 0.5, 1], "loss": "logistic", "backend": "cpu"}
    check_same_model(grs.train(cohort, scheduler=client, **settings), grs.train(cohort, **settings))
