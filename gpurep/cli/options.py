"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class BackendName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="A store made by `import`.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Backend = Annotated[BackendName, typer.Option(help="Where to compute; all give the same result.")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.  [default: all]")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Case = Annotated[str, typer.Option(metavar="LABEL", help="The label of the cases.")]
Control = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="The label of the controls.  [default: all others]"),
]
