"""Commands for genomic risk scores."""

import typer

commands = typer.Typer(help="Genomic risk scores, from genotypes.", no_args_is_help=True)
