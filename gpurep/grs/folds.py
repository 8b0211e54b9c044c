"""Repeated cross-validation, with a nested round that judges the choice of penalty."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from gpurep.learn.metrics import auc
from gpurep.learn.splits import folds_of


@dataclass(frozen=True)
class Folds:
    """`repeats` x `count` fits, followed by one for each pair of the first repeat's folds.

    Attributes
    ----------
    dealt
        Repeats x people: each person's fold.
    """

    is_case: np.ndarray
    dealt: np.ndarray
    count: int

    @classmethod
    def deal(
        cls, is_case: np.ndarray, families: np.ndarray, count: int, repeats: int, seed: int
    ) -> "Folds":
        """Stratified folds that keep each family together."""
        keys = np.random.default_rng([seed, 0x625]).random((repeats, families.max() + 1))
        roles = np.tile(is_case.astype(np.int8), (repeats, 1))
        return cls(is_case, folds_of(roles, families, keys, count), count)

    @property
    def held(self) -> np.ndarray:
        """Plain fits x people."""
        return (self.dealt[:, None] == np.arange(self.count)[:, None]).reshape(
            -1, len(self.is_case)
        )

    @property
    def pairs(self) -> np.ndarray:
        return np.array(list(combinations(range(self.count), 2)))

    @property
    def training(self) -> np.ndarray:
        """All fits x people."""
        return ~np.vstack([self.held, self.held[self.pairs].any(axis=1)])

    def aucs(self, fits: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each plain fit's AUC, and each pair's in both its folds; 0 for those not in `fits`."""
        held, pairs = self.held, self.pairs
        plain, nested, is_plain = np.zeros(len(held)), np.zeros(pairs.T.shape), fits < len(held)
        plain[fits[is_plain]] = self._auc(scores[is_plain], held[fits[is_plain]])
        if len(own := fits[~is_plain] - len(held)):
            nested[:, own] = [self._auc(scores[~is_plain], held[fold]) for fold in pairs[own].T]
        return plain, nested

    def inner_aucs(self, nested: np.ndarray) -> np.ndarray:
        """For each first fold, the mean AUC of the fits that never saw it."""
        sides = zip(self.pairs.T, nested[::-1], strict=True)
        inner = [np.bincount(hidden, tested, self.count) for hidden, tested in sides]
        return np.add(*inner) / (self.count - 1)

    def _auc(self, scores: np.ndarray, scored: np.ndarray) -> np.ndarray:
        # Only the scored people are ranked, which are a tenth of all.
        who = np.argsort(~scored, axis=1, kind="stable")[:, : scored.sum(axis=1).max()]
        own, counted = (np.take_along_axis(each, who, axis=1) for each in (scores, scored))
        # Single precision gives equal genotypes equal scores, so ties need no rounding.
        return auc(own.astype(float), self.is_case[who], counted)


def loess(x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = 0.3) -> np.ndarray:
    """Local lines with tricube weights over the nearest `span` of the points (Cleveland 1979)."""
    gaps = x - at[:, None]
    reach = np.quantile(np.abs(gaps), span, axis=1, keepdims=True)
    weights = (1 - np.minimum(np.abs(gaps) / (1.001 * reach + 1e-9), 1) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * gaps).sum(axis=1, keepdims=True)
    spread = (weights * (gaps - centre) ** 2).sum(axis=1)
    slope = (weights * (gaps - centre)) @ y / np.maximum(spread, 1e-12)
    return weights @ y - slope * centre[:, 0]
