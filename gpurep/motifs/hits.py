"""Runs the searches for one direction: the exhaustive one, the heuristic, or both."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from gpurep.errors import CohortError
from gpurep.motifs.settings import SearchSettings
from gpurep.motifs.significance import Significance, workers
from gpurep.motifs.space import SearchSpace
from gpurep.progress import log, stage
from gpurep_kernels.motifs.exhaustive import find_motifs
from gpurep_kernels.motifs.heuristic import Heuristic, Thresholds
from gpurep_kernels.motifs.lots import reads_by_triplets
from gpurep_kernels.motifs.triplets import NO_ITEM, SearchTooLargeError

MAX_HITS = 100_000
MAX_HEURISTIC_HITS = 1_000_000  # it lists every way to lengthen a hit's parent, so needs more
PERMUTATIONS = 199
LARGE_COHORT = 2e11  # two-part motifs summed over reads: about 3.5 million whole reads
SHARP_BOUND = 0.75  # the share of cases with which the bound must pass a motif


@dataclass(frozen=True)
class Hits:
    """Motifs as rows of items, and the `record` of what was searched."""

    items: np.ndarray
    record: dict[str, Any]


def by_heuristic(space: SearchSpace, is_case: np.ndarray, settings: SearchSettings) -> Hits:
    cases, controls = int(is_case.sum()), int((~is_case).sum())
    least = settings.heuristic_cases(cases)
    if settings.st > cases:
        log.warning("No motif can separate %d subjects by --st %d. Lower it.", cases, settings.st)
    thresholds = Thresholds(least, settings.tolerated_controls(controls), settings.st, settings.gc)
    try:
        items, visited = _heuristic(space, is_case, thresholds)
    except SearchTooLargeError:
        raise CohortError(
            f"The search would explode: too many motifs pass --st {settings.st}. "
            "Raise --st or --dt. If one class is sequenced deeper, use the default search."
        ) from None
    record = {"min_cases": least, "max_controls": thresholds.most_controls, "visited": visited}
    return Hits(items, record)


def exhaustively(
    space: SearchSpace, is_case: np.ndarray, settings: SearchSettings, significance: Significance
) -> Hits:
    cases, controls = int(is_case.sum()), int((~is_case).sum())
    tolerated = settings.tolerated_controls(controls)
    if settings.min_cases:  # first, so that a refusal comes early
        items, least = _all_motifs(space, is_case, settings.min_cases, tolerated, may_raise=False)
    permutations = _permutations(settings, significance)
    if permutations:
        try:
            significance.permute(permutations, tolerated, settings.seed)
        except SearchTooLargeError:
            raise CohortError(
                "The search under permuted labels would explode. Raise --carrier-reads, or give "
                "--permutations 0 and --min-cases."
            ) from None
    if not settings.min_cases:
        chance = significance.chance_cases
        for_bound = min(significance.cases_for_bound() or cases, settings.heuristic_cases(cases))
        wanted = _below(chance) if chance else for_bound
        items, least = _all_motifs(space, is_case, wanted, tolerated, may_raise=True)
        if least > (chance or wanted):
            log.warning(
                "Over %s motifs had %d cases, so the search took only those with %d or more. "
                "Is one class sequenced deeper?",
                *(f"{MAX_HITS:,}", least - 1, least),
            )

    # Motifs of four triplets and more come from extending lopsided ones that still match controls.
    thresholds = Thresholds(settings.heuristic_cases(cases), tolerated, settings.st, settings.gc)
    try:
        longer, extended = _beyond(items, _heuristic(space, is_case, thresholds)[0]), True
    except SearchTooLargeError:
        longer, extended = items[:0], False
        log.warning("Too many motifs pass --st %d, so none was grown past 3 triplets.", settings.st)
    width = max(items.shape[1], longer.shape[1])
    padded = [
        np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=NO_ITEM)
        for each in (items, longer)
    ]
    reads_with = reads_by_triplets(space.lots)
    matches = sum(reads_with @ special.comb(np.arange(len(reads_with)), n) for n in (1, 2, 3))
    record = {
        "min_cases": least,
        "max_controls": tolerated,
        "permutations": permutations,
        "chance_cases": significance.chance_cases,
        "visited": int(matches / least),  # no more motifs than this can have so many carriers
        "grown_past_three_triplets": extended,
    }
    return Hits(np.unique(np.concatenate(padded), axis=0), record)


def _permutations(settings: SearchSettings, significance: Significance) -> int:
    """Permutations give the sharper test, but take most of the time, which a large cohort lacks."""
    if settings.permutations is not None:
        return settings.permutations
    cases, needed = significance.sizes[0], significance.cases_for_bound()
    if significance.matches[2] > LARGE_COHORT and needed and needed <= SHARP_BOUND * cases:
        log.info("The cohort is large, so motifs are tested by a bound. --permutations is slower.")
        return 0
    return PERMUTATIONS


def _below(chance: int) -> int:
    """A threshold some way under chance, so that near misses are listed for a larger study."""
    return max(chance - 6, -(-2 * chance // 3))


def _beyond(found: np.ndarray, longer: np.ndarray) -> np.ndarray:
    """The `longer` motifs that contain none of those `found`; items are in descending order."""
    known = {tuple(item for item in row if item != NO_ITEM) for row in found.tolist()}
    is_new = [
        all(known.isdisjoint(combinations(row, size)) for size in (1, 2, 3))
        for row in longer.tolist()
    ]
    return longer[np.array(is_new, bool)]


def _all_motifs(
    space: SearchSpace, is_case: np.ndarray, least: int, tolerated: int, *, may_raise: bool
) -> tuple[np.ndarray, int]:
    try:
        with stage("Searching", 1) as advance:
            return find_motifs(
                *(space.lots, is_case, least, tolerated),
                max_hits=MAX_HITS,
                may_raise=may_raise,
                workers=workers(),
                advance=advance,
            )
    except SearchTooLargeError:
        raise CohortError(
            f"The search would explode: too many motifs occur in {least} cases and at most "
            f"{tolerated} controls. Raise --min-cases, or lower --max-controls."
        ) from None


def _heuristic(
    space: SearchSpace, is_case: np.ndarray, thresholds: Thresholds
) -> tuple[np.ndarray, int]:
    heuristic = Heuristic(space.lots, is_case, thresholds)
    with stage("Extending lopsided motifs", thresholds.merges) as advance:
        items = heuristic.search(advance)
    if len(items) > MAX_HEURISTIC_HITS:
        raise SearchTooLargeError
    return items, heuristic.visited
