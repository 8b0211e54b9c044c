"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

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
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Case = Annotated[str, typer.Option(metavar="LABEL", help="The label of the cases.")]
Control = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="The label of the controls.  [default: all others]"),
]


def add_options(wrapper: Callable[..., None], source: Callable[..., Any]) -> Callable[..., None]:
    """Show Typer a wrapped command's parameters, followed by those of `source`."""
    own = inspect.signature(wrapper, eval_str=True)
    parameters = [*own.parameters.values(), *inspect.signature(source).parameters.values()]
    vars(wrapper)["__signature__"] = own.replace(parameters=parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def take_options(source: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Move the arguments that `source` takes out of a command's."""
    return {name: arguments.pop(name) for name in inspect.signature(source).parameters}
