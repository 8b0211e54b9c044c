from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import gpurep
from gpurep import Filters, InputError
from tests.learn.test_classify import edited
from tests.support.stores import simulated_store

SAVED = Path(__file__).parent / "saved"


def test_a_saved_model_tells_fresh_subjects_apart(classified):
    result, folder, fresh = classified
    predicted = gpurep.predict(folder / "model.h5", fresh)
    assert roc_auc_score(fresh.samples["label"] == "case", predicted["probability"]) > 0.9
    pd.testing.assert_frame_equal(predicted, gpurep.predict(result, fresh))


@pytest.mark.parametrize("draw", [False, True])
def test_a_probability_depends_on_its_sample_alone(classified, tmp_path, draw):
    result, _, fresh = classified
    model = replace(result.model, preparation=replace(result.model.preparation, draw=draw))
    together = gpurep.predict(model, fresh)["probability"]
    for row in (0, 11):
        one = fresh.select(Filters(where={"sample": fresh.samples["sample"][row]}))
        renamed = edited(one, tmp_path, lambda reads: reads[::-1].assign(sample_id="other"))
        assert gpurep.predict(model, renamed)["probability"][0] == pytest.approx(
            together[row], 1e-12
        )


def test_a_model_can_be_sent_to_other_processes(classified):
    result, _, fresh = classified
    pd.testing.assert_frame_equal(
        *(gpurep.predict(m, fresh) for m in (result, deepcopy(result.model)))
    )


def test_another_locus_is_refused(classified, tmp_path):
    light, _ = simulated_store(tmp_path, cases=1, controls=1, reads=100, loci="IGK")
    with pytest.raises(InputError, match=r"trained on IGH.*hold IGK"):
        gpurep.predict(classified[0], light, output=tmp_path / "p.tsv")
    assert not (tmp_path / "p.tsv").exists()


def test_a_store_without_the_models_features_is_refused(classified, tmp_path):
    def foreign(reads):
        return reads.assign(v_call="IGHV14-1*01", d_call="", j_call="IGHJ9*01")

    with pytest.raises(InputError, match="next to none of the model's features"):
        gpurep.predict(classified[0], edited(classified[2], tmp_path, foreign))


def test_other_files_and_newer_models_are_refused(classified, tmp_path):
    _, folder, fresh = classified
    with pytest.raises(InputError, match="not a model"):
        gpurep.predict(fresh.path, fresh)
    with pytest.raises(InputError, match="is an input"):
        gpurep.predict(folder, fresh, output=folder / "model.h5", force=True)
    copy, whole = tmp_path / "model.h5", (folder / "model.h5").read_bytes()
    copy.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="damaged"):
        gpurep.predict(copy, fresh)
    copy.write_bytes(whole)
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="newer gpurep"):
        gpurep.predict(copy, fresh)


@pytest.mark.parametrize("name", ["model-v1", "model-v1-mil"])
def test_models_of_every_version_give_the_probabilities_that_they_gave(tmp_path, monkeypatch, name):
    # NumPy may change its random streams, so these models must not need one.
    monkeypatch.delattr("gpurep.features.depth._draw")
    store = gpurep.import_(SAVED / "reads.tsv", tmp_path / "store.h5")
    expected = pd.read_csv(SAVED / f"{name}.tsv", sep="\t")["probability"]
    covariates = SAVED / "covariates.tsv" if name == "model-v1" else None
    predicted = gpurep.predict(SAVED / f"{name}.h5", store, covariates=covariates)
    np.testing.assert_allclose(predicted["probability"], expected)
