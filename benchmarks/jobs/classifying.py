"""Classifying cohorts, the paper's holdout, and set enrichment."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cohorts import Cohort
from benchmarks.contest import Case, Peer
from benchmarks.harness import WORK
from benchmarks.jobs.answers import array, table
from gpurep.learn.metrics import auc

FEATURES, FOLDS = 20_000, 5
LEAST_AUC = 0.65  # every cohort has a planted signal
AUC_SLACK = 0.15  # folds and forests are random, and held-out sets are small


def cohorts(full: bool, backend: str) -> Iterator[Case]:
    peers = [
        Peer("scikit-learn, 3-mers", "sklearn"),
        Peer("immuneML, 3-mers", "immuneml", "immuneML", variant="kmers"),
        Peer("immuneML, public clones", "immuneml", "immuneML", variant="clones"),
    ]
    few, many, deep = Cohort("IGH", 30, 3e4), Cohort("TRB", 600, 6e5), Cohort("IGH", 60, 1.2e6)
    shallow = Cohort("TRB", 30, 1.5e4)
    for cohort, used in [(shallow, 3), (many, 1), (deep, 1)] if full else [(few, 1)]:
        yield Case(
            str(cohort),
            "classify",
            {"sheet": cohort.sheet, "folds": FOLDS},
            partial(_import_and_classify, cohort.sheet),
            peers[:used],
            _mean_auc,
            _no_worse,
            "AUC {:.2f}".format,
            patience=3,
        )


def holdouts(full: bool, backend: str) -> Iterator[Case]:
    for samples, count in [(92, 10), (600, 4)] if full else [(92, 2)]:
        random, is_case = np.random.default_rng(1), np.arange(samples) % 2 == 0
        # Counts over uneven depths, with a weak signal in one feature in fifty.
        rates = 0.3 * random.lognormal(-0.5, 1, FEATURES)
        folds = np.where(is_case[:, None] & (np.arange(FEATURES) % 50 == 0), 1.9, 1)
        x = random.poisson(rates * folds) / random.uniform(1, 3, (samples, 1))
        trained = random.permuted(np.tile(np.arange(samples) < 0.8 * samples, (count, 1)), axis=1)
        np.savez(WORK / "problem.npz", x=x, is_case=is_case, trained=trained)
        yield Case(
            f"{count} holdouts of {samples} samples and {FEATURES:,} features",
            "holdouts",
            {"problem": WORK / "problem.npz"},
            None,
            [Peer("scikit-learn", "sklearn")],
            lambda out, y=is_case, held=~trained: auc(array(out), y, held).mean(),
            lambda ours, theirs: abs(ours - theirs) < AUC_SLACK,
            "AUC {:.2f}".format,
            patience=2,
        )


def enrichment(full: bool, backend: str) -> Iterator[Case]:
    random, count = np.random.default_rng(1), 20_000 if full else 1000
    sets = {name: random.integers(n, size=count) for name, n in {"v": 50, "j": 6, "n": 20}.items()}
    np.savez(WORK / "problem.npz", importance=random.normal(size=count), **sets)
    yield Case(
        f"76 sets of {count:,} clusters, 1,000 permutations",
        "enrichment",
        {"problem": WORK / "problem.npz"},
        None,
        [Peer("GSEApy", "gseapy", "gseapy")],
        lambda out: np.sort(array(out)),
        partial(np.allclose, atol=1e-4),
    )


def _import_and_classify(sheet: Path, out: Path) -> list[list[object]]:
    once = ["--case", "case", "--holdouts", FOLDS, "--permutations", 0]
    store = out / "store.h5"
    return [["import", sheet, "-o", store], ["classify", store, *once, "-o", out / "model"]]


def _mean_auc(out: Path) -> float:
    ours = out / "model" / "holdouts.tsv"
    return float((table(ours)["auc"] if ours.exists() else array(out)).mean())


def _no_worse(ours: float, theirs: float) -> bool:
    return ours > max(theirs - AUC_SLACK, LEAST_AUC)
