"""The command that finds reads."""

from pathlib import Path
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
    StorePath,
)

commands = typer.Typer()
MOST_LINES = 40


@commands.command()
@with_limits
@with_filters
def match(
    store: StorePath,
    output: OutputFile,
    motifs: Annotated[
        list[str] | None,
        typer.Argument(metavar="MOTIF...", help="Such as '(TNE,14),(DTA,6),(CAR,0)'."),
    ] = None,
    junctions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="In place of motifs: a list or table of junctions."),
    ] = None,
    max_mismatches: Annotated[
        int, typer.Option(min=0, metavar="K", help="How far a read may be from such a junction.")
    ] = 0,
    counts: Annotated[
        Path | None, typer.Option(help="Also write each motif's reads by subject to this file.")
    ] = None,
    backend: Backend = BackendName.auto,
    force: Force = False,
) -> None:
    """Find the reads that carry a motif or a known junction."""
    found = gpurep.match(
        store,
        motifs or (),
        junctions=junctions,
        max_mismatches=max_mismatches,
        output=output,
        counts_output=counts,
        force=force,
        backend=backend,
    )
    if found.motifs:
        print(found.summary.to_string(index=False, max_rows=MOST_LINES if junctions else None))
    print(f"{len(found.rows):,} matching rows: {output}")
