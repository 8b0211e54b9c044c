"""The `train` command: sparse linear models in cross-validation, and their consensus."""

import pathlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs.folds import Folds, loess
from gpurep.grs.genotypes import CASE, UNKNOWN, Genotypes, frequencies
from gpurep.grs.loading import Source, load
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.progress import log, stage
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import by_code, count_calls
from gpurep_kernels.genotypes.path import LOSSES, Path, Solution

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


def standardized(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tables that give each variant mean 0 and deviation 1, and what one allele adds there."""
    centred = np.arange(3) - 2 * frequencies(counts)[:, None]
    deviations = np.sqrt((centred**2 * counts[:, :3]).sum(axis=1) / counts[0].sum())
    scales = 1 / np.where(deviations > 0, deviations, np.inf)
    return by_code(centred * scales[:, None], 0), scales


def _cross_validate(cohort: Genotypes, folds: Folds, rules: Settings, device: Device) -> Trained:
    words, is_case, held = cohort.words(device), folds.is_case, folds.held
    tables, scales = standardized(count_calls(device, words, np.ones((1, len(is_case)), bool))[0])
    rows, aucs, sizes, inner, first_scores = [], [], [], [], []
    best, chosen = -1.0, None
    with stage("Cross-validation", len(rules.l2) * rules.penalties) as advance:
        for l2 in rules.l2:
            path = Path(device, words, tables, is_case, folds.training, rules.loss, l2)
            if path.largest == 0:
                raise InputError(f"{cohort.name}: no variant differs between these people.")
            # The largest penalty itself leaves every model empty.
            for l1 in path.largest * np.geomspace(1, rules.smallest, rules.penalties + 1)[1:]:
                solution = path.solve(float(l1))
                own, nested = folds.aucs(solution.scores)
                sizes.append(np.bincount(solution.fits, minlength=len(held))[: len(held)])
                rows.append((l2, l1, sizes[-1].mean(), own.mean(), own.std()))
                aucs.append(own)
                inner.append(nested)
                first_scores.append(solution.scores[folds.dealt[0], np.arange(len(is_case))])
                if own.mean() > best + 1e-9:
                    best, chosen = own.mean(), (len(rows) - 1, solution)
                advance(1)
                if sizes[-1].mean() > rules.max_variants:
                    break
            del path
    assert chosen is not None
    table = pd.DataFrame(rows, columns=["l2", "l1", "variants", "auc", "auc_sd"])
    for _, own in table.groupby("l2").groups.items():
        x, y = np.log1p(np.array(sizes)[own]).ravel(), np.array(aucs)[own].ravel()
        table.loc[own, "smoothed_auc"] = loess(x, y, np.log1p(table["variants"][own].to_numpy()))
    picks = np.round(inner, 9).argmax(axis=0)  # each first fold's penalty, chosen without it
    weights = _consensus(cohort, chosen[1], len(held), scales)
    summary = {
        "auc": float(np.array(aucs)[picks, np.arange(folds.count)].mean()),
        "best_auc": float(best),
        **{name: float(table[name][chosen[0]]) for name in ("l1", "l2")},
        "mean_variants": float(table["variants"][chosen[0]]),
        "consensus_variants": len(weights),
        "cases": int(is_case.sum()),
        "controls": int((~is_case).sum()),
        "variants": len(words),
        **{name: getattr(rules, name) for name in ("loss", "folds", "repeats")},
    }
    scores = np.array(first_scores)[picks[folds.dealt[0]], np.arange(len(is_case))]
    return Trained(summary, weights, table, cohort.people[["fid", "iid"]].assign(score=scores))


def _consensus(
    cohort: Genotypes, solution: Solution, fits: int, scales: np.ndarray
) -> pd.DataFrame:
    """Variants in over `CONSENSUS` of the fits, with their mean weight an allele over all fits."""
    plain = solution.fits < fits
    variants, size = solution.variants[plain], len(scales)
    shares = np.bincount(variants, minlength=size) / fits
    weights = np.bincount(variants, solution.betas[plain], size) / fits * scales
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
