"""The manual's pages, and the files that their examples take for given."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import gpurep

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(params=PAGES, ids=lambda page: page.name)
def page(request):
    return request.param


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    _repertoires(folder)
    _genotypes(folder)
    return folder


def _repertoires(folder):
    cohort = gpurep.simulate(folder / "files", cases=9, controls=9, reads=300, carriers=0.9)
    sheet = pd.read_csv(cohort.sheet, sep="\t")
    sheet["file"] = "files/" + sheet["file"]
    sheet["label"] = sheet["label"].map({"case": "celiac", "control": "healthy"})
    sheet["batch"] = 1 + sheet.index % 2
    _save(sheet[1:-1], folder / "sheet.tsv")
    _save(sheet.iloc[[0, -1]], folder / "more.tsv")
    gpurep.import_(folder / "sheet.tsv", folder / "cohort.h5")
    gpurep.import_(folder / "more.tsv", folder / "new.h5")
    tables = (
        pd.read_csv(folder / row.file, sep="\t").assign(
            run=row.sample, donor=row.subject, state=row.label
        )
        for row in sheet[:2].itertuples()
    )
    _save(pd.concat(tables), folder / "all.tsv")
    _save(pd.DataFrame(cohort.truth["clusters"])[["junction_aa"]], folder / "vdjdb.tsv")


def _genotypes(folder):
    made = gpurep.grs.simulate(people=600, variants=400)
    is_other = made.genotypes.people.index % 3 == 0
    lenient = {"rounds": 0, "max_ibd": 1, "hwe": 0}
    gpurep.grs.qc(made.genotypes.with_people(~is_other), output=folder / "raw", **lenient)
    gpurep.grs.qc(made.genotypes.with_people(is_other), output=folder / "other", **lenient)
    gpurep.grs.hla(folder / "other", output=folder / "other-hla.tsv")
    _save(made.effects, folder / "PGS000040.txt.gz")
    has_dq25 = gpurep.grs.hla(made.genotypes)["dq2.5"].gt(0)
    for gene, risky, plain in (("DQA1", "05:01", "01:01"), ("DQB1", "02:01", "05:01")):
        calls = {
            "sample.id": made.genotypes.people["iid"],
            "allele1": has_dq25.map({True: risky, False: plain}),
            "allele2": plain,
            "prob": 0.9,
        }
        _save(pd.DataFrame(calls), folder / f"hibag-{gene}.tsv")


def _save(table, path):
    table.to_csv(path, sep="\t", index=False)


@pytest.fixture
def workplace(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
