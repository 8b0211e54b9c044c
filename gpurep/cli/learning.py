"""Commands that train and apply classifiers."""

import typer

commands = typer.Typer()
