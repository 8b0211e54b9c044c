"""Commands that compare and cluster junctions."""

from enum import StrEnum
from typing import Annotated

import typer

import gpurep
from gpurep.cli.filters import with_filters
from gpurep.cli.limits import with_limits
from gpurep.cli.options import (
    Backend,
    BackendName,
    Force,
    OutputFile,
    OutputFolder,
    StorePath,
)

commands = typer.Typer()


class RegionName(StrEnum):
    junction = "junction"
    cdr3 = "cdr3"


Threshold = Annotated[float, typer.Option(help="The largest fraction of mismatches in a cluster.")]
MinSubjects = Annotated[int, typer.Option(help="Keep clusters that occur in this many subjects.")]
Region = Annotated[RegionName, typer.Option(help="cdr3 leaves the two anchors out of distances.")]


@commands.command()
@with_limits
@with_filters
def neighbors(
    store: StorePath,
    output: OutputFile,
    max_mismatches: Annotated[int, typer.Option(help="The largest Hamming distance.")] = 1,
    ignore_genes: Annotated[
        bool, typer.Option("--ignore-genes", help="Compare junctions whatever their V and J genes.")
    ] = False,
    region: Region = RegionName.junction,
    max_pairs: Annotated[
        int | None, typer.Option(min=1, help="Refuse more.  [default: 50 million, or 10 a row]")
    ] = None,
    backend: Backend = BackendName.auto,
    force: Force = False,
) -> None:
    """List all pairs of clonotypes within a Hamming distance."""
    found = gpurep.neighbors(
        store,
        max_mismatches=max_mismatches,
        ignore_genes=ignore_genes,
        region=region,
        max_pairs=max_pairs,
        output=output,
        force=force,
        backend=backend,
    )
    things = "junctions" if ignore_genes else "clonotypes"
    print(f"{len(found):,} pairs among {found.clonotype_count:,} {things}: {output}")


@commands.command()
@with_limits
@with_filters
def cluster(
    store: StorePath,
    output: OutputFolder,
    threshold: Threshold = 0.15,
    min_subjects: MinSubjects = 1,
    region: Region = RegionName.junction,
    backend: Backend = BackendName.auto,
    force: Force = False,
) -> None:
    """Cluster junctions by exact complete linkage."""
    found = gpurep.cluster(
        store,
        threshold=threshold,
        min_subjects=min_subjects,
        region=region,
        output=output,
        force=force,
        backend=backend,
    )
    clusters, members = found.cluster_pieces.rows, found.member_pieces.rows
    print(f"{clusters:,} clusters of {members:,} clonotypes: {output}")
