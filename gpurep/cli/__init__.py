"""The command line: each command parses, calls the API and prints."""

import gc
import sys
from typing import Annotated

import typer

from gpurep.cli import (
    clustering,
    explaining,
    grs,
    learning,
    matching,
    motifs,
    simulation,
    stores,
    workflow,
)
from gpurep.errors import InputError
from gpurep.version import __version__

app = typer.Typer(
    help="Find disease signatures in immune repertoires.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for _module in (workflow, stores, clustering, learning, explaining, matching, motifs, simulation):
    app.add_typer(_module.commands)
app.add_typer(grs.commands, name="grs")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    from gpurep import progress

    context.with_resource(progress.shown())


def main() -> None:
    """Run the command line; what the user can put right is a message, not a traceback."""
    # Importing makes many objects and no garbage, and what is left at the end need not be swept.
    gc.set_threshold(1_000_000)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. A lower --memory or --gpu-memory makes batches smaller.")
    finally:
        gc.freeze()
