"""The command that finds reads."""

from pathlib import Path
from typing import Annotated

import typer

import gpurep
from gpurep.cli.filters import with_filters
from gpurep.cli.options import (
    Backend,
    BackendName,
    Force,
    OutputFile,
    StorePath,
    Threads,
)

commands = typer.Typer()


@commands.command()
@with_filters
def match(
    store: StorePath,
    motifs: Annotated[
        list[str], typer.Argument(metavar="MOTIF...", help="Such as '(TNE,14),(DTA,6),(CAR,0)'.")
    ],
    output: OutputFile,
    counts: Annotated[
        Path | None, typer.Option(help="Also write each motif's reads by subject to this file.")
    ] = None,
    backend: Backend = BackendName.auto,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Write the reads that carry any of the motifs, and count them by subject."""
    found = gpurep.match(
        store,
        motifs,
        output=output,
        counts_output=counts,
        force=force,
        backend=backend,
        threads=threads,
    )
    print(found.summary.to_string(index=False))
    print(f"{len(found.rows):,} matching rows: {output}")
