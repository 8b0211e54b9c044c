"""Runs the fits of a cross-validation along their path of penalties, a group of fits at a time.

Fits share only the penalties, and the place where the path ends. So groups are as large as memory
allows, and can go to different workers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, sqrt
from typing import Any, NamedTuple

import numpy as np

from gpurep.backend import rows_at_once, spread, worker_count
from gpurep.errors import InputError
from gpurep.grs.folds import Folds
from gpurep.grs.genotypes import Genotypes, frequencies
from gpurep.progress import Advance, stage
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import by_code, count_calls, width_of
from gpurep_kernels.genotypes.path import Path, Solution
from gpurep_kernels.kernel import Array

BYTES_A_VARIANT, BYTES_A_PERSON, HOST_BYTES_A_PERSON = 13, 100, 60  # for each fit
FITS_SHARE = 0.7  # of the memory that the genotypes leave
# A group goes a little past `max_variants`, since the others' fits may be smaller.
OVERRUN = 0.05  # for a group of one plain fit; the mean of more varies less


class Step(NamedTuple):
    """What some fits give at one penalty. Groups' steps add up: other fits' entries are 0."""

    sizes: np.ndarray  # of the plain fits
    aucs: np.ndarray  # of the plain fits
    nested_aucs: np.ndarray  # see `Folds.aucs`
    first_scores: np.ndarray  # each person's, from the first repeat's fit that held them out
    variants: np.ndarray  # in any plain fit; unlike the above, these four are joined
    fits: np.ndarray  # that have the variant
    betas: np.ndarray  # summed over them
    scales: np.ndarray  # what one allele adds to the standardized variant

    @classmethod
    def joined(cls, steps: Sequence["Step"]) -> "Step":
        columns = list(zip(*steps, strict=True))
        return cls(*(np.sum(each, axis=0) for each in columns[:4]), *map(np.hstack, columns[4:]))


class _Run(NamedTuple):
    """A group's path. It ends once its mean size passes `most_variants`, after `least_steps`."""

    l2: float
    fits: np.ndarray
    most_variants: float
    least_steps: int = 0


@dataclass
class Fitter:
    """The job that a worker keeps. It reads the genotypes itself.

    Attributes
    ----------
    shares
        The L1 penalties, as shares of the `largest`, which leaves every model empty. If that is
        not known, the fits in hand give it.
    """

    cohort: Genotypes
    folds: Folds
    loss: str
    shares: np.ndarray
    device: Device
    largest: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_data"}

    def paths(self, l2s: Sequence[float], max_variants: int) -> list[list[Step]]:
        """For each L2 penalty, all fits' steps, until the mean fit has over `max_variants`."""
        groups = self._groups(len(l2s))
        if len(groups) > 1 or worker_count() > 1:
            with stage("Finding the largest penalty", len(groups)) as advance:
                for largest in spread(self._largest, groups):
                    self.largest = max(self.largest or 0, largest)
                    advance(1)
        most = max_variants * (1 + OVERRUN * sqrt((len(groups) - 1) / len(self.folds.held)))
        runs = [_Run(l2, fits, most) for l2 in l2s for fits in groups]
        steps: list[list[Step]] = [[] for _ in runs]
        owns = [range(first, first + len(groups)) for first in range(0, len(runs), len(groups))]
        pending, paths = list(range(len(runs))), []
        while pending:
            with stage("Cross-validation", len(pending) * len(self.shares)) as advance:
                costs = [len(runs[run].fits) for run in pending]
                results = spread(self._steps, [runs[run] for run in pending], costs)
                for run, result in zip(pending, results, strict=True):
                    steps[run] = self._counted(result, advance)
            paths = [_until(max_variants, [steps[run] for run in own]) for own in owns]
            pending = []  # the groups that ended before the mean of all fits was large enough
            for own, path in zip(owns, paths, strict=True):
                if len(path) < len(self.shares) and path[-1].sizes.mean() <= max_variants:
                    pending += [run for run in own if len(steps[run]) == len(path)]
            for run in pending:
                runs[run] = runs[run]._replace(least_steps=len(steps[run]) + 1)
        return paths

    def _counted(self, result: Iterator[Step], advance: Advance) -> list[Step]:
        steps = []
        for step in result:
            steps.append(step)
            advance(1)
        advance(len(self.shares) - len(steps))
        return steps

    def _groups(self, paths: int) -> list[np.ndarray]:
        """Groups that fit in memory, and give all workers as many runs. Each has a plain fit."""
        people, variants = len(self.cohort.people), len(self.cohort.variants)
        size = BYTES_A_VARIANT * variants + BYTES_A_PERSON * people
        fitting = rows_at_once(self.device, HOST_BYTES_A_PERSON * people, size)
        fitting = max(1, int(FITS_SHARE * (fitting - 4 * width_of(people) * variants / size)))
        fits, unit = (
            np.arange(len(self.folds.training)),
            worker_count() // gcd(worker_count(), paths),
        )
        count = min(-(-len(fits) // (fitting * unit)) * unit, len(self.folds.held))
        return [fits[first::count] for first in range(count)]

    @cached_property
    def _data(self) -> tuple[Array, np.ndarray, np.ndarray]:
        words, everyone = (
            self.cohort.words(self.device),
            np.ones((1, len(self.cohort.people)), bool),
        )
        return words, *standardized(count_calls(self.device, words, everyone)[0])

    def _path(self, fits: np.ndarray, l2: float) -> Path:
        data = *self._data[:2], self.folds.is_case, self.folds.training[fits]
        return Path(self.device, *data, self.loss, l2)

    def _largest(self, fits: np.ndarray) -> float:
        return self._path(fits, 0.0).largest

    def _steps(self, run: _Run) -> Iterator[Step]:
        path, plain = self._path(run.fits, run.l2), np.sum(run.fits < len(self.folds.held))
        self.largest = path.last = path.largest if self.largest is None else self.largest
        if self.largest == 0:
            raise InputError(f"{self.cohort.name}: no variant differs between these people.")
        for done, l1 in enumerate(self.largest * self.shares, 1):
            yield (step := self._step(run.fits, path.solve(float(l1))))
            if done >= run.least_steps and step.sizes.sum() / plain > run.most_variants:
                return

    def _step(self, fits: np.ndarray, solution: Solution) -> Step:
        folds, plain_fits = self.folds, len(self.folds.held)
        plain = fits[solution.fits] < plain_fits
        variants, of_entry = np.unique(solution.variants[plain], return_inverse=True)
        first_scores = np.zeros(len(folds.is_case), np.float32)
        for fit, scores in zip(fits[fits < folds.count], solution.scores, strict=False):
            first_scores += scores * (folds.dealt[0] == fit)
        return Step(
            np.bincount(fits[solution.fits[plain]], minlength=plain_fits),
            *folds.aucs(fits, solution.scores),
            first_scores,
            variants,
            np.bincount(of_entry),
            np.bincount(of_entry, solution.betas[plain]),
            self._data[2][variants],
        )


def standardized(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tables that give each variant mean 0 and deviation 1, and what one allele adds there."""
    centred = np.arange(3) - 2 * frequencies(counts)[:, None]
    deviations = np.sqrt((centred**2 * counts[:, :3]).sum(axis=1) / counts[0].sum())
    scales = 1 / np.where(deviations > 0, deviations, np.inf)
    return by_code(centred * scales[:, None], 0), scales


def _until(max_variants: int, groups: list[list[Step]]) -> list[Step]:
    """The steps that all groups have taken, up to the first whose mean fit is too large."""
    path = []
    for steps in zip(*groups, strict=False):
        path.append(Step.joined(steps))
        if path[-1].sizes.mean() > max_variants:
            break
    return path
