"""Commands that tie the analyses together."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gpurep
from gpurep.cli import options
from gpurep.cli.clustering import MinSubjects, Threshold
from gpurep.cli.explaining import Known, MaxMismatches, print_findings
from gpurep.cli.filters import Isotype, Locus, MinReads, Where, parse_filters
from gpurep.cli.grs import print_evaluation
from gpurep.cli.learning import verdict
from gpurep.cli.limits import with_limits
from gpurep.cli.motifs import print_families
from gpurep.cli.options import BackendName

if TYPE_CHECKING:
    from gpurep.workflow.study import Study

commands = typer.Typer()


class Topic(StrEnum):
    repertoires = "repertoires"
    grs = "grs"


@commands.command()
@with_limits
def run(
    sheet: Annotated[
        Path, typer.Argument(metavar="SHEET", help="A sheet with subject, label and file columns.")
    ],
    case: options.Case,
    output: options.OutputFolder,
    control: options.Control = None,
    species: Annotated[str, typer.Option(help="For samples without a species column.")] = "human",
    threshold: Threshold = 0.15,
    min_subjects: MinSubjects = 2,
    holdouts: Annotated[int | None, typer.Option(min=1, help="Holdouts.  [default: 100]")] = None,
    permutations: Annotated[
        int | None,
        typer.Option(min=0, help="For p-values; 0 skips them.  [default: 199 as a rule]"),
    ] = None,
    motifs: Annotated[bool, typer.Option(help="Search for motifs, the slowest step.")] = True,
    known: Known = None,
    max_mismatches: MaxMismatches = 1,
    locus: Locus = None,
    isotype: Isotype = None,
    min_reads: MinReads = 0,
    where: Where = None,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Go from a sample sheet to a report.

    Imports the cohort and runs every analysis that applies. Finished steps are not repeated.
    """
    arguments = dict(locals())
    filters = parse_filters(**options.take_options(parse_filters, arguments))
    study = gpurep.run(**arguments, filters=filters)
    _print_study(study)
    print(f"\nOpen {study.folder / 'report.html'}")


@commands.command()
@with_limits
def demo(
    topic: Annotated[
        Topic, typer.Argument(case_sensitive=False, help="Repertoires, or a genomic risk score.")
    ] = Topic.repertoires,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder to write.  [default: gpurep-demo[-grs]]"),
    ] = None,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Analyse a small simulated cohort with known answers."""
    settings: dict = {"seed": seed, "backend": backend, "force": force}
    settings |= {"output": output} if output else {}
    if topic == Topic.grs:
        from gpurep.workflow.grs_demo import grs_demo

        scored = grs_demo(**settings)
        for who, tested in (("people", scored.everyone), ("DQ2.5 carriers", scored.carriers)):
            print(f"\nIn held-out {who}:")
            print_evaluation(tested)
        print(f"\nOpen {scored.report}")
        return
    result = gpurep.demo(**settings)
    _print_study(result.study)
    print(f"\n{result.answers.to_string(index=False)}")
    print(f"\nOpen {result.study.folder / 'report.html'}")


@commands.command()
def doctor() -> None:
    """Show what is installed, and test the GPU against the CPU."""
    parts = gpurep.doctor()
    for part, status, detail in parts.itertuples(index=False):
        print(f"{part:<26}{status:<8}{detail}")
    if parts["status"].eq("FAILED").any():
        raise typer.Exit(1)


def _print_study(study: "Study") -> None:
    samples = study.store.samples
    print(f"\n{len(samples):,} samples, {samples['reads'].sum():,} reads")
    print(f"{study.clusters.cluster_pieces.rows:,} clusters")
    if study.classification:
        print(verdict(study.classification.summary))
    if study.explanation:
        if study.explanation.summary["caution"]:
            print(study.explanation.summary["caution"])
        print_findings(study.explanation)
    if study.motifs:
        print_families(study.motifs)
    for name, reason in study.skipped.items():
        print(f"Skipped {name}: {reason}")
