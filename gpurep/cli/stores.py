"""Commands that make, describe and export a store."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpurep.cli.filters import with_filters
from gpurep.cli.limits import with_limits
from gpurep.cli.options import Force, OutputFile, StorePath

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()


class Reader(StrEnum):
    cpu = "cpu"
    cudf = "cudf"


def _column_option(holds: str, default: str) -> object:
    text = f"In a table of many samples, the column of {holds}.  [default: {default}]"
    return typer.Option(metavar="COLUMN", help=text)


@commands.command("import")
@with_limits
def import_(
    sheet: Annotated[
        Path,
        typer.Argument(
            metavar="SHEET",
            help="A sheet with the columns subject, label and file; or a table of many samples.",
        ),
    ],
    output: OutputFile,
    species: Annotated[str, typer.Option(help="For samples without a species column.")] = "human",
    append: Annotated[bool, typer.Option("--append", help="Add to an existing store.")] = False,
    sample_column: Annotated[str | None, _column_option("samples", "sample_id")] = None,
    subject_column: Annotated[str | None, _column_option("subjects", "subject_id")] = None,
    label_column: Annotated[str | None, _column_option("labels", "label")] = None,
    reader: Annotated[Reader, typer.Option(help="What parses text tables.")] = Reader.cpu,
    force: Force = False,
) -> None:
    """Read repertoire tables into a store."""
    from gpurep import store

    made = store.import_(
        sheet,
        output,
        species=species,
        append=append,
        force=force,
        reader=reader.value,
        sample_column=sample_column,
        subject_column=subject_column,
        label_column=label_column,
    )
    _print_samples(store.info(made), ["sample", "format", "rows_read", "rows_kept", "dropped"])
    print(f"Wrote {output}")


@commands.command()
@with_filters
def info(store: StorePath) -> None:
    """Show a store's samples, labels, depths and loci."""
    from gpurep.store import info as describe

    samples = describe(store)
    sheet = list(samples.columns[: samples.columns.get_loc("rows")])
    _print_samples(samples, [*sheet, "loci", "rows", "reads", "dropped", "left_out"])


@commands.command()
@with_limits
@with_filters
def export(store: StorePath, output: OutputFile, force: Force = False) -> None:
    """Write a store's reads as one AIRR table."""
    from gpurep.store import export as write

    print(f"Wrote {write(store, output, force=force)}")


def _head_count(samples: "pd.DataFrame") -> str:
    counts = {"sample": len(samples), "subject": samples["subject"].nunique()}
    return " of ".join(f"{n:,} {word}{'s' * (n != 1)}" for word, n in counts.items())


def _print_samples(samples: "pd.DataFrame", columns: list[str]) -> None:
    from gpurep.io.repertoires.records import describe_drops
    from gpurep.io.schema import DROP_REASONS

    drops = samples[[f"dropped_{name}" for name in DROP_REASONS]].set_axis(DROP_REASONS, axis=1)
    shown = samples.assign(dropped=[describe_drops(row) for row in drops.to_dict("records")])
    aligned = []
    for name, values in shown[columns].fillna("").items():
        is_number = values.dtype.kind == "i"
        cells = [name, *(values.map("{:,}".format) if is_number else values)]
        width = max(map(len, cells))
        if any(cells[1:]):
            aligned.append(
                [cell.rjust(width) if is_number else cell.ljust(width) for cell in cells]
            )
    print("\n".join("  ".join(row).rstrip() for row in zip(*aligned, strict=True)))
    used = samples[samples["left_out"] == ""]
    print(f"\n{_head_count(used)}: {used['rows'].sum():,} rows, {used['reads'].sum():,} reads")
    for label, group in used.groupby("label"):
        print(f"  {label}: {_head_count(group)}")
    if dropped := describe_drops(drops.sum().to_dict()):
        print(f"Dropped at import, of {samples['rows_read'].sum():,} rows: {dropped}")
