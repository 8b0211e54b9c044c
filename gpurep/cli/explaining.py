"""The command that explains a classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpurep.cli import options
from gpurep.cli.limits import with_limits
from gpurep.cli.options import BackendName

if TYPE_CHECKING:
    from gpurep.explain.explanation import Explanation

commands = typer.Typer()
FEATURES_SHOWN = 10

Known = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Mark clusters near these known junctions.")
]
MaxMismatches = Annotated[
    int, typer.Option(min=0, metavar="K", help="How far a cluster may be from a known junction.")
]


@commands.command()
@with_limits
def explain(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that `classify` or `run` wrote.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The folder to write.  [default: explain, beside model.h5]"
        ),
    ] = None,
    store: Annotated[Path | None, typer.Option(help="The store, if it has moved.")] = None,
    known: Known = None,
    max_mismatches: MaxMismatches = 1,
    bags: Annotated[
        str | None,
        typer.Option(
            metavar="clusters|repertoires",
            help="For multiple-instance learning.  [default: clusters, if the model has any]",
        ),
    ] = None,
    permutations: Annotated[int, typer.Option(min=1, help="For set enrichment.")] = 1000,
    seed: options.Seed = 0,
    backend: options.Backend = BackendName.auto,
    force: options.Force = False,
) -> None:
    """Rank a classifier's features, and find what they share."""
    arguments = dict(locals())
    from gpurep.explain.findings import classify_folder
    from gpurep.learn.result import EXPLAIN_FOLDER
    from gpurep.report import explaining

    output = arguments["output"] = output or classify_folder(folder) / EXPLAIN_FOLDER
    told = explaining.explain(arguments.pop("folder"), **arguments)
    if told.summary["caution"]:
        print(told.summary["caution"])
    shown = told.features[["rank", "feature", "direction", "frequency", "weight_sum"]]
    print(shown[:FEATURES_SHOWN].to_string(index=False, float_format="{:.3g}".format))
    print_findings(told)
    print(f"Open {output / 'report.html'}")


def print_findings(told: "Explanation") -> None:
    summary = told.summary
    print(
        f"Stable features: {summary['stable_features']}. Significant sets: "
        f"{summary['significant_sets']}. Significant k-mers: {summary['significant_kmers']}."
    )
    if mil := summary["mil"]:
        print(
            f"Multiple-instance learning calls {mil['accuracy']:.0%} of unseen {mil['bags']} "
            f"right (p = {mil['p_value']:.2g})."
        )
    if summary["known_clusters"] is not None:
        print(f"Clusters near a known junction: {summary['known_clusters']}")
