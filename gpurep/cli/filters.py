"""The options with which any analysis selects samples and reads."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpurep.cli.options import add_options, take_options
from gpurep.errors import InputError

if TYPE_CHECKING:
    from gpurep.store import Filters

Locus = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Use only this locus, such as IGH. Repeat for several."),
]
Isotype = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Use only this isotype, such as IgG. Repeat for several."),
]
MinReads = Annotated[
    int, typer.Option(min=0, metavar="N", help="Leave out samples with fewer reads.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE",
        help="Use only samples with this value in the sheet. Repeat for other values or columns.",
    ),
]


def parse_filters(
    *,
    locus: Locus = None,
    isotype: Isotype = None,
    min_reads: MinReads = 0,
    where: Where = None,
) -> "Filters":
    from gpurep.io.names import wording
    from gpurep.store import Filters

    conditions: dict[str, list[str]] = {}
    for condition in where or ():
        column, equals, value = condition.partition("=")
        if not equals or column.endswith(("!", "<", ">")):
            raise InputError(f'--where is "{condition}"; write COLUMN=VALUE, as in batch=2.')
        conditions.setdefault(wording(column), []).append(value)
    return Filters(locus or (), isotype or (), min_reads, conditions)


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Add the filter options to a command, and pass it the filtered `Store` as `store`."""

    @wraps(command)
    def filtered_command(*, store: Path, **arguments: Any) -> None:
        from gpurep.store import open_store

        filters = parse_filters(**take_options(parse_filters, arguments))
        command(store=open_store(store, filters), **arguments)

    return add_options(filtered_command, parse_filters)
