"""Searches every motif of up to three items, under the real labels or under hundreds at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpurep_kernels.motifs.judging import Findings, Labellings, judge, labellings
from gpurep_kernels.motifs.lots import Lots
from gpurep_kernels.motifs.presence import Triangles
from gpurep_kernels.motifs.triplets import NO_ITEM, SearchTooLargeError
from gpurep_kernels.motifs.walk import Advance, Roots, Walk
from gpurep_kernels.ranges import within_budget

PIECES_A_WORKER = 16


class Workers(NamedTuple):
    """How many pieces are worked on at once, and a `map` that shares them out."""

    number: int
    map: Callable[[Any, Iterable[Any]], Iterator[Any]]


class _Search(ABC):
    """A job whose pieces are runs of roots. What a piece finds raises `least_cases` for the next.

    The `record` of what was found does not depend on the pieces, or on who took them.
    """

    record: np.ndarray

    def __init__(
        self, lots: Lots, is_case: np.ndarray, least_cases: int, most_controls: int
    ) -> None:
        self.lots, self.device, self.is_case = lots, lots.device, is_case
        self.least_cases, self.most_controls = least_cases, most_controls
        self.roots = Roots.of(lots, is_case.max(axis=0), least_cases)

    def run(self, workers: Workers | None, advance: Advance) -> None:
        ranks = np.arange(len(self.roots.items))[::-1]
        if workers is None:
            self._walk.through(ranks, self, advance)
            return
        shares = self.roots.shares[ranks]
        pieces = list(within_budget(shares, 1 / (PIECES_A_WORKER * workers.number)))
        for piece, found in zip(pieces, workers.map(self, (ranks[p] for p in pieces)), strict=True):
            self.add(*found)
            advance(shares[piece].sum())

    def __call__(self, ranks: np.ndarray) -> tuple[np.ndarray, int]:
        self._walk.through(ranks, self, lambda share: None)
        return self.record, self.least_cases

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self.lots, self.is_case.max(axis=0), self.roots)

    @cached_property
    def _labels(self) -> Labellings:
        return labellings(self.device, self.is_case, self.most_controls)

    def _judged(self, triangles: Triangles, least_cases: np.ndarray, hits: int) -> Findings:
        xp, places = self.device.xp, len(self.is_case) * (self.most_controls + 1)
        room = xp.zeros(places, np.int32), xp.empty((hits, 5), np.int32), xp.zeros(1, np.int64)
        judge(self.device, triangles, self._labels, least_cases, findings := Findings(*room))
        return findings

    @abstractmethod
    def visit(self, triangles: Triangles) -> None:
        """Add what some triangles hold."""

    @abstractmethod
    def add(self, record: np.ndarray, least_cases: int) -> None:
        """Add what was found at that threshold."""


class _Hits(_Search):
    """Records rows of three items, cases and controls."""

    def __init__(self, *search: Any, max_hits: int, may_raise: bool) -> None:
        super().__init__(*search)
        self.max_hits, self.may_raise, self.record = max_hits, may_raise, np.empty((0, 5), np.int32)

    def visit(self, triangles: Triangles) -> None:
        while True:
            findings = self._judged(triangles, np.array([self.least_cases]), self.max_hits)
            if (found := int(findings.claimed[0])) <= self.max_hits:
                break
            self._raise_threshold()
        if found:
            self.add(self.device.get(findings.hits[:found]), self.least_cases)

    def add(self, record: np.ndarray, least_cases: int) -> None:
        self.least_cases = max(self.least_cases, least_cases)
        hits = np.concatenate([self.record, record])
        if len(hits) > self.max_hits:  # split triangles and workers both give some hits twice
            hits = np.unique(hits, axis=0)
        while len(hits := hits[hits[:, 3] >= self.least_cases]) > self.max_hits:
            self._raise_threshold()
        self.record = hits

    def _raise_threshold(self) -> None:
        if not self.may_raise:
            raise SearchTooLargeError
        self.least_cases += 1
        self.record = self.record[self.record[:, 3] >= self.least_cases]


class _Best(_Search):
    """Records the most cases, by labelling and number of controls."""

    def __init__(self, *search: Any, leaders: int) -> None:
        super().__init__(*search)
        self.leaders = leaders
        self.record = np.zeros((len(self.is_case), self.most_controls + 1), np.int32)

    def visit(self, triangles: Triangles) -> None:
        findings = self._judged(triangles, np.maximum(self.record[:, 0] + 1, self.least_cases), 0)
        self.add(-self.device.get(findings.negated_best).reshape(self.record.shape), 0)

    def add(self, record: np.ndarray, least_cases: int) -> None:
        self.record = np.maximum(self.record, record)
        self.least_cases = max(self.least_cases, int(np.sort(self.record[:, 0])[-self.leaders]))


def find_motifs(
    lots: Lots,
    is_case: np.ndarray,
    least_cases: int,
    most_controls: int,
    *,
    max_hits: int,
    may_raise: bool,
    workers: Workers | None = None,
    advance: Advance = lambda share: None,
) -> tuple[np.ndarray, int]:
    """Every motif that meets the thresholds, and in which each item removes some control.

    Beyond `max_hits`, `least_cases` is raised if `may_raise`, so the result is always complete.

    Returns
    -------
    Each motif's items, descending and padded with NO_ITEM, and the final `least_cases`.
    """
    search = _Hits(
        lots, is_case[None], least_cases, most_controls, max_hits=max_hits, may_raise=may_raise
    )
    search.run(workers, advance)
    return _irredundant(search.record), search.least_cases


def _irredundant(hits: np.ndarray) -> np.ndarray:
    """The kernel cannot see a motif without its root; drop the hits that gain nothing by theirs."""
    controls_of = {
        tuple(sorted({*items} - {NO_ITEM}, reverse=True)): controls
        for *items, _, controls in hits.tolist()
    }
    kept = [
        items + (NO_ITEM,) * (3 - len(items))
        for items, controls in sorted(controls_of.items())
        if not any(
            controls_of.get(fewer) == controls
            for size in range(1, len(items))
            for fewer in combinations(items, size)
        )
    ]
    return np.array(kept, np.int32).reshape(-1, 3)


def best_by_labelling(
    lots: Lots,
    is_case: np.ndarray,
    least_cases: int,
    most_controls: int,
    leaders: int,
    workers: Workers | None = None,
    advance: Advance = lambda share: None,
) -> tuple[np.ndarray, int]:
    """The most cases of any motif, by (row of `is_case`, number of controls), in one search.

    The threshold rises to what the best `leaders` labellings have reached with no control, and is
    returned too. Entries below it are 0, and so are those that do not beat column 0.
    """
    search = _Best(lots, is_case, least_cases, most_controls, leaders=leaders)
    search.run(workers, advance)
    best = search.record
    best[:, 1:] *= best[:, 1:] > best[:, :1]
    return best * (best >= search.least_cases), search.least_cases
