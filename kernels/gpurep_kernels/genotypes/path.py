"""Sparse linear models along a path of L1 penalties, for many training sets at once.

Each fit minimises its mean loss + l1 |b| + l2 |b|^2 / 2, with a free intercept. At each penalty
the strong rule (Tibshirani 2012) picks a fit's variants from its own gradient, Newton steps by
coordinate descent solve for those, and one matrix product checks all variants for all fits.
"""

from typing import Any, NamedTuple

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.descent import Working, combine, descend, summarize
from gpurep_kernels.genotypes.packing import Blocks, slots_of, unpack
from gpurep_kernels.kernel import Array

LOSSES = ("hinge", "logistic", "squared")
TOLERANCE = 2e-3  # of the L1 penalty, in any variant's optimality condition
MOST_ROUNDS, MOST_NEWTON_STEPS, MOST_HALVINGS = 100, 30, 12
MOMENTUM = 0.7
ROUNDING = 2e-7  # what single precision leaves in a gradient


class Solution(NamedTuple):
    """Every fit at one penalty: its non-zero betas, and each person's score."""

    fits: np.ndarray
    variants: np.ndarray
    betas: np.ndarray
    scores: np.ndarray


def _loss(xp: Any, loss: str, labels: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Each person's loss, its slope downhill and its curvature, for labels of -1 and 1."""
    margins = labels * scores
    if loss == "logistic":
        odds = xp.exp(-xp.clip(margins, -60, 60))
        wrong = odds / (1 + odds)
        return xp.log1p(odds), labels * wrong, xp.maximum(wrong * (1 - wrong), 1e-5)
    short = 1 - margins if loss == "squared" else xp.maximum(1 - margins, 0)
    curvature = xp.full_like(short, 1) if loss == "squared" else xp.clip(short * 1e9, 1e-3, 1)
    return 0.5 * short * short, labels * short, curvature


class Path:
    """The fits' state. Call `solve` with falling penalties, starting from `largest`.

    Parameters
    ----------
    tables
        Each variant's value for each code; see `packing.by_code`.
    training
        Fits x people. A fit sees the labels of no other person.
    """

    def __init__(
        self,
        device: Device,
        words: Array,
        tables: np.ndarray,
        is_case: np.ndarray,
        training: np.ndarray,
        loss: str,
        l2: float = 0.0,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.device, self.xp, self.words = device, device.xp, words
        self.loss, self.l2, self.tolerance = loss, l2, tolerance
        self.tables, self.blocks = device.put(tables.astype(np.float32)), Blocks(device, words)
        self.slots = slots_of(len(is_case))
        spread = np.zeros((len(training) + 1, 16 * words.shape[1]), np.float32)
        spread[0, self.slots] = 2.0 * is_case - 1
        spread[1:, self.slots] = training / training.sum(axis=1, keepdims=True)
        self.labels, self.shares = device.put(spread[0]), device.put(spread[1:])
        mean = spread[1:].astype(float) @ spread[0]
        start = 2 * np.arctanh(mean) if loss == "logistic" else mean
        self.scores = self.xp.zeros_like(self.shares) + device.put(start.astype("f4")[:, None])
        self.gradients = self.xp.empty((len(training), len(words)), np.float32)
        self.betas = self.xp.zeros_like(self.gradients)
        self._update_gradients(self.xp.arange(len(training)))
        self.earlier = self._nonzero()
        self.largest = self.last = max(float(self.gradients.max()), -float(self.gradients.min()))

    def solve(self, l1: float) -> Solution:
        xp, get = self.xp, self.device.get
        bar, tolerance = max(2 * l1 - self.last, 0.7 * l1), max(self.tolerance * l1, 5 * ROUNDING)
        pending, self.last = xp.arange(len(self.betas)), l1
        self._extrapolate()
        for attempt in range(MOST_ROUNDS):
            chosen = self._steeper_than(min(bar, 0.95 * l1)) | (self.betas != 0)
            rows, variants = self._entries(chosen[pending])
            fits = pending[rows]
            starts = xp.searchsorted(rows, xp.arange(len(pending) + 1))
            working = Working(self.words, self.tables, starts, variants)
            aim = 0.4 * tolerance / (1 + attempt / 4)
            betas = self._newton(working, pending, rows, self.betas[fits, variants], l1, aim)
            self.betas[fits, variants] = betas
            self._update_gradients(pending)
            slopes = self.gradients[fits, variants] - self.l2 * betas
            failed = (self._steeper_than(l1 + tolerance) & (self.betas == 0)).any(axis=1)
            off = (betas != 0) & (xp.abs(xp.where(betas > 0, slopes, -slopes) - l1) > tolerance)
            failed[fits[off]] = True
            pending = xp.flatnonzero(failed)
            if len(pending) == 0:
                fits, variants, betas = map(get, self._nonzero())
                return Solution(fits, variants, betas, get(self.scores)[:, self.slots])
        raise ArithmeticError(f"the fits did not converge at an L1 penalty of {l1:.3g}")

    def _steeper_than(self, bar: float) -> Array:
        return (self.gradients > bar) | (self.gradients < -bar)  # abs would take a large copy

    def _nonzero(self) -> tuple[Array, Array, Array]:
        fits, variants = self._entries(self.betas != 0)
        return fits, variants, self.betas[fits, variants]

    def _extrapolate(self) -> None:
        """Start from where the last two solutions point."""
        xp, (fits, variants, now) = self.xp, self._nonzero()
        self.betas[self.earlier[:2]] -= self.earlier[2]
        guess = now + MOMENTUM * self.betas[fits, variants]
        guess = xp.where(guess * now > 0, guess, xp.zeros_like(now))
        self.betas[self.earlier[:2]] = 0
        self.betas[fits, variants], self.earlier = guess, (fits, variants, now)
        starts = xp.searchsorted(fits, xp.arange(len(self.betas) + 1))
        working, count = Working(self.words, self.tables, starts, variants), len(self.betas)
        if len(now):
            scores = self.scores.reshape(count, 16, -1)
            self.device.launch(combine, count, working, guess - now, scores)

    def _entries(self, chosen: Array) -> tuple[Array, Array]:
        places = self.xp.flatnonzero(chosen)
        return places // chosen.shape[1], places % chosen.shape[1]

    def _update_gradients(self, fits: Array) -> None:
        slopes = _loss(self.xp, self.loss, self.labels, self.scores[fits])[1] * self.shares[fits]

        def job(device: Device, rows: slice) -> None:
            values = unpack(device, self.words[rows], self.tables[rows])
            self.gradients[fits, rows] = self.xp.matmul(slopes, values.T)

        self.blocks.run(job)

    def _newton(
        self, working: Working, fits: Array, rows: Array, betas: Array, l1: float, aim: float
    ) -> Array:
        """Solve for the working variants, and bring `scores` up to date."""
        xp, launch, count = self.xp, self.device.launch, len(fits)
        shares, scores, shape = self.shares[fits], self.scores[fits], (count, 16, -1)
        settings = xp.zeros((count, 4), np.float32)
        settings[:, 0], settings[:, 1] = l1, self.l2
        # Early steps of a curved loss are solved roughly, since their weights will change.
        settings[:, 3] = aim if self.loss == "squared" else max(aim, 0.01 * l1)
        losses, slopes, curvatures = _loss(xp, self.loss, self.labels, scores)
        for _ in range(MOST_NEWTON_STEPS):
            weights, slopes = curvatures * shares, slopes * shares
            settings[:, 2] = mass = weights.sum(axis=1)
            # A fit that is done stays as it is, so that it does not depend on the others.
            shift = slopes.sum(axis=1) / mass * (settings[:, 3] > 0)
            residuals = (slopes - weights * shift[:, None]).reshape(shape)
            moments, new = xp.full((len(betas), 2), -1, np.float32), betas.copy()
            launch(
                descend, count, working, weights.reshape(shape), residuals, settings, moments, new
            )
            steps, move = new - betas, xp.zeros(shares.shape, np.float32)
            launch(combine, count, working, steps, move.reshape(shape))
            move += (shift - (move * weights).sum(axis=1) / mass)[:, None]
            expected, length = slopes - weights * move, xp.ones(count, np.float32)
            for _ in range(MOST_HALVINGS):
                new, moved = betas + steps * length[rows], scores + move * length[:, None]
                after, slopes, curvatures = _loss(xp, self.loss, self.labels, moved)
                rise = xp.empty(count, np.float32)
                launch(summarize, count, working.starts, betas, new, l1, float(self.l2), rise)
                worse = rise + ((after - losses) * shares).sum(axis=1) > ROUNDING
                if not worse.any():
                    break
                length = xp.where(worse, length / 2, length)
            betas, scores, losses = new, moved, after
            # The slopes' distance from what the step foresaw bounds a typical gradient's error.
            errors = slopes * shares - expected
            error = xp.maximum(
                5 * xp.sqrt((errors * errors).sum(axis=1)), xp.abs(errors.sum(axis=1))
            )
            done = (settings[:, 3] <= 1.001 * aim) & (error <= aim)
            if done.all():
                break
            settings[:, 3] = xp.where(done, 0, xp.clip(0.1 * error, aim, max(aim, 0.01 * l1)))
        self.scores[fits] = scores
        return betas
