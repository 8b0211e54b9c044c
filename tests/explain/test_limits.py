"""Neither a tiny memory budget nor Dask workers change a result."""

import pandas as pd
import pytest

import gpurep
from gpurep.backend import resolve
from gpurep.explain import nucleotides
from gpurep.report.repertoires import Survey
from tests.support.stores import simulated_store

PRESETS = {"default": {}, "shemesh": {"depth": "equal"}, "mil": {}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    settings = {"cases": 7, "controls": 4, "reads": 250, "carriers": 1, "public": 0.2}
    store = simulated_store(folder, loci="IGH,IGK", seed=1, **settings)[0]
    return store.select(gpurep.Filters(min_reads=1))


@pytest.fixture(params=["memory", "workers"])
def limit(request):
    if request.param == "memory":
        return {"memory": "1MB", "threads": 2}
    return {"scheduler": request.getfixturevalue("client")}


def assert_same_tables(ours, expected):
    for name, table in vars(expected).items():
        if isinstance(table, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(ours, name), table, rtol=1e-7, obj=name)


@pytest.mark.parametrize(
    ("limit", "preset"),
    [*(("memory", each) for each in PRESETS), ("workers", "default")],
    indirect=["limit"],
)
def test_classifying_and_predicting(store, limit, preset):
    options = {"preset": preset, "holdouts": 3, "permutations": 1, **PRESETS[preset]}
    ours, expected = (gpurep.classify(store, "case", **options, **each) for each in (limit, {}))
    assert_same_tables(ours, expected)
    assert (ours.matrix != expected.matrix).nnz == 0 < expected.matrix.nnz
    pd.testing.assert_frame_equal(
        gpurep.predict(ours, store, **limit), gpurep.predict(expected, store)
    )


def test_explaining_and_surveying(store, limit, monkeypatch):
    result = gpurep.classify(store, "case", holdouts=3, permutations=0)
    told = gpurep.explain(result, store=store, permutations=20)
    survey = Survey.of(store, resolve("cpu"))
    assert "nucleotides" in set(told.kmers["alphabet"]) and survey.pairs["shared"].any()
    monkeypatch.setattr(nucleotides, "LEAST_PRUNED", 0)
    with gpurep.limits(**limit):
        assert_same_tables(gpurep.explain(result, store=store, permutations=20), told)
        assert_same_tables(Survey.of(store, resolve("cpu")), survey)
