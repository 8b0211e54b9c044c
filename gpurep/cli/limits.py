"""The options with which any computing command is bounded or spread."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Annotated, Any

import typer

from gpurep.cli.options import add_options, take_options

Threads = Annotated[
    int | None, typer.Option(min=1, help="CPU threads, for each worker if any.  [default: all]")
]
Memory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Such as 4GB.  [default: 80% of what is free]")
]
GpuMemory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="For each GPU.  [default: what is free]")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Start a local Dask cluster; one worker a GPU if any.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at this address.")
]


def _limits(
    *,
    threads: Threads = None,
    memory: Memory = None,
    gpu_memory: GpuMemory = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> AbstractContextManager[None]:
    given = dict(locals())
    from gpurep.backend import limits

    return limits(**given)


def with_limits(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `gpurep.limits` to a command, and run it within them."""

    @wraps(command)
    def limited_command(**arguments: Any) -> None:
        with _limits(**take_options(_limits, arguments)):
            command(**arguments)

    return add_options(limited_command, _limits)
