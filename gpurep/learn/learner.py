"""What the holdouts need of a way of learning."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from gpurep.backend import rows_at_once
from gpurep_kernels.device import Device

CELLS_AT_ONCE = {"cpu": 1 << 21, "gpu": 1 << 26}  # fits x features
HOST_BYTES_A_CELL, DEVICE_BYTES_A_CELL = 150, 80


@dataclass
class Fits:
    """Linear models, one for each row of some roles.

    Attributes
    ----------
    scores
        Every sample's log-odds; only those of held-out samples are estimates.
    weights, selected
        Fits x features, if they were asked for.
    parts
        The scores of each (chain, representation) by itself, where they come at no cost.
    """

    scores: np.ndarray
    weights: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    selected: np.ndarray = field(default_factory=lambda: np.empty((0, 0), bool))
    parts: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Linear:
    """The model of all samples. See `Model` for `pooling`."""

    weights: np.ndarray
    intercept: float
    solver: str
    of_drawn_reads: bool = False
    pooling: float | None = None


class Learner(ABC):
    """Holds a feature matrix, and fits it under any roles. A fit sees its training rows only."""

    device: Device
    width: int
    fits_a_thread: int  # enough to outweigh a launch, few enough for progress to show

    @abstractmethod
    def fit(self, roles: np.ndarray, *, describe: bool = False) -> Fits:
        """One model for each row of `roles`, whatever the other rows."""

    @abstractmethod
    def fit_all(self, is_case: np.ndarray, solver: str) -> Linear:
        """The model of all samples."""

    def fits_at_once(self, samples: int) -> int:
        """How many rows of roles suit the device, and fit in memory."""
        cells = max(self.width, 100 * samples)
        size = CELLS_AT_ONCE[self.device.name] // cells
        if threads := getattr(self.device, "threads", None):
            size = max(threads, min(size, self.fits_a_thread * threads))
        fitting = rows_at_once(self.device, HOST_BYTES_A_CELL, DEVICE_BYTES_A_CELL) // cells
        return max(1, min(size, fitting))
