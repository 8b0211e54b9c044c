"""Genotypes beside PLINK, and cross-validated lasso paths beside adelie."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.contest import Case, Peer
from benchmarks.harness import WORK
from benchmarks.jobs.answers import array
from gpurep import grs
from gpurep.backend import resolve
from gpurep.grs.fitting import standardized
from gpurep.io.output import checksum_of, write_table
from gpurep_kernels.genotypes.packing import count_calls, slots_of, unpack
from gpurep_kernels.genotypes.path import Path as LassoPath

FOLDS = 10
PLINK_1 = Peer("PLINK 1.9", "plink", program="plink1.9", variant="plink1.9")
PLINK_2 = Peer("PLINK 2", "plink", program="plink2", variant="plink2")
# What one PLINK command does. PLINK 2 tests Hardy-Weinberg in cases too, so that limit is low.
FILTERS = {"rounds": 0, "max_ibd": 1, "differential": 0, "hwe": 1e-50}
TYPED = [f"--{name.replace('_', '-')}={value}" for name, value in FILTERS.items()]


def simulated(people: int, variants: int, populations: int = 2) -> Path:
    prefix = WORK / f"genotypes-{people}-{variants}-{populations}"
    if not Path(f"{prefix}.bed").exists():
        settings = {
            "causal": min(200, variants // 500),
            "populations": populations,
            "relatives": 10,
        }
        grs.simulate(prefix, people=people, variants=variants, seed=1, **settings)
    return prefix


def genotypes(full: bool, backend: str) -> Iterator[Case]:
    people, variants = (10_000, 200_000) if full else (2000, 20_000)
    prefix, weights = simulated(people, variants, 1), WORK / "weights.tsv"
    size = f"{people:,} people, {variants:,} variants"
    yield Case(
        f"Filter; {size}",
        "qc",
        {"prefix": prefix, "filters": FILTERS},
        lambda out: [["grs", "qc", prefix, *TYPED, "-o", out / "result"]],
        [PLINK_1, PLINK_2],
        lambda out: checksum_of(out / "result.bed"),
    )
    chosen = grs.load(prefix).variants[["id", "allele1"]]
    write_table(chosen.assign(weight=np.random.default_rng(0).normal(size=variants)), weights)
    yield Case(
        f"Score; {size}",
        "score",
        {"prefix": prefix, "weights": weights},
        lambda out: [["grs", "score", prefix, "--weights", weights, "-o", out / "result.tsv"]],
        [PLINK_1, PLINK_2],
        _scores,
        partial(np.allclose, rtol=1e-3, atol=0.05),
    )
    people, variants = (4000, 40_000) if full else (2000, 20_000)
    given, size = (
        {"prefix": simulated(people, variants)},
        f"{people:,} people, {variants:,} variants",
    )
    yield Case(f"Relatives; {size}", "related", given, None, [PLINK_1, PLINK_2], _related)
    yield Case(f"10 components; {size}", "pca", given, None, [PLINK_2], _first_axis, _parallel)


def lasso(full: bool, backend: str) -> Iterator[Case]:
    people, variants = (2000, 30_000) if full else (1000, 5000)
    prefix, device = simulated(people, variants), resolve("cpu")
    cohort = grs.load(prefix)
    words, is_case = cohort.words(device), cohort.people["status"].to_numpy() == 2
    tables = standardized(count_calls(device, words, np.ones((1, len(is_case)), bool))[0])[0]
    training = np.arange(len(is_case)) % FOLDS != np.arange(FOLDS)[:, None]
    x = unpack(device, words, tables.astype(np.float32))[:, slots_of(len(is_case))]
    for loss in ("logistic", "squared") if full else ("logistic",):
        largest = LassoPath(device, words, tables, is_case, training, loss).largest
        problem = {"x": x, "words": words, "tables": tables, "is_case": is_case}
        penalties = largest * np.geomspace(1, 0.01, 31)[1:]
        np.savez(WORK / "problem.npz", **problem, training=training, penalties=penalties)
        yield Case(
            f"{FOLDS} folds, 30 penalties, {loss} loss; {people:,} people, {variants:,} variants",
            "lasso",
            {"problem": WORK / "problem.npz", "loss": loss},
            None,
            [Peer("adelie", "adelie", "adelie")],
            lambda out: array(out) @ x,  # linked variants can swap weights; scores cannot change
            lambda ours, theirs: np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs),
            patience=2,
        )


def _result(out: Path, *endings: str) -> pd.DataFrame:
    (path,) = (path for ending in endings for path in out.glob(f"result.{ending}"))
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else r"\s+")


def _scores(out: Path) -> np.ndarray:
    scores = _result(out, "tsv", "profile", "sscore")
    return scores.filter(regex="^(score|SCORESUM|SCORE1_SUM)$").to_numpy()[:, 0]


def _related(out: Path) -> set[frozenset[str]]:
    pairs = _result(out, "tsv", "genome", "kin0").filter(regex="(?i)^iid_?[12]$")
    return set(map(frozenset, pairs.to_numpy()))


def _first_axis(out: Path) -> np.ndarray:
    return _result(out, "tsv", "eigenvec").filter(regex="(?i)^pc1$").to_numpy()[:, 0]


def _parallel(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return abs(np.corrcoef(ours, theirs)[0, 1]) > 0.9999
