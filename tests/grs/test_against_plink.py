"""PLINK 1.9 is the oracle: its saved results for a simulated cohort, and live on the real files."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpurep import grs
from gpurep.grs import ancestry

SAVED = Path(__file__).parent / "reference"
CALLS_ONLY = {"rounds": 0, "max_ibd": 1}


@pytest.fixture(scope="module", params=["simulated", "penncath", "hapmap-ceu-mhc"])
def case(request, tmp_path_factory):
    """The folder of PLINK's results, and the cohort after gpurep's own filters."""
    work, folder = tmp_path_factory.mktemp("plink"), SAVED
    if request.param != "simulated":
        if not shutil.which("plink1.9"):
            pytest.skip("PLINK is absent")
        source, folder = request.getfixturevalue("real") / request.param, work
        for suffix in (".bed", ".bim", ".fam"):
            shutil.copy(f"{source}{suffix}", work / f"cohort{suffix}")
        subprocess.run(["sh", SAVED / "recipe.sh"], cwd=work, check=True, capture_output=True)
    grs.qc(folder / "cohort", output=work / "clean", differential=0, **CALLS_ONLY)
    return folder, work / "clean"


def table(path):
    return pd.read_csv(path, sep=" ", dtype={"IID": str, "IID1": str, "IID2": str})


def test_filters_give_the_same_bed_file(case):
    folder, clean = case
    digest = hashlib.sha256(Path(f"{clean}.bed").read_bytes()).hexdigest()
    assert digest == (folder / "clean.sha256").read_text().strip()


def test_differential_missingness(case):
    expected = dict(map(str.split, (case[0] / "plink.missing").read_text().splitlines()))
    removed = grs.qc(case[1], sample_missing=1, **CALLS_ONLY).removed_variants
    assert list(removed["id"]) == list(expected)
    np.testing.assert_allclose(removed["value"], list(map(float, expected.values())), rtol=1e-3)


def test_thinning(case, cpu):
    cohort = grs.load(case[1])
    dropped = set(cohort.variants["id"]) - set(
        ancestry.informative(cohort, cpu, 0.2)[0].variants["id"]
    )
    assert dropped == set((case[0] / "plink.prune.out").read_text().split())


def test_identity_by_descent(case):
    expected, found = table(case[0] / "plink.genome"), grs.related(case[1], max_ibd=0.3, thin=None)
    assert list(found["iid_2"]) == list(expected["IID2"])
    np.testing.assert_allclose(found["pi_hat"], expected["PI_HAT"].astype(float), atol=6e-5)


@pytest.mark.parametrize("dense_people", [0, 2000])
def test_components_and_fst(case, monkeypatch, dense_people):
    monkeypatch.setattr(ancestry, "DENSE_PEOPLE", dense_people)
    folder, people = case[0], grs.load(case[1]).people
    groups = people[["fid", "iid"]].assign(group=np.arange(len(people)) % 2)
    found = grs.pca(case[1], components=5, thin=None, groups=groups)
    np.testing.assert_allclose(
        found.eigenvalues["eigenvalue"], np.loadtxt(folder / "plink.eigenval"), rtol=2e-5
    )
    expected = np.loadtxt(folder / "plink.eigenvec", usecols=range(2, 7))
    np.testing.assert_allclose(abs(found.components.iloc[:, 3:]), abs(expected), atol=1e-4)
    np.testing.assert_allclose(
        found.fst.loc[0, ["mean_fst", "fst"]].astype(float),
        np.loadtxt(folder / "plink.fst"),
        rtol=1e-4,
    )


def test_scores(case):
    found = grs.score(case[1], case[0] / "weights.txt").scores["score"]
    np.testing.assert_allclose(
        found, table(case[0] / "plink.profile")["SCORESUM"], rtol=1e-5, atol=1e-5
    )
