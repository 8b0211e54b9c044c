import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import gpurep
from gpurep import InputError
from gpurep.features.covariates import read_covariates
from tests.support.stores import simulated_store

QUICK = {"holdouts": 10, "permutations": 0}


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """Repertoires with no signal, and covariates that have one."""
    folder = tmp_path_factory.mktemp("blank")
    store = simulated_store(folder, cases=20, controls=20, reads=150, clusters=0, seed=2)[0]
    random, is_case = np.random.default_rng(0), store.samples["label"] == "case"
    table = store.samples[["subject", "label"]].assign(
        score=2.5 * is_case + random.normal(size=40), dq=random.choice(["DQ2.5", "DQ8", "x"], 40)
    )
    return store, table


def test_covariates_alone_score_as_scikit_learn_does_and_the_model_predicts(blank, tmp_path):
    store, table = blank
    result = gpurep.classify(store, "case", covariates=table, output=tmp_path / "out", **QUICK)
    x = pd.get_dummies(table[["score", "dq"]]).astype(float)
    x, y = (x - x.mean()) / x.std(ddof=0), table["label"] == "case"
    aucs = []
    for _, rows in result.scores.groupby("holdout"):
        held = store.samples["sample"].isin(rows["sample"])
        model = LogisticRegression(class_weight="balanced", tol=1e-10).fit(x[~held], y[~held])
        aucs.append(roc_auc_score(y[held], model.decision_function(x[held])))
    added = result.summary["covariates"]
    assert added["covariates_auc"] == pytest.approx(np.mean(aucs))
    assert added["repertoire_auc"] == gpurep.classify(store, "case", **QUICK).summary["auc"]
    assert added["covariates_add"] > 0.15 > abs(added["repertoire_adds"])

    predicted = gpurep.predict(tmp_path / "out", store, covariates=table)
    pd.testing.assert_frame_equal(predicted, gpurep.predict(result, store, covariates=table[::-1]))
    raised = gpurep.predict(result, store, covariates=table.assign(score=table["score"] + 1))
    assert (raised["probability"] > predicted["probability"]).all()
    with pytest.raises(InputError, match=r"trained with covariates \(score, dq\)"):
        gpurep.predict(result, store)
    with pytest.raises(InputError, match="lacks the model's covariates dq"):
        gpurep.predict(result, store, covariates=table.drop(columns="dq"))


def test_a_level_that_the_model_never_saw_is_named(blank, caplog):
    store, table = blank
    result = gpurep.classify(store, "case", covariates=table, **QUICK)
    gpurep.predict(result, store, covariates=table.assign(dq=table["dq"].str.lower()))
    assert "no weight" not in caplog.text
    gpurep.predict(result, store, covariates=table.replace("DQ8", "HLA-DQ8"))
    assert "no weight for HLA-DQ8." in caplog.text


@pytest.mark.parametrize("preset", [None, "shemesh"])
def test_a_repertoire_adds_to_noise(planted, preset):
    store = planted[0].select(gpurep.Filters(min_reads=1))
    table = store.samples[["sample"]].assign(noise=np.random.default_rng(1).normal(size=32))
    summary = gpurep.classify(store, "case", covariates=table, preset=preset, **QUICK).summary
    assert summary["covariates"]["repertoire_adds"] > 0.2


def test_a_table_as_people_save_it(blank, tmp_path):
    store, table = blank
    messy = table.rename(columns={"subject": "IID"}).assign(IID=table["subject"].str.upper())
    (tmp_path / "a.csv").write_text("Our scores\n\n" + messy.to_csv(sep=";", index=False) + ";;;\n")
    (tmp_path / "a.txt").write_text(messy.to_string(index=False, float_format=str))
    clean = read_covariates(table, store.samples).to_numpy()
    assert (read_covariates(table.set_index("subject"), store.samples).to_numpy() == clean).all()
    for name in ("a.csv", "a.txt"):
        assert (read_covariates(tmp_path / name, store.samples).to_numpy() == clean).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[1:], "has no row for"),
        (lambda t: pd.concat([t, t[:1]]), "row 42.*also in row 2"),
        (lambda t: t.assign(status=t["label"]), '"status" repeats the label'),
        (lambda t: t.assign(score=["<1", *t["score"][1:]]), 'row 2: score is "<1"'),
        (lambda t: t.drop(columns="subject"), "no header with a subject"),
    ],
)
def test_bad_tables_are_refused(blank, spoil, message):
    with pytest.raises(InputError, match=message):
        gpurep.classify(blank[0], "case", covariates=spoil(blank[1]), **QUICK)
