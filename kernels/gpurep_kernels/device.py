"""What drivers need of a processor, so that each driver is written once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gpurep_kernels.kernel import Array, Kernel

BYTES_A_BATCH_ROW = 4096  # leaves room for the edges or triangles that a row gives rise to


class Device(ABC):
    """Holds arrays and runs kernels.

    Attributes
    ----------
    name
        ``"cpu"`` or ``"gpu"``.
    xp
        NumPy or CuPy. Arrays given to `launch` come from it, or from `put`.
    batch_rows
        How many sequences to work on at once: enough to keep it busy, few enough to fit.
    """

    name: str
    xp: Any
    batch_rows: int

    def put(self, array: np.ndarray) -> Array:
        """A contiguous array on the device. On a CPU it is no copy, so do not write to it."""
        return self.xp.asarray(np.ascontiguousarray(array))

    @abstractmethod
    def spare_memory(self) -> int:
        """The bytes that further arrays may take."""

    @abstractmethod
    def get(self, array: Array) -> np.ndarray:
        """The array on the host."""

    @abstractmethod
    def teams(self, kernel: Kernel, count: int) -> int:
        """How many teams a launch of `count` indices has in flight."""

    @abstractmethod
    def launch(self, kernel: Kernel, count: int, *args: Any) -> None:
        """Run the kernel's body for each index below `count`, in any order."""
