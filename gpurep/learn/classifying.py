"""The `classify` command."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.checks import check_count
from gpurep.cohort.contrast import Contrast, contrast
from gpurep.cohort.permutation import exchangeable_sets
from gpurep.errors import CohortError, InputError
from gpurep.features import Repertoires
from gpurep.features.covariates import read_covariates
from gpurep.io.output import AnyPath, output_folder, write_provenance
from gpurep.io.tables import TableSource, name_of
from gpurep.learn import tables
from gpurep.learn.adjustment import AdjustedLearner, contributions
from gpurep.learn.evaluation import Described, describe, p_value, permuted_aucs, scores_of
from gpurep.learn.learner import Learner
from gpurep.learn.preparation import check_depth, prepare
from gpurep.learn.recipes import preset_name
from gpurep.learn.result import Classification, discard_explanation
from gpurep.learn.solver import choose_solver
from gpurep.learn.splits import holdout_roles, shuffled_training
from gpurep.learn.training import LEAST_SUBJECTS, Training, selection_of
from gpurep.progress import log
from gpurep.store import Store, open_store

HOLDOUTS = {"default": 100, "shemesh": 1000, "mil": 100}
MOST_FITS = 1_000_000
# Rough costs on one core, for choosing a backend.
CORE_SECONDS_A_ROW = 3e-6
CORE_SECONDS_A_SAMPLE_AND_FIT = {"default": 1.5e-5, "shemesh": 5e-4, "mil": 2e-4}
CONFOUNDING_AUC = 0.75
CONFOUNDED = (
    "No batch holds both cases and controls that could swap labels, so a signal cannot be told "
    "from a batch effect."
)
PERMUTATIONS = 199


@with_limits
def classify(
    store: Store | AnyPath,
    case: str,
    *,
    control: str | None = None,
    output: AnyPath | None = None,
    covariates: TableSource | None = None,
    holdouts: int | None = None,
    permutations: int = PERMUTATIONS,
    preset: str | None = None,
    depth: int | str | None = None,
    keep: int | str | None = None,
    solver: str = "auto",
    save_matrix: bool = False,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> Classification:
    """Train a model that tells cases from controls, and measure it on subjects that it never saw.

    Parameters
    ----------
    case, control
        The label of the cases, and that of the controls (by default, all other labels).
    output
        A folder for the summary, tables and model; `force` replaces earlier results there.
    covariates
        A table by subject or sample, such as a risk score or HLA type, to join the repertoire in
        the model. The summary's `covariates` says what each adds to the other.
    holdouts
        Times to hold out a fifth of the subjects: 100, or 1,000 with the paper's preset.
    permutations
        Times to repeat everything on permuted labels, for `p_value`; 0 skips the test.
    preset
        ``"shemesh"`` for the pipeline of Shemesh 2021, or ``"mil"`` for multiple-instance
        learning on 3-mers.
    depth
        ``"equal"`` draws as many reads from each sample as the shallowest has, a number draws
        that many, and ``"raw"`` uses all. The default is equal, or raw with the paper's preset.
    keep
        For the paper's preset: features left by elimination (300), or ``"cv"`` to choose by F1.
    solver
        What does the final fit: ``"native"``, ``"cuml"``, or ``"auto"`` for cuML where it can run.
    save_matrix
        Also write the feature matrix to `output`.
    seed, backend
        One seed gives one result, wherever it is computed.
    """
    preset = preset_name(preset)
    holdouts = check_count("holdouts", HOLDOUTS[preset] if holdouts is None else holdouts, 1)
    permutations = check_count("permutations", permutations, 0)
    seed = check_count("seed", seed, 0)
    selection = selection_of(preset, keep, seed)
    check_depth(depth)
    design = contrast(open_store(store), case, control)
    _check_subjects(design)
    test_holdouts = min(holdouts, 10 if design.subjects.max() < 60 else 5)
    fits = _count_fits(holdouts, permutations, test_holdouts)
    store = design.store
    known = None if covariates is None else read_covariates(covariates, store.samples)
    inputs: list[AnyPath] = [store]
    if covariates is not None and not isinstance(covariates, pd.DataFrame):
        inputs.append(covariates)
    with output_folder(output, force=force, inputs=inputs) as folder:
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum()
        cost += CORE_SECONDS_A_SAMPLE_AND_FIT[preset] * len(store.samples) * fits
        device = resolve(backend, core_seconds=None if solver == "cuml" else cost)
        solver = choose_solver(solver, device)
        preparation, X, reasons = prepare(
            Repertoires.load(store), preset, depth, seed, store.filters
        )
        left_out = dict(
            zip(store.samples["sample"][reasons != ""], reasons[reasons != ""], strict=True)
        )
        design = _narrowed(design, reasons == "")
        _check_subjects(design, left_out)

        training = Training.on(X, preparation, selection, device, preset)
        learner = training.learner
        if known is not None:
            table, name = known[reasons == ""], name_of(covariates)
            learner = AdjustedLearner(learner, table, name, design.is_case, preset == "default")
        result = _evaluate(training, learner, design, holdouts, permutations, test_holdouts, solver)
        features = training.features
        del training, learner  # their copies of the matrix make room for the result's
        result = replace(result, matrix=features.joined())
        result.summary.update(preset=preset, left_out=left_out)
        _warn_of_confounders(result.summary)
        if folder:
            result.write(folder, matrix=save_matrix)
            names = "case", "controls", "preset", "holdouts", "permutations", "depth", "solver"
            settings = {name: result.summary[name] for name in names}
            write_provenance(folder, "classify", settings | {"keep": keep, "seed": seed}, inputs)
    if output:
        discard_explanation(Path(output))
    return result


def _count_fits(holdouts: int, permutations: int, test_holdouts: int) -> int:
    if (fits := 2 * holdouts + permutations * test_holdouts) > MOST_FITS:
        raise InputError(
            f"That is {fits:,} fits, and the limit is {MOST_FITS:,}. "
            "Give fewer holdouts or permutations."
        )
    return fits


def _narrowed(design: Contrast, kept: np.ndarray) -> Contrast:
    subjects, batches = (
        pd.factorize(each[kept], sort=True)[0] for each in (design.subjects, design.batches)
    )
    return replace(design, is_case=design.is_case[kept], subjects=subjects, batches=batches)


def _check_subjects(design: Contrast, left_out: dict[str, str] | None = None) -> None:
    if min(design.case_subjects, design.control_subjects) >= LEAST_SUBJECTS:
        return
    controls = " or ".join(f'"{label}"' for label in design.controls)
    remedy = "Add samples."
    if left_out:
        reasons = "; ".join(sorted(set(left_out.values())))
        remedy = f"{len(left_out)} samples were left out ({reasons}). Lower --min-reads or --depth."
    raise CohortError(
        f"{design.store.path}: too few subjects. Classifying needs {LEAST_SUBJECTS} in each class, "
        f'and there are {design.case_subjects} labelled "{design.case}" and '
        f"{design.control_subjects} labelled {controls}. {remedy}"
    )


def _evaluate(
    training: Training,
    learner: Learner,
    design: Contrast,
    holdouts: int,
    permutations: int,
    test_holdouts: int,
    solver: str,
) -> Classification:
    X, seed = training.X, training.preparation.seed
    roles = holdout_roles(design, design.is_case[None], holdouts, seed)
    real = describe(training.learner, roles)
    null = scores_of(learner, shuffled_training(design, roles, seed), "Permuted training labels")
    permuted = permuted_aucs(learner, design, permutations, test_holdouts, seed)
    others = design.controls[0] if len(design.controls) == 1 else f"not {design.case}"
    model = training.model(design.is_case, (others, design.case), solver)
    compared, added = _comparison(training, real, roles), None
    if isinstance(learner, AdjustedLearner):
        adjustment, chain = learner.adjustment(design.is_case), next(iter(compared))[0]
        both, alone = (learner.adjusted(each, roles) for each in (real.scores, 0 * real.scores))
        parts = {"both": both, "repertoire": real.scores, "covariates": alone}
        added = contributions(parts, design.is_case, roles, adjustment)
        compared = {(chain, "with covariates"): both, (chain, "covariates"): alone, **compared}
        real, model = replace(real, scores=both), replace(model, adjustment=adjustment)

    by_holdout = tables.holdout_table(real, null, X.totals(), design, roles)
    means, tested = by_holdout.mean(), float(by_holdout["auc"][:test_holdouts].mean())
    summary = {
        **{name: float(means[name]) for name in ("auc", "f1", "null_auc", "null_f1")},
        "p_value": p_value(tested, permuted),
        "depth_auc": float(means["depth_auc"]),
        "batch_auc": float(means["batch_auc"]) if design.batches.any() else None,
        "batch_decides_label": not _can_be_shuffled(design),
        "case": design.case,
        "controls": list(design.controls),
        "case_subjects": design.case_subjects,
        "control_subjects": design.control_subjects,
        "samples": len(X),
        "features": learner.width,
        "holdouts": holdouts,
        "permutations": permutations,
        "permutation_holdouts": test_holdouts,
        "permutation_auc": tested,
        "loci": list(training.preparation.loci),
        "depth": training.preparation.depths or "raw",
        "reads_drawn": bool(model.preparation.depths) and model.preparation.draw,
        "solver": model.solver,
        "covariates": added,
    }
    scores = tables.score_table(real.scores, X, design, roles)
    return Classification(
        summary,
        by_holdout,
        scores,
        tables.sample_table(scores, X, design, model),
        tables.feature_table(training.features, real, design, model),
        tables.representation_table(compared, design, roles),
        pd.DataFrame({"permutation": np.arange(len(permuted)), "auc": permuted}),
        None,
        model,
    )


def _can_be_shuffled(design: Contrast) -> bool:
    classes = (design.is_case[np.concatenate(units)] for units in exchangeable_sets(design))
    return any(each.any() and not each.all() for each in classes)


def _comparison(
    training: Training, real: Described, roles: np.ndarray
) -> dict[tuple[str, str], np.ndarray]:
    """The scores of each (chain, representation); the model's own come first."""
    chains = training.preparation.chains
    whole = chains[0] if len(chains) == 1 else "both"
    if training.preset == "mil":
        return {(whole, "mil"): real.scores}
    if training.selection is None:
        return {(whole, "combined"): real.scores, **dict(sorted(real.parts.items()))}
    found = {(whole, "clusters"): real.scores}
    names = dict.fromkeys(block.representation for block in training.everything.blocks)
    for chain, name in product(dict.fromkeys([whole, *chains]), names):
        if (chain, name) not in found:
            features = training.everything.only(name, chains if chain == whole else (chain,))
            title = f"Holdouts of {name} ({chain})"
            found[chain, name] = scores_of(training.learner_of(features), roles, title)
    return found


def _warn_of_confounders(summary: dict[str, Any]) -> None:
    if summary["depth"] == "raw" and summary["depth_auc"] >= CONFOUNDING_AUC:
        log.warning(
            "Depth alone gives an AUC of %.2f, and may account for the model's. Try --depth equal.",
            summary["depth_auc"],
        )
    if summary["batch_decides_label"]:
        log.warning(CONFOUNDED)
    elif (summary["batch_auc"] or 0) >= CONFOUNDING_AUC:
        log.warning(
            "Batch alone gives an AUC of %.2f, and may account for the model's. The p-value "
            "allows for that, since labels are permuted within batches.",
            summary["batch_auc"],
        )
