import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import gpurep
from gpurep import Filters, InputError
from gpurep.cli import app
from tests.support.stores import simulated_store

QUICK = {"holdouts": 10, "permutations": 0}


def edited(store, folder, change):
    """The store again, after `change` to the frame of its reads."""
    gpurep.export(store, folder / "reads.tsv", force=True)
    reads = change(pd.read_csv(folder / "reads.tsv", sep="\t", dtype=str))
    return gpurep.import_(reads, folder / "edited.h5", force=True)


def test_planted_clusters_are_found_and_named(classified, planted):
    result = classified[0]
    assert result.summary["auc"] > 0.9
    assert result.summary["p_value"] == 1 / 40
    assert abs(result.permutations["auc"].mean() - 0.5) < 0.08
    best = result.features.query("representation == 'burden'").nlargest(3, "weight_sum")
    assert set(best["consensus"]) <= {each["junction_aa"] for each in planted[1]["clusters"]}
    assert (best["controls"] == 0).all()


def test_the_folder_holds_what_the_summary_was_made_from(classified):
    result, folder, _ = classified
    assert json.loads((folder / "summary.json").read_text()) == result.summary
    scores = pd.read_csv(folder / "scores.tsv", sep="\t")
    aucs = [
        roc_auc_score(own["is_case"], own["probability"]) for _, own in scores.groupby("holdout")
    ]
    assert np.mean(aucs) == pytest.approx(result.summary["auc"])
    assert (result.samples["holdouts"] == 4).all()
    assert result.features["selected"].sum() == result.holdouts["features"].sum()
    matrix = pd.read_csv(folder / "matrix.tsv.gz", sep="\t").iloc[:, 3:]
    np.testing.assert_allclose(matrix.T, result.matrix.toarray())


def test_either_label_can_be_the_case(planted):
    one, other = (gpurep.classify(planted[0], label, **QUICK) for label in ("case", "control"))
    np.testing.assert_allclose(one.features["weight"], -other.features["weight"], atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"preset": "shemesh", "depth": "equal", "keep": 5}])
def test_row_order_and_threads_do_not_matter(planted, tmp_path, options):
    shuffled = edited(planted[0], tmp_path, lambda reads: reads.sample(frac=1, random_state=0))
    one, other = (
        gpurep.classify(
            store.select(Filters(min_reads=1)), "case", threads=threads, **QUICK, **options
        )
        for store, threads in ((planted[0], 1), (shuffled, 2))
    )
    pd.testing.assert_frame_equal(one.features, other.features)
    pd.testing.assert_frame_equal(one.scores, other.scores)


@pytest.mark.parametrize("design", [{"case_depth": 5}, {"paired": True}], ids=["deeper", "paired"])
def test_no_signal_is_not_found(tmp_path, design):
    summaries = []
    for seed in range(6):
        settings = {"cases": 14, "controls": 14, "reads": 200, "clusters": 0, "seed": seed}
        store, _ = simulated_store(tmp_path / str(seed), **settings, **design)
        summaries.append(gpurep.classify(store, "case", **QUICK).summary)
    found = pd.DataFrame(summaries)
    assert abs(found["auc"].mean() - 0.5) < 0.15
    if "case_depth" in design:
        assert found["depth_auc"].min() > 0.9
        assert found["reads_drawn"].all()
        assert gpurep.classify(store, "case", depth="raw", **QUICK).summary["depth"] == "raw"


def test_a_batch_that_is_the_label_gives_no_significance(planted, tmp_path, caplog):
    store = edited(
        planted[0], tmp_path, lambda reads: reads.assign(sheet_batch=reads["sample_id"].str[:4])
    )
    summary = gpurep.classify(store, "case", holdouts=5, permutations=9).summary
    assert (summary["batch_auc"], summary["p_value"]) == (1, 1)
    assert summary["batch_decides_label"] and "cannot be told from a batch" in caplog.text


def test_the_preset_filters_and_compares_chains(tmp_path):
    store, _ = simulated_store(
        tmp_path, cases=12, controls=12, reads=900, loci="IGH,IGK", carriers=0.9
    )
    result = gpurep.classify(store, "case", preset="shemesh", holdouts=2, permutations=2, keep=10)
    reads = store.read(["sample", "count", "isotype"]).to_pandas()
    naive = reads[~reads["isotype"].isin(["IGHG", "IGHA"])].groupby("sample")["count"].sum()
    assert result.samples["reads"].tolist() == naive[naive >= 2000].tolist()
    assert len(result.summary["left_out"]) == (naive < 2000).sum() > 0
    table = result.representations.set_index(["chain", "representation"])["auc"]
    assert len(table) == 9
    assert table["both", "clusters"] == result.summary["auc"]
    assert table["heavy", "clusters"] > 0.9
    assert result.holdouts["features"].max() == 10


def test_a_very_shallow_sample_is_left_out_by_name(planted, tmp_path):
    def thinned(reads):
        return reads[(reads["sample_id"] != "case-001") | (reads.index % 50 == 0)]

    summary = gpurep.classify(edited(planted[0], tmp_path, thinned), "case", **QUICK).summary
    assert list(summary["left_out"]) == ["case-001"]
    assert summary["depth"]["heavy"] > 100


def test_samples_that_share_nothing_are_still_classified(tmp_path):
    store, _ = simulated_store(tmp_path, cases=4, controls=4, reads=2, clusters=0, public=0)
    result = gpurep.classify(store, "case", output=tmp_path / "out", holdouts=4, permutations=3)
    assert "burden" not in set(result.features["representation"])
    assert gpurep.predict(tmp_path / "out", store)["probability"].between(0, 1).all()
    with pytest.raises(InputError, match="No cluster is shared by 7 of the 8"):
        gpurep.classify(store.select(Filters(min_reads=1)), "case", preset="shemesh")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"case": "celiac"}, r'"case" \(16 subjects\), "control" \(16'),
        ({"control": "case"}, "needs another label"),
        ({"preset": "shemesh"}, "32 samples were left out .fewer than 2,000"),
        ({"preset": "other"}, "give shemesh"),
        ({"depth": "deep"}, "give equal, raw"),
        ({"keep": 5}, "--preset shemesh"),
        ({"preset": "shemesh", "keep": 0}, "or cv"),
        ({"holdouts": 0}, "1 or more"),
        ({"holdouts": 2.5}, "whole number"),
        ({"permutations": None}, "whole number"),
        ({"depth": 2.5}, "give equal, raw"),
        ({"preset": "shemesh", "keep": 2.5}, "or cv"),
        ({"permutations": 10**7}, "limit"),
        ({"solver": "lbfgs"}, "native or cuml"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_bad_settings_get_a_message(planted, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        gpurep.classify(planted[0], **{"case": "case", "output": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_numpy_integers_are_settings_like_any(planted, tmp_path):
    given = {"holdouts": 2, "permutations": 1, "seed": 3, "depth": 100}
    numpys = {name: np.int64(value) for name, value in given.items()}
    gpurep.classify(planted[0], "case", output=tmp_path, **numpys)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary == gpurep.classify(planted[0], "case", **given).summary
    assert not summary["batch_decides_label"]


def test_too_few_subjects_are_listed(planted):
    few = planted[0].select(Filters(where={"sample": planted[0].samples["sample"][13:]}))
    with pytest.raises(InputError, match='3 labelled "case" and 16 labelled "control"'):
        gpurep.classify(few, "case")


def test_the_commands(planted, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    store, out = planted[0].path, tmp_path / "out"
    printed = run(
        "classify", store, "--case", "case", "-o", out, "--permutations", 0, "--depth", 200
    )
    summary = json.loads((out / "summary.json").read_text())
    assert f"AUC {summary['auc']:.3f}" in printed.stdout
    assert (summary["p_value"], summary["holdouts"], summary["depth"]) == (
        None,
        100,
        {"heavy": 200},
    )
    run("predict", out / "model.h5", store, "-o", tmp_path / "p.tsv")
    predicted = pd.read_csv(tmp_path / "p.tsv", sep="\t")
    assert list(predicted) == ["sample", "subject", "probability", "predicted"]
    assert (predicted["predicted"] == planted[0].samples["label"]).mean() > 0.9


def test_the_dengue_cohort_shows_its_known_cluster(dengue):
    """Its labels are inferred."""
    result = gpurep.classify(dengue, "presumed_acute", holdouts=20, permutations=19)
    assert result.summary["p_value"] == 0.05
    best = result.features.query("representation == 'burden'").nlargest(5, "weight_sum")
    assert best["consensus"].str.match("CARQ.GNWFD.W").any()
