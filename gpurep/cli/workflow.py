"""Commands that tie the analyses together."""

import typer

commands = typer.Typer()
