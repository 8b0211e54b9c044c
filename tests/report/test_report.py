from math import comb
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import gpurep
from gpurep.report.figures import DRAWINGS
from gpurep.report.repertoires import Survey
from gpurep.report.sections.answer import verdict
from gpurep.report.sections.cohort import contamination
from gpurep.report.style import as_svg
from tests.report.conftest import NAMES
from tests.support.stores import make_store


@pytest.mark.parametrize("name", DRAWINGS)
def test_each_figure_is_saved_and_can_be_drawn_again(study, name):
    def words(svg):
        return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]

    saved = words((study.folder / "figures" / f"{name}.svg").read_text())
    assert saved and words(as_svg(gpurep.plot(study, name))) == saved
    if name in ("scores", "carriers", "overlap"):
        assert set(NAMES) <= set(saved)


def test_an_unknown_figure_is_refused(study):
    with pytest.raises(gpurep.InputError, match=r"It has .*roc"):
        gpurep.plot(study.folder, "pie")


def test_only_the_spilt_pair_is_suspect(study):
    pairs = pd.read_csv(study.folder / "figures" / "overlap.tsv", sep="\t")
    assert pairs[pairs["suspect"]][["sample_1", "sample_2"]].to_numpy().tolist() == [
        [NAMES[0], "control-012"]
    ]
    assert "Likely contamination or a mix-up: 1 pair " in (study.folder / "report.html").read_text()


@pytest.mark.parametrize(("label", "words"), [("ill", "one label in 1 pair"), ("well", "can hide")])
def test_contamination_is_said_to_help_or_hinder(label, words):
    samples = pd.DataFrame({"sample": ["a", "b"], "label": ["ill", label]})
    pairs = pd.DataFrame({"sample_1": ["a"], "sample_2": "b", "overlap": 0.3, "suspect": True})
    assert words in str(contamination(Survey(samples, 1, pairs, "junctions")))


def test_only_significant_motifs_are_shown(study):
    page, families = (study.folder / "report.html").read_text(), study.motifs.families
    assert 0 < families["significant"].sum() < len(families)
    for family in families.itertuples():
        assert (f">{family.motif}<" in page) == family.significant


def test_measures_of_samples_are_the_textbook_ones(tmp_path, cpu):
    counts = {"a": [5, 3, 1, 1], "b": [2, 2, 2]}
    rows = [
        {"sample_id": name, "junction_aa": f"CAR{'G' * i}W", "duplicate_count": n, "v_identity": v}
        for name, v in (("a", 0.9), ("b", None))
        for i, n in enumerate(counts[name])
    ]
    survey = Survey.of(make_store(tmp_path / "s.h5", rows), cpu)
    rarefied = sum(1 - comb(10 - n, 6) / comb(10, 6) for n in counts["a"])
    expected = [[1 - entropy(counts["a"], base=4), rarefied, 0.1], [0, 3, np.nan]]
    found = survey.samples[["clonality", "diversity", "hypermutation"]]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert survey.pairs[["shared", "overlap"]].to_numpy().tolist() == [[3, 1]]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "There is a strong signal"),
        ({"auc": 0.7, "p_value": 0.04}, "a weak signal"),
        ({"p_value": 0.2}, "No signal was shown"),
        ({"p_value": 0.1, "permutations": 9}, "was not tested"),
        ({"p_value": None, "permutations": 0}, "was not tested"),
        ({"depth_auc": 0.9, "depth": "raw"}, "Depth could account for it"),
        ({"depth_auc": 0.9}, "at one depth"),
        ({"batch_auc": 0.9}, "Batch could account for all"),
        ({"batch_auc": 0.76}, "Batch could account for some"),
        ({"batch_auc": 0.7, "auc": 0.68}, "Batch could account for all"),
        ({"batch_decides_label": True, "p_value": 1.0}, "cannot be tested"),
        (
            {"covariates": {"repertoire_auc": 0.51, "covariates_auc": 0.96}},
            "repertoire alone': '0.51",
        ),
    ],
)
def test_the_answer_follows_the_evidence(study, changes, words):
    clear = {"auc": 0.95, "p_value": 0.025, "depth_auc": 0.5, "batch_auc": 0.5}
    assert words in str(verdict(study.classification.summary | clear | changes))
