"""Read back the results that a command wrote."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.errors import InputError
from gpurep.io.output import AnyPath


def read_table(path: Path, text: Collection[str], chunksize: int | None = None) -> Any:
    """Read back what `write_table` wrote. The columns in `text` stay text, even 007 or NA.

    The result is a frame or, with `chunksize`, pandas' reader of frames.
    """
    guard = re.compile(r"^'(?=[' ]*[=+\-@])")
    converters = dict.fromkeys(text, lambda cell: guard.sub("", cell))
    # From pandas 3.1, what a converter returns can be taken for a missing value too.
    blanks = {name: [""] for name in pd.read_csv(path, sep="\t", nrows=0) if name not in text}
    options = {"keep_default_na": False, "na_values": blanks, "float_precision": "round_trip"}
    return pd.read_csv(path, sep="\t", converters=converters, chunksize=chunksize, **options)


def read_results(
    folder: AnyPath, names: Iterable[str], text: Collection[str], command: str
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The summary and tables that `command` wrote. The columns in `text` stay text."""
    try:
        summary = json.loads(Path(folder, "summary.json").read_bytes())
        return summary, {name: read_table(Path(folder, f"{name}.tsv"), text) for name in names}
    except (OSError, ValueError) as error:
        raise altered(folder, command, error) from error


def altered(folder: AnyPath, command: str, error: Exception) -> InputError:
    return InputError(f"{folder} is not as `{command}` wrote it ({error}). Run `{command}` again.")
