"""Statistical studies of `classify` on simulated cohorts; name some, or run them all."""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import gpurep
from benchmarks.harness import report
from gpurep.store import Filters, Store

SIGNALS = {
    "clusters": {"clusters": 10, "carriers": 0.25},
    "k-mers": {"clusters": 0, "kmer_share": 0.005},
    "gene usage": {"clusters": 0, "gene_fold": 1.6},
}
NO_SIGNAL = {"clusters": 0}
QUICK = {"holdouts": 20, "permutations": 0, "backend": "cpu"}


def cohorts(count: int, **settings: Any) -> Iterator[Store]:
    """One cohort for each seed from 0; 16 cases, 16 controls and 1,500 reads unless told."""
    with tempfile.TemporaryDirectory() as work:
        for seed in range(count):
            sizes = {"cases": 16, "controls": 16, "reads": 1500, "seed": seed}
            sheet = gpurep.simulate(Path(work, "c"), force=True, **sizes | settings).sheet
            yield gpurep.import_(sheet, Path(work, "store.h5"), force=True)


def false_alarms(name: str, count: int, depth: str = "equal", **settings: Any) -> dict[str, Any]:
    options = {"holdouts": 10, "permutations": 99, "depth": depth, "backend": "cpu"}
    found = pd.DataFrame(
        gpurep.classify(store, "case", **options).summary
        for store in cohorts(count, **NO_SIGNAL, **settings)
    )
    return {
        "design": name,
        "cohorts": count,
        "mean AUC": found["auc"].mean(),
        "error": found["auc"].sem(),
        "p <= 0.05": found["p_value"].le(0.05).mean(),
        "depth AUC": found["depth_auc"].mean(),
    }


def null(count: int) -> list[dict[str, Any]]:
    """No signal: how often is one found?"""
    small = {"cases": 10, "controls": 10, "reads": 500}
    return [
        false_alarms("10 + 10", 10 * count, **small),
        false_alarms("6 + 24", 3 * count, **small | {"cases": 6, "controls": 24}),
        false_alarms("10 paired", 3 * count, paired=True, **small),
    ]


def depth(count: int) -> list[dict[str, Any]]:
    """No signal, and cases sequenced deeper."""
    small = {"cases": 12, "controls": 12, "reads": 500}
    return [
        false_alarms("5x deeper", 5 * count, case_depth=5, **small),
        false_alarms("1.3x deeper", 3 * count, case_depth=1.3, **small),
        false_alarms("5x deeper, raw", count, "raw", case_depth=5, **small),
    ]


def signals(count: int) -> list[dict[str, Any]]:
    """The default beside the best single representation, in either pipeline."""
    rows = []
    for name, signal in SIGNALS.items():
        tables = []
        for store in cohorts(count, **signal):
            tables.append(gpurep.classify(store, "case", **QUICK).representations)
            paper = _paper(store)
            tables.append(paper.assign(representation="paper's " + paper["representation"]))
        aucs = pd.concat(tables).groupby("representation")["auc"].mean()
        best = aucs.drop("combined").idxmax()
        papers = aucs.filter(like="paper").max()
        rows.append(
            {"signal": name, "default": aucs["combined"], "best": aucs[best], "which": best}
            | {"paper's best": papers}
        )
    return rows


def subjects(count: int) -> list[dict[str, Any]]:
    """AUC on weak planted clusters, by the size of the cohort."""
    rows = []
    for size in (16, 24, 32, 48, 64, 80):
        aucs = [
            (gpurep.classify(store, "case", **QUICK).summary["auc"], _paper(store)["auc"][0])
            for store in cohorts(
                count // 2, cases=size // 2, controls=size // 2, **SIGNALS["clusters"]
            )
        ]
        rows.append(
            dict(zip(("subjects", "default", "paper"), (size, *np.mean(aucs, 0)), strict=True))
        )
    return rows


def fresh(count: int) -> list[dict[str, Any]]:
    """The holdout estimate beside `predict` on subjects that played no part in anything."""
    rows = []
    for name, signal in SIGNALS.items():
        aucs = []
        for store in cohorts(count, cases=40, controls=40, **signal):
            names = store.samples["sample"]
            is_old = store.samples.groupby("label").cumcount() < 16
            old, new = (
                store.select(Filters(where={"sample": names[m]})) for m in (is_old, ~is_old)
            )
            result = gpurep.classify(old, "case", **QUICK)
            probability = gpurep.predict(result, new, backend="cpu")["probability"]
            aucs.append(
                (result.summary["auc"], roc_auc_score(new.samples["label"] == "case", probability))
            )
        holdouts, predicted = np.mean(aucs, axis=0)
        rows.append({"signal": name, "holdouts": holdouts, "fresh subjects": predicted})
    return rows


def _paper(store: Store) -> pd.DataFrame:
    """The preset's table, without its depth filter, which these shallow samples would not pass."""
    everyone = store.select(Filters(min_reads=1))
    try:
        return gpurep.classify(everyone, "case", preset="shemesh", **QUICK).representations
    except gpurep.InputError:  # no cluster has seven subjects
        return pd.DataFrame({"representation": ["clusters"], "auc": [0.5]})


STUDIES: dict[str, Callable[[int], list[dict[str, Any]]]] = {
    study.__name__: study for study in (null, depth, signals, subjects, fresh)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="|".join(STUDIES))
    parser.add_argument("--cohorts", type=int, default=4, help="20 gives the figures in the docs")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in args.studies or STUDIES:
        report(str(STUDIES[name].__doc__), STUDIES[name](args.cohorts))


if __name__ == "__main__":
    main()
