"""The settings of a motif search."""

from dataclasses import dataclass
from math import floor

from gpurep.checks import settle_numbers
from gpurep.errors import CohortError, InputError
from gpurep.motifs.alphabet import residue_classes
from gpurep_kernels.motifs.triplets import MAX_WEIGHT

DIRECTIONS = ("case", "control", "both")
CONTROLS_FOR_EACH_TOLERATED = 25
LEAST_PERMUTATIONS = 39  # fewer could never give p below 0.05


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The settings of `motifs`.

    Parameters
    ----------
    preset
        ``"haystack"`` for the heuristic of Apeltsin 2017; by default the search is exhaustive.
    min_cases
        The fewest cases that must carry a motif. By default as few as could be significant, or
        with the preset `dt` of all cases.
    max_controls
        The most controls that may carry it. By default one in 25, or none with the preset.
    carrier_reads
        The matching reads that make a subject a carrier.
    alphabet
        ``"exact"``, ``"conservative"``, ``"conjoint"``, or classes such as ``"ST,DE,ILMV"``.
    direction
        Whose motifs to look for: ``"case"``, ``"control"`` or ``"both"`` (the preset's default).
    dt, st, gc
        The heuristic's share of cases, least separation (cases minus controls), and most gaps.
    permutations
        Relabellings for `p_adjusted`; with 0 it rests on a bound alone. By default 199, or 0 with
        the preset, and on very large cohorts in which the bound is sharp enough.
    """

    preset: str | None = None
    min_cases: int | None = None
    max_controls: int | None = None
    carrier_reads: int = 1
    alphabet: str = "exact"
    direction: str | None = None
    dt: float = 0.6
    st: int = 15
    gc: int = 2
    permutations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        preset = self.preset.strip().lower() if self.preset else None
        direction = (self.direction or ("both" if preset else "case")).strip().lower()
        object.__setattr__(self, "preset", preset)
        object.__setattr__(self, "direction", direction)
        if preset not in (None, "haystack"):
            raise InputError(
                f'preset is "{preset}"; give haystack, or none to search exhaustively.'
            )
        if direction not in DIRECTIONS:
            raise InputError(f'direction is "{direction}"; give case, control or both.')
        residue_classes(self.alphabet)
        ranges = {
            "min_cases": (1, 10**6),
            "max_controls": (0, 10**6),
            "carrier_reads": (1, MAX_WEIGHT),
            "dt": (0.001, 1),
            "st": (1, 10**6),
            "gc": (0, 5),
            "permutations": (LEAST_PERMUTATIONS if self.permutations else 0, 9999),
            "seed": (0, 2**63),
        }
        settle_numbers(self, ranges)

    def tolerated_controls(self, controls: int) -> int:
        if self.max_controls is None:
            return 0 if self.preset else controls // CONTROLS_FOR_EACH_TOLERATED
        if self.max_controls >= controls:
            raise CohortError(
                f"max_controls is {self.max_controls}, and there are only {controls} to compare "
                "with. Give fewer."
            )
        return self.max_controls

    def heuristic_cases(self, cases: int) -> int:
        """The paper accepts 30 of 51 at 0.6, so the product is rounded down."""
        return self.min_cases or max(1, floor(self.dt * cases + 1e-9))
