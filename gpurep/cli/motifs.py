"""The command that searches for gapped motifs."""

from typing import TYPE_CHECKING, Annotated

import typer

import gpurep
from gpurep.cli.filters import with_filters
from gpurep.cli.limits import with_limits
from gpurep.cli.options import (
    Backend,
    BackendName,
    Case,
    Control,
    Force,
    OutputFolder,
    Seed,
    StorePath,
)

if TYPE_CHECKING:
    from gpurep.motifs.search import MotifSearch

commands = typer.Typer()
Option = typer.Option
FAMILIES_SHOWN = 10


@commands.command()
@with_limits
@with_filters
def motifs(
    store: StorePath,
    case: Case,
    output: OutputFolder,
    control: Control = None,
    preset: Annotated[
        str | None, Option(metavar="haystack", help="The heuristic of Apeltsin 2017.")
    ] = None,
    min_cases: Annotated[
        int | None, Option(help="Cases that must carry a motif.  [default: follows the cohort]")
    ] = None,
    max_controls: Annotated[
        int | None,
        Option(help="Controls that may carry it.  [default: 1 in 25; 0 with the preset]"),
    ] = None,
    carrier_reads: Annotated[int, Option(help="Matching reads that make a subject a carrier.")] = 1,
    alphabet: Annotated[
        str, Option(help="exact, conservative, conjoint, or classes such as ST,DE,ILMV.")
    ] = "exact",
    direction: Annotated[
        str | None,
        Option(metavar="case|control|both", help="Whose motifs.  [default: case; preset: both]"),
    ] = None,
    dt: Annotated[float, Option(help="The heuristic's share of cases, Dt.")] = 0.6,
    st: Annotated[int, Option(help="Its least separation, cases minus controls, St.")] = 15,
    gc: Annotated[int, Option(help="Its most gaps, Gc.")] = 2,
    permutations: Annotated[
        int | None, Option(help="0 leaves only a bound.  [default: 199; 0 on very large cohorts]")
    ] = None,
    seed: Seed = 0,
    backend: Backend = BackendName.auto,
    force: Force = False,
) -> None:
    """Search for gapped motifs that cases carry and controls do not."""
    print_families(gpurep.motifs(**locals()))
    print(f"Wrote {output}")


def print_families(found: "MotifSearch") -> None:
    """The thresholds, and the significant families."""
    for side, search in found.summary["searches"].items():
        carriers = f"{search['min_cases']} of {found.summary[f'{side}_subjects']} {side}s"
        print(f"Searched for motifs in {carriers}, and up to {search['max_controls']} others.")
    significant = found.families[found.families["significant"]]
    print(f"Significant motif families: {len(significant) or 'none'}")
    if len(significant):
        shown = significant[["motif", "cases", "controls", "reads", "p_adjusted"]]
        print(shown[:FAMILIES_SHOWN].to_string(index=False, float_format="{:.2g}".format))
