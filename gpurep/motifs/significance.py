"""Family-wise p-values, from permuted searches and from a bound. Both use depth-matched reads."""

from dataclasses import replace

import numpy as np
from scipy import special

from gpurep.backend import spread, worker_count
from gpurep.backend.limits import current
from gpurep.cohort.permutation import permuted_labels
from gpurep.motifs.space import SearchSpace
from gpurep.motifs.statistics import ExactTest, fisher
from gpurep.progress import stage
from gpurep_kernels.motifs.exhaustive import Workers, best_by_labelling
from gpurep_kernels.motifs.lots import Reweighed, reads_by_triplets

LEVEL = 0.05
BOUND_SHARE = 0.1  # of the error rate, where permutations take the rest
PERMUTED_TRIPLETS = 3


def workers() -> Workers | None:
    """Whoever the command may share a search's branches with."""
    return None if current().cluster is None else Workers(worker_count(), spread)


class Significance:
    """Tests motifs of up to `most_parts` triplets or 4-mers for an excess in `is_case`.

    The reads count with the `weights` that `thinned` gave them.

    Attributes
    ----------
    chance_cases
        The cases that the best control-free motif reached in a quarter of the permuted cohorts; a
        motif with fewer cannot be significant. None without permutations.
    """

    def __init__(
        self, space: SearchSpace, is_case: np.ndarray, weights: np.ndarray, most_parts: int
    ) -> None:
        self.space, self.weights, self.most_parts = space, weights, most_parts
        self.units = replace(space.units, is_case=is_case)
        self.sizes = int(is_case.sum()), int((~is_case).sum())
        self.exact = ExactTest(self.units)
        reads_with = reads_by_triplets(Reweighed(space.lots, weights))
        pieces = 2 * np.arange(len(reads_with))  # a triplet or a 4-mer at each slot
        self.matches = [reads_with @ special.comb(pieces, n) for n in range(most_parts + 1)]
        self.chance_cases: int | None = None
        self.null_p, self.most_controls = np.empty(0), 0
        self._fisher: dict[tuple[int, int], float] = {}

    def cases_for_bound(self) -> int | None:
        """The cases, with a read each, at which the bound passes a control-free two-part motif."""
        cases = np.flatnonzero(self.units.is_case)
        for count in range(1, len(cases) + 1):
            if self.exact(cases[:count]) * self.most_parts * self.matches[2] / count < LEVEL:
                return count
        return None

    def permute(self, count: int, most_controls: int, seed: int) -> None:
        """Search exhaustively under `count` relabellings, and keep each one's best p-value."""
        cases = np.arange(1, self.sizes[0] + 1)
        least = 1 + min(int((fisher(cases, 0 * cases, *self.sizes) > LEVEL).sum()), len(cases) - 1)
        labels = permuted_labels(self.units, count, seed)
        lots = Reweighed(self.space.lots, self.weights)
        with stage("Searching under permuted labels", 1) as advance:
            best, self.chance_cases = best_by_labelling(
                lots, labels, least, most_controls, count // 4, workers(), advance
            )
        # What lies below the search's threshold is taken to be as good as it could be.
        best[:, 0] = np.maximum(best[:, 0], self.chance_cases - 1)
        self.null_p = fisher(best, np.arange(most_controls + 1), *self.sizes).min(axis=1)
        self.most_controls = most_controls

    def p_adjusted(self, rows: np.ndarray, triplets: int, parts: int) -> float:
        """For a motif with these reads, made of so many triplets, or of so many of either size."""
        rows = rows[self.weights[rows] > 0]
        carriers = self.space.carriers(rows, self.weights)
        a = int(self.units.is_case[carriers].sum())
        b = len(carriers) - a
        if (a, b) not in self._fisher:
            self._fisher[a, b] = float(fisher(np.array([a]), np.array([b]), *self.sizes)[0])
        plain, bound = self._fisher[a, b], 1.0
        factor = self.most_parts * self.matches[parts] / max(1, len(rows))
        if a and plain * factor < 1:  # otherwise the exact test is not worth its cost
            bound = self.exact(carriers) * factor
        if not len(self.null_p):
            return min(1.0, bound)
        permuted = 1.0
        if triplets <= PERMUTED_TRIPLETS and b <= self.most_controls:
            permuted = (1 + (self.null_p <= plain * (1 + 1e-9)).sum()) / (1 + len(self.null_p))
        return min(1.0, bound / BOUND_SHARE, permuted / (1 - BOUND_SHARE))
