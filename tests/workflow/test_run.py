import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from gpurep import InputError
from gpurep.cli import app
from gpurep.workflow import demo, grs_demo

QUICK = ("--holdouts", 5, "--permutations", 9)


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "cohort"
    return gpurep.simulate(
        folder, cases=10, controls=10, reads=150, loci="IGH,IGK", batches=2
    ).sheet


def test_a_filtered_run_can_be_moved_and_explained_again(sheet, tmp_path):
    out, filters = tmp_path / "out", ("--locus", "igh", "--where", "batch=1")
    printed = command("run", sheet, "--case", "case", "-o", out, *QUICK, *filters)
    summary = summary_of(out)
    assert (summary["loci"], summary["samples"], summary["skipped"]) == (["IGH"], 10, {})
    assert "too few permutations" in printed
    searched = json.loads((out / "motifs" / "provenance.json").read_text())
    assert searched["settings"]["permutations"] == 39
    for record in out.rglob("provenance.json"):
        assert json.loads(record.read_text())["inputs"][-1]["path"] == str(out / "store.h5")

    moved = shutil.move(out, tmp_path / "moved")
    command("explain", moved / "classify")
    for name in ("clusters.tsv", "kmers.tsv", "usage.tsv"):
        again = (moved / "classify" / "explain" / name).read_text()
        assert again == (moved / "explain" / name).read_text()

    command("run", sheet, "--case", "case", "-o", moved, "--holdouts", 2, "--force", *filters)
    assert not (moved / "classify" / "explain").exists()
    assert summary_of(moved)["permutations"] == 199
    searched = json.loads((moved / "motifs" / "provenance.json").read_text())
    assert searched["settings"]["permutations"] is None  # the search's own choice


def test_an_analysis_that_does_not_apply_says_why(tmp_path):
    cohort = gpurep.simulate(tmp_path / "cohort", cases=1, controls=1, reads=50)
    study = gpurep.run(cohort.sheet, "case", tmp_path / "out")
    assert study.classification is None and study.skipped["classify"].startswith("Too few subj")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "could not be tested. Too few subjects" in page and ".gpurep-partial" not in page


@pytest.mark.parametrize(
    "setting",
    [
        *({"holdouts": 0}, {"holdouts": 2.5}, {"permutations": 10**5}, {"seed": -1}),
        *({"min_subjects": 0}, {"threshold": 15}, {"backend": "tpu"}, {"known": "absent.tsv"}),
    ],
    ids=str,
)
def test_a_mistyped_setting_is_an_error_before_any_work(tmp_path, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        gpurep.run(tmp_path / "no sheet", "case", tmp_path / "out", **setting)
    assert not any(tmp_path.iterdir())


def test_an_unknown_label_names_the_sheet(sheet, tmp_path):
    with pytest.raises(InputError, match=r'manifest.tsv: no sample is labelled "celiac"'):
        gpurep.run(sheet, "celiac", tmp_path / "out")


def test_the_demo_finds_what_it_planted_and_replaces_only_itself(tmp_path, monkeypatch):
    monkeypatch.setitem(demo.COHORT, "reads", 200)
    for _ in range(2):
        answers = command("demo", "-o", tmp_path / "demo").split("planted")[1].splitlines()[1:8]
        assert all(" cases" in line for line in answers)
    gpurep.simulate(tmp_path / "own" / "cohort", cases=1, controls=1, reads=10)
    with pytest.raises(InputError, match="already exists"):
        gpurep.demo(tmp_path / "own")


def test_the_demo_of_risk_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(grs_demo, "COHORT", grs_demo.COHORT | {"people": 600, "variants": 200})
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert "In held-out DQ2.5 carriers" in command("demo", "grs")
    with pytest.raises(InputError, match=r"already exists.*--force"):
        command("demo", "grs", "-o", tmp_path)


@pytest.mark.parametrize(
    ("cohort", "case", "samples"),
    [("dengue-igh", "presumed_acute", 76), ("mouse-tumour-trb", "radiotherapy", 20)],
)
def test_real_cohorts(shared_data, tmp_path, cohort, case, samples):
    sheet, out = shared_data / f"cohort-{cohort}" / "manifest.tsv", tmp_path / "out"
    command("run", sheet, "--case", case, "-o", out, "--no-motifs", "--permutations", 0)
    assert summary_of(out)["auc"] > 0.65
    assert len(pd.read_csv(out / "figures" / "repertoires.tsv", sep="\t")) == samples
    assert "The search was turned off" in (out / "report.html").read_text()
    assert (out / "report.html").stat().st_size < 5e6
