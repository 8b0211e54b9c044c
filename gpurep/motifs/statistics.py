"""How surprising a motif's carriers are. docs/motifs.md derives the bounds."""

from functools import reduce

import numpy as np
from scipy import special

from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import exchangeable_sets

CONFIDENCE = 0.95


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    """Minus infinity where `k` is below 0 or above `n`."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def mev(visited: float, carriers: int, cases: int, controls: int) -> float:
    """The maximum expected value of Apeltsin 2017, for a motif in `carriers` of `cases`."""
    i, total = np.arange(carriers, cases + 1), cases + controls
    terms = _log_choose(cases, i) + special.xlogy(i, i / total)
    return visited * float(np.exp(terms + special.xlog1py(total - i, -i / total)).sum())


def _cases_among(carriers: int, cases: int, controls: int) -> np.ndarray:
    """The chance of each number of cases, from 0, among `carriers` units drawn at random."""
    i = np.arange(carriers + 1)
    ways = _log_choose(cases, i) + _log_choose(controls, carriers - i)
    return np.exp(ways - _log_choose(cases + controls, carriers))


def fisher(a: np.ndarray, b: np.ndarray, cases: int, controls: int) -> np.ndarray:
    """One-sided Fisher p-values for motifs in `a` cases and `b` controls."""
    pairs, pair_of = np.unique(np.ravel(a * (controls + 1) + b), return_inverse=True)
    counts = zip(*np.divmod(pairs, controls + 1), strict=True)
    values = np.array([_cases_among(i + j, cases, controls)[i:].sum() for i, j in counts])
    return values.clip(0, 1)[pair_of].reshape(np.broadcast(a, b).shape)


class ExactTest:
    """The chance of a motif's cases or more, over all relabellings that the design allows."""

    def __init__(self, units: Contrast) -> None:
        self.is_case, self.known = units.is_case, dict[bytes, float]()
        self.set_of = np.empty(len(units.is_case), int)
        for number, members in enumerate(exchangeable_sets(units)):
            self.set_of[np.concatenate(members)] = number
        self.cases = np.bincount(self.set_of, units.is_case).astype(int)
        self.controls = np.bincount(self.set_of) - self.cases

    def __call__(self, carriers: np.ndarray) -> float:
        """The p-value for the units numbered in `carriers`."""
        observed = self.is_case[carriers].sum()
        counts = np.bincount(self.set_of[carriers], minlength=len(self.cases))
        sets = np.stack([counts, self.cases, self.controls], axis=1)[counts > 0]
        key = np.append(sets[np.lexsort(sets.T)], observed).tobytes()
        if key not in self.known:
            chances = reduce(np.convolve, (_cases_among(*each) for each in sets), np.ones(1))
            self.known[key] = min(1.0, float(chances[observed:].sum()))
        return self.known[key]


def ratio_bound(a: np.ndarray, b: np.ndarray, cases: int, controls: int) -> np.ndarray:
    """An upper confidence bound on P(control carries) / P(case carries), by Clopper-Pearson."""
    tail = (1 - CONFIDENCE) / 2
    upper = np.where(
        b < controls, special.betaincinv(b + 1, np.maximum(controls - b, 1), 1 - tail), 1
    )
    return upper / special.betaincinv(a, cases - a + 1, tail)


def follows_batch(carries: np.ndarray, is_case: np.ndarray, batches: np.ndarray) -> int | None:
    """A batch that fits the carriers as well as the label does, or that sorts the cases."""

    def p_value(inside: np.ndarray, among: np.ndarray) -> float:
        a, b = (np.sum(carries & side & among, keepdims=True) for side in (inside, ~inside))
        return float(fisher(a, b, (inside & among).sum(), (~inside & among).sum())[0])

    numbers, everyone = np.unique(batches), np.ones_like(carries)
    if len(numbers) < 2:
        return None
    by_label = p_value(is_case, everyone)
    for batch in sorted(numbers, key=lambda batch: p_value(batches == batch, everyone)):
        as_good = p_value(batches == batch, everyone) <= by_label * (1 + 1e-9)
        if as_good or p_value(batches == batch, is_case) * len(numbers) < 0.01:
            return int(batch)
    return None
