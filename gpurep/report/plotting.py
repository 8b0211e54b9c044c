"""The report's figures, to edit."""

from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from gpurep.errors import InputError
from gpurep.io.names import listed
from gpurep.io.output import AnyPath
from gpurep.io.results import read_table
from gpurep.report.figures import DRAWINGS
from gpurep.report.page import FIGURES

if TYPE_CHECKING:
    from gpurep.workflow.study import Study

TEXT = ("sample", "sample_1", "sample_2", "subject", "cluster", "set", "value", "kmer", "residue")


def plot(results: "Study | AnyPath", name: str) -> Figure:
    """Draw one of a report's figures again, from the table behind it.

    Parameters
    ----------
    results
        What `run` returned, or a folder that `run` or `explain` wrote.
    name
        The figure's file name in `figures/`, without its ending, such as ``"roc"``.
    """
    folder = Path(results.folder if hasattr(results, "folder") else results)
    places = [folder / FIGURES, folder / "explain" / FIGURES]
    found = next((place for place in places if place.is_dir()), places[0])
    files = {file.stem: file for file in sorted(found.glob("*.tsv")) if file.stem in DRAWINGS}
    if not files:
        raise InputError(f"{folder} has no figures. Give a folder that `run` or `explain` wrote.")
    if name not in files:
        raise InputError(f'{folder} has no figure "{name}". It has {listed(files, 30)}.')
    return DRAWINGS[name](read_table(files[name], TEXT))
