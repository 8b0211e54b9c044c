"""The `train` command: sparse linear models in cross-validation, and their consensus."""

import pathlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs.fitting import Fitter, Step
from gpurep.grs.folds import Folds, loess
from gpurep.grs.genotypes import CASE, UNKNOWN, Genotypes
from gpurep.grs.loading import Source, load
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.progress import log
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.path import LOSSES

CONSENSUS = 0.6
CORE_SECONDS_A_CALL_AND_FIT = 3e-9


@dataclass(frozen=True)
class Settings:
    """The settings of `train`, which describes them."""

    loss: str = "hinge"
    l2: Sequence[float] = (0.0,)
    penalties: int = 30
    smallest: float = 0.01
    max_variants: int = 10_000
    folds: int = 10
    repeats: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "l2", np.atleast_1d(self.l2).astype(float).tolist())
        for name, is_right, remedy in (
            ("loss", self.loss in LOSSES, ", ".join(LOSSES)),
            ("l2", self.l2 and all(0 <= each <= 1e6 for each in self.l2), "0 to 1e6"),
            ("penalties", 2 <= self.penalties <= 1000, "2 to 1,000"),
            ("smallest", 1e-4 <= self.smallest < 1, "0.0001 to below 1"),
            ("max_variants", self.max_variants >= 1, "1 or more"),
            ("folds", 3 <= self.folds <= 20, "3 to 20"),
            ("repeats", 1 <= self.repeats <= 50, "1 to 50"),
            ("seed", self.seed >= 0, "0 or more"),
        ):
            if not is_right:
                raise InputError(f"{name} is {getattr(self, name)}; give {remedy}.")


@dataclass(frozen=True)
class Trained:
    """The result of `train`; docs/risk-scores.md lists the columns.

    Attributes
    ----------
    summary
        `auc`, and the rest of `summary.json`.
    weights
        The consensus model, for `score`.
    path
        For each pair of penalties, the mean size and AUC of the fits.
    scores
        Each person's score from a fit that saw neither their label nor their family's.
    """

    summary: dict[str, Any]
    weights: pd.DataFrame
    path: pd.DataFrame
    scores: pd.DataFrame

    def __repr__(self) -> str:
        return f"Trained(auc={self.summary['auc']:.3f}, {len(self.weights):,} variants)"


@with_limits
def train(
    genotypes: Source,
    *,
    output: AnyPath | None = None,
    draw: Callable[[Trained, pathlib.Path], None] | None = None,
    backend: Backend = "auto",
    force: bool = False,
    **settings: Any,
) -> Trained:
    """Train a risk score, and measure it on people who had no part in it or in its penalty.

    Parameters
    ----------
    genotypes
        With cases and controls. `load` chooses a subgroup, and joins SNP2HLA's markers.
    output
        A folder for the summary and tables; `force` replaces earlier results there.
    draw
        Adds files to the folder, as `gpurep.report.grs.training_page` does.
    loss
        ``"hinge"`` (squared, as in SparSNP's paper), ``"logistic"`` or ``"squared"``.
    l2
        L2 penalties to try (0).
    penalties, smallest, max_variants
        L1 penalties to try (30), down to a share of the largest (0.01). The path ends early once
        the mean fit has more than `max_variants` (10,000).
    folds, repeats, seed
        Of the cross-validation (10, 10, 0).
    """
    cohort, rules = load(genotypes), Settings(**settings)
    known = cohort.people["status"].to_numpy() != UNKNOWN
    if known.any() and not known.all():
        log.warning("%d people of unknown status are left out.", (~known).sum())
    cohort = cohort.with_people(known)
    folds = _folds(cohort, rules)
    with output_folder(output, force=force, inputs=cohort.inputs) as folder:
        calls = len(cohort.people) * len(cohort.variants) * len(folds.training) * len(rules.l2)
        device = resolve(backend, core_seconds=CORE_SECONDS_A_CALL_AND_FIT * calls)
        result = _cross_validate(cohort, folds, rules, device)
        if folder:
            write_json(result.summary, folder / "summary.json")
            for name in ("weights", "path", "scores"):
                write_table(getattr(result, name), folder / f"{name}.tsv")
            if draw:
                draw(result, folder)
            write_provenance(folder, "grs train", asdict(rules), cohort.inputs)
    return result


def _folds(cohort: Genotypes, rules: Settings) -> Folds:
    is_case = cohort.people["status"].to_numpy() == CASE
    if min(is_case.sum(), (~is_case).sum()) < rules.folds:
        raise InputError(
            f"{cohort.name} has {is_case.sum()} cases and {(~is_case).sum()} controls, and "
            f"{rules.folds} folds need that many of each. Give --phenotypes, or fewer --folds. "
            "In a fam file, 2 is a case and 1 a control."
        )
    # A family ID that names a whole cohort, or that is blank, is no family.
    fids = cohort.people["fid"]
    is_family = (fids != "0") & (
        fids.map(fids.value_counts()) <= max(2, len(fids) / rules.folds / 2)
    )
    families = pd.factorize(
        np.where(is_family, fids, fids + " " + cohort.people["iid"]), sort=True
    )[0]
    folds = Folds.deal(is_case, families, rules.folds, rules.repeats, rules.seed)
    if not all((folds.held & own).any(axis=1).all() for own in (is_case, ~is_case)):
        raise InputError(
            f"{cohort.name}: too few families have cases, or controls, for {rules.folds} "
            f"folds. Give fewer --folds."
        )
    return folds


def _cross_validate(cohort: Genotypes, folds: Folds, rules: Settings, device: Device) -> Trained:
    # The largest penalty itself leaves every model empty.
    is_case, shares = folds.is_case, np.geomspace(1, rules.smallest, rules.penalties + 1)[1:]
    fitter = Fitter(cohort, folds, rules.loss, shares, device)
    paths = fitter.paths(rules.l2, rules.max_variants)
    assert fitter.largest
    steps = [step for path in paths for step in path]
    rows = [
        (l2, l1, step.sizes.mean(), step.aucs.mean(), step.aucs.std())
        for l2, path in zip(rules.l2, paths, strict=True)
        for l1, step in zip(fitter.largest * shares, path, strict=False)
    ]
    sizes, aucs, nested, first_scores = list(zip(*steps, strict=True))[:4]
    inner, best, chosen = list(map(folds.inner_aucs, nested)), -1.0, 0
    for number, own in enumerate(aucs):
        if own.mean() > best + 1e-9:
            best, chosen = own.mean(), number
    table = pd.DataFrame(rows, columns=["l2", "l1", "variants", "auc", "auc_sd"])
    for _, own in table.groupby("l2").groups.items():
        x, y = np.log1p(np.array(sizes)[own]).ravel(), np.array(aucs)[own].ravel()
        table.loc[own, "smoothed_auc"] = loess(x, y, np.log1p(table["variants"][own].to_numpy()))
    picks = np.round(inner, 9).argmax(axis=0)  # each first fold's penalty, chosen without it
    weights = _consensus(cohort, steps[chosen])
    summary = {
        "auc": float(np.array(aucs)[picks, np.arange(folds.count)].mean()),
        "best_auc": float(best),
        **{name: float(table[name][chosen]) for name in ("l1", "l2")},
        "mean_variants": float(table["variants"][chosen]),
        "consensus_variants": len(weights),
        "cases": int(is_case.sum()),
        "controls": int((~is_case).sum()),
        "variants": len(cohort.variants),
        **{name: getattr(rules, name) for name in ("loss", "folds", "repeats")},
    }
    scores = np.array(first_scores)[picks[folds.dealt[0]], np.arange(len(is_case))]
    return Trained(summary, weights, table, cohort.people[["fid", "iid"]].assign(score=scores))


def _consensus(cohort: Genotypes, step: Step) -> pd.DataFrame:
    """Variants in over `CONSENSUS` of the fits, with their mean weight an allele over all fits."""
    fits, scales = len(step.sizes), np.zeros(len(cohort.variants))
    scales[step.variants] = step.scales
    shares = np.bincount(step.variants, step.fits, len(scales)) / fits
    weights = np.bincount(step.variants, step.betas, len(scales)) / fits * scales
    names = {
        "id": "rsID",
        "allele1": "effect_allele",
        "weight": "effect_weight",
        "allele2": "other_allele",
        "chromosome": "chr_name",
        "position": "chr_position",
        "selected": "selected",
    }
    table = cohort.variants.assign(weight=weights, selected=shares)[shares > CONSENSUS]
    if table.empty:
        log.warning(
            "No variant is in over %d%% of the fits, so the model is empty.", 100 * CONSENSUS
        )
    return table[list(names)].rename(columns=names).reset_index(drop=True)
