"""Commands for genomic risk scores."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gpurep import grs
from gpurep.cli import options
from gpurep.cli.limits import with_limits
from gpurep.cli.options import BackendName

commands = typer.Typer(
    help="Genomic risk scores, from genotypes. For research, not diagnosis.", no_args_is_help=True
)
FST_SHOWN = 10

Prefix = Annotated[
    Any, Argument(metavar="PREFIX", parser=str, help="PLINK 1 or 2 files, or a VCF file.")
]
OutputPrefix = Annotated[
    Path, Option("--output", "-o", metavar="PREFIX", help="The files to write.")
]
Phenotypes = Annotated[Path | None, Option(metavar="FILE", help="A table of each person's status.")]
Case = Annotated[str | None, Option(metavar="LABEL", help="The cases' label in that table.")]
Types = Annotated[Path | None, Option("--hla", metavar="FILE", help="HLA types, from `grs hla`.")]
Subgroup = Annotated[str | None, Option(metavar="NAME", help="Only DQ2.5, DQ8, at-risk, high, ...")]
Match = Annotated[str, Option(metavar="auto|id|position", help="How variants are matched.")]
Ambiguous = Annotated[str, Option(metavar="auto|keep|drop", help="For A/T and C/G variants.")]
Thin = Annotated[
    float, Option(metavar="R2", help="The highest r2 left by LD thinning; 1 skips it.")
]
Keep = Annotated[Path | None, Option(metavar="FILE", help="Only the people in this list.")]
Remove = Annotated[Path | None, Option(metavar="FILE", help="Not the people in this list.")]
Markers = Annotated[Path | None, Option(metavar="PREFIX", help="SNP2HLA's markers, to join.")]


def selection(
    *,
    phenotypes: Phenotypes = None,
    case: Case = None,
    keep: Keep = None,
    remove: Remove = None,
    hla: Types = None,
    subgroup: Subgroup = None,
    markers: Markers = None,
) -> None:
    """Declares the options of `grs.load`."""


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `grs.load`, and hand it its `genotypes` loaded."""

    @functools.wraps(command)
    def run(genotypes: str, **given: Any) -> None:
        chosen = options.take_options(selection, given)
        command(grs.load(genotypes, **chosen), **given)

    return options.add_options(run, selection)


@commands.command()
@with_limits
@with_selection
def qc(
    genotypes: Prefix,
    output: OutputPrefix,
    maf: Annotated[float, Option(help="The least minor allele frequency.")] = 0.01,
    variant_missing: Annotated[float, Option(help="A variant's most missing calls.")] = 0.1,
    sample_missing: Annotated[float, Option(help="A person's most missing calls.")] = 0.1,
    hwe: Annotated[float, Option(help="The least Hardy-Weinberg P in controls.")] = 5e-6,
    differential: Annotated[float, Option(help="The least differential missingness P.")] = 1e-3,
    rounds: Annotated[int, Option(help="Rounds of removing PCA outliers.")] = 2,
    components: Annotated[int, Option(help="Components searched for outliers.")] = 50,
    outlier_sd: Annotated[
        float | None, Option(help="An outlier's distance.  [default: 3, widened for chance]")
    ] = None,
    max_ibd: Annotated[
        float | None, Option(help="Most IBD kept; 1 skips it.  [default: 0.05, widened for chance]")
    ] = None,
    thin: Thin = 0.2,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Remove poor variants and people, and list why."""
    result = grs.qc(**locals())
    print(result.steps.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    _print_written(result.genotypes, output)


@commands.command()
def merge(
    cohorts: Annotated[list[str], Argument(metavar="PREFIX...", help="Two cohorts or more.")],
    output: OutputPrefix,
    match: Match = "auto",
    ambiguous: Ambiguous = "auto",
    force: options.Force = False,
) -> None:
    """Join cohorts on the variants that they share."""
    _print_written(grs.merge(**locals()), output)


@commands.command()
@with_limits
@with_selection
def pca(
    genotypes: Prefix,
    output: options.OutputFolder,
    components: Annotated[int, Option(help="How many to find.")] = 10,
    thin: Thin = 0.2,
    groups: Annotated[
        Path | None, Option(metavar="FILE", help="People's cohorts, for Fst.")
    ] = None,
    group_column: Annotated[str | None, Option(metavar="NAME", help="That table's column.")] = None,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Find and plot principal components, and Fst between cohorts."""
    result = grs.pca(**locals(), draw=_page("ancestry_page"))
    if len(result.fst):
        pairs, overall = result.fst[:-1], result.fst[-1:]
        shown = result.fst.loc[[*pairs.nlargest(FST_SHOWN, "fst").index, *overall.index]]
        print(shown.to_string(index=False, float_format="{:.4g}".format))
        if len(shown) < len(result.fst):
            print(f"Those are the largest of the {len(pairs):,} pairs in fst.tsv.")
    print(f"Wrote {len(result.eigenvalues)} components of {result.variants:,} variants to {output}")


@commands.command()
def hla(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="A table of types, HIBAG's two tables, or genotypes."),
    ],
    output: options.OutputFile,
    min_probability: Annotated[float, Option(min=0, max=1, help="For HIBAG's calls.")] = 0.5,
    force: options.Force = False,
) -> None:
    """Find DQ2.5, DQ2.2, DQ8 and the level of risk."""
    result = grs.hla(**locals())
    risks = result["risk"].value_counts().items()
    print("Risk:", ", ".join(f"{count:,} {risk}" for risk, count in risks))
    print(f"Wrote {len(result):,} people to {output}")


@commands.command()
@with_limits
@with_selection
def score(
    genotypes: Prefix,
    weights: Annotated[Path, Option(metavar="FILE", help="PGS Catalog, or ID, allele, weight.")],
    output: options.OutputFile,
    match: Match = "auto",
    ambiguous: Ambiguous = "auto",
    build: Annotated[str | None, Option(metavar="GRCh37", help="The genotypes' build.")] = None,
    min_weight: Annotated[
        float | None, Option(help="The share of the weight that must be found.  [default: 0.75]")
    ] = None,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Give each person the weighted sum of their dosages."""
    result = grs.score(**locals())
    print(f"Found {result.found:.1%} of the weight ({result.outcomes}).")
    print(f"Wrote {len(result.scores):,} scores to {output}")


@commands.command()
@with_limits
@with_selection
def train(
    genotypes: Prefix,
    output: options.OutputFolder,
    loss: Annotated[str, Option(metavar="hinge|logistic|squared", help="The loss.")] = "hinge",
    l2: Annotated[list[float], Option(help="An L2 penalty; repeat it for several.")] = [0.0],  # noqa: B006
    penalties: Annotated[int, Option(help="L1 penalties to try.")] = 30,
    smallest: Annotated[float, Option(help="The last of them, as a share of the largest.")] = 0.01,
    max_variants: Annotated[int, Option(help="End the path at models of this size.")] = 10_000,
    folds: Annotated[int, Option(help="Folds of the cross-validation.")] = 10,
    repeats: Annotated[int, Option(help="Times that it is repeated.")] = 10,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Train a sparse risk score in cross-validation."""
    summary = grs.train(**locals(), draw=_page("training_page")).summary
    print(
        f"AUC {summary['auc']:.3f} in nested cross-validation ({summary['cases']:,} cases, "
        f"{summary['controls']:,} controls); {summary['best_auc']:.3f} at the best penalty.\n"
        f"Wrote a consensus of {summary['consensus_variants']:,} variants to {output}"
    )


@commands.command()
def evaluate(
    scores: Annotated[list[Path], Argument(metavar="SCORES...", help="Files from `grs score`.")],
    phenotypes: Annotated[Path, Option(metavar="FILE", help="A fam file, or a table of status.")],
    output: options.OutputFolder,
    case: Case = None,
    hla: Types = None,
    subgroup: Subgroup = None,
    sensitivity: Annotated[float, Option(help="The share of cases to catch.")] = 0.9,
    prevalence: Annotated[float, Option(help="The disease's, among those tested.")] = 0.1,
    bootstraps: Annotated[int, Option(help="For the intervals of the ratio.")] = 10_000,
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Compare scores by AUC, and by needless follow-up tests."""
    print_evaluation(grs.evaluate(**locals(), draw=_page("evaluation_page")))
    print(f"Wrote {output / 'report.html'}")


@commands.command()
@with_limits
def simulate(
    output: OutputPrefix,
    people: Annotated[int, Option(help="Cases and controls together.")] = 2000,
    variants: Annotated[int, Option(help="On 22 chromosomes.")] = 20_000,
    causal: Annotated[int, Option(help="Variants with an effect, outside HLA.")] = 20,
    heritability: Annotated[float, Option(help="Their share of the liability.")] = 0.3,
    populations: Annotated[int, Option(help="Groups with drifted frequencies.")] = 1,
    relatives: Annotated[int, Option(help="People with a parent in the cohort.")] = 0,
    missing: Annotated[float, Option(help="The share of failed calls.")] = 0.01,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Simulate genotypes with LD, an HLA-like locus and known effects."""
    _print_written(grs.simulate(**locals()).genotypes, output)


def print_evaluation(result: Any) -> None:
    columns = ["score", "auc", "auc_low", "auc_high", "sensitivity", "specificity", "ratio"]
    print(result.scores[columns].to_string(index=False, float_format="%.3f"))
    print(
        f"The ratio is of needless to justified follow-ups; testing everyone gives "
        f"{result.summary['baseline_ratio']:.3g}. For research, not diagnosis."
    )


def _page(name: str) -> Callable[..., None]:
    from gpurep.report import grs as pages

    return getattr(pages, name)


def _print_written(genotypes: Any, output: Path) -> None:
    print(
        f"Wrote {len(genotypes.people):,} people and {len(genotypes.variants):,} variants "
        f"to {output}"
    )
