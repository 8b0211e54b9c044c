"""Commands that train and apply classifiers."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpurep.cli import options
from gpurep.cli.filters import with_filters
from gpurep.cli.limits import with_limits
from gpurep.cli.options import BackendName

commands = typer.Typer()
Covariates = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table by subject: a risk score, HLA type or genotype."),
]


@commands.command()
@with_limits
@with_filters
def classify(
    store: options.StorePath,
    case: options.Case,
    output: options.OutputFolder,
    control: options.Control = None,
    covariates: Covariates = None,
    holdouts: Annotated[
        int | None,
        typer.Option(min=1, help="Holdouts of 20%.  [default: 100; 1,000 with shemesh]"),
    ] = None,
    permutations: Annotated[
        int, typer.Option(min=0, help="Permutations for the p-value; 0 skips the test.")
    ] = 199,
    preset: Annotated[
        str | None,
        typer.Option(metavar="shemesh|mil", help="The pipeline of Shemesh 2021, or its 3-mer MIL."),
    ] = None,
    depth: Annotated[
        str | None,
        typer.Option(
            metavar="equal|raw|N",
            help="Reads used from each sample.  [default: equal; raw with shemesh]",
        ),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="N|cv", help="Features left by shemesh.  [default: 300]"),
    ] = None,
    solver: Annotated[
        str, typer.Option(metavar="auto|native|cuml", help="What does the final fit.")
    ] = "auto",
    save_matrix: Annotated[
        bool, typer.Option("--save-matrix", help="Also write the feature matrix.")
    ] = False,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Tell cases from controls, and measure how well and how surely."""
    from gpurep import learn

    result = learn.classify(
        store,
        case,
        control=control,
        output=output,
        covariates=covariates,
        holdouts=holdouts,
        permutations=permutations,
        preset=preset,
        depth=_number_or_word(depth),
        keep=_number_or_word(keep),
        solver=solver.lower(),
        save_matrix=save_matrix,
        seed=seed,
        backend=backend,
        force=force,
    )
    print(result.representations.to_string(index=False, float_format="%.3f"))
    print(verdict(result.summary))
    print(f"Wrote {output}")


@commands.command()
@with_limits
@with_filters
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.h5 from `classify`, or its folder.")
    ],
    store: options.StorePath,
    output: options.OutputFile,
    covariates: Covariates = None,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Give each sample its probability of being a case."""
    from gpurep import learn

    result = learn.predict(
        model,
        store,
        covariates=covariates,
        output=output,
        force=force,
        backend=backend,
    )
    print(f"Wrote {len(result):,} predictions to {output}")


def _number_or_word(text: str | None) -> int | str | None:
    if text is None:
        return None
    digits = text.replace(",", "").strip()
    return int(digits) if digits.isdecimal() else text.strip().lower()


def verdict(summary: dict[str, Any]) -> str:
    tested = "" if summary["p_value"] is None else f", p = {summary['p_value']:.3g}"
    batch = "" if summary["batch_auc"] is None else f", of batch alone {summary['batch_auc']:.3f}"
    added = summary.get("covariates")
    adds = (
        ""
        if not added
        else (
            f"\nThe repertoire adds {added['repertoire_adds']:+.3f} to the covariates' AUC of "
            f"{added['covariates_auc']:.3f}; they add {added['covariates_add']:+.3f} to its "
            f"{added['repertoire_auc']:.3f}."
        )
    )
    return (
        f"AUC {summary['auc']:.3f}, F1 {summary['f1']:.3f}{tested} "
        f"({summary['case_subjects']} case and {summary['control_subjects']} control subjects).\n"
        f"AUC with permuted training labels {summary['null_auc']:.3f}, "
        f"of depth alone {summary['depth_auc']:.3f}{batch}.{adds}"
    )
