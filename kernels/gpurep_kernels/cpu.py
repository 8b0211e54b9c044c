"""Runs kernel bodies on CPU threads.

The loops release the GIL and a thread pool hands them work as they come free. That balances
uneven work better than `prange`, compiles in a third of the time, and lets Ctrl-C through.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from gpurep_kernels.caching import compiled
from gpurep_kernels.device import BYTES_A_BATCH_ROW, Device
from gpurep_kernels.kernel import Array, Kernel

PIECES_A_THREAD = 32

body: Callable[..., None]  # bound by Kernel.specialize


def _each(start: int, stop: int, team: int, shared: Array, args: tuple) -> None:
    for index in range(start, stop):
        body(index, *args)  # noqa: F821


def _teams(start: int, stop: int, team: int, shared: Array, args: tuple) -> None:
    for index in range(start, stop):
        body(index, team, 0, 1, shared, *args)  # noqa: F821


@cache
def _compiled(kernel: Kernel) -> Callable[..., None]:
    # Without numba's runtime, arrays are not reference-counted, which threads would fight over.
    compile_ = compiled(error_model="numpy", forceinline=True, _nrt=False)
    return compile_(kernel.specialize(_teams if kernel.lanes else _each))


class CpuDevice(Device):
    """The processor's cores, `threads` at a time, and the memory that `spare` says is left."""

    name = "cpu"
    xp = np

    def __init__(self, threads: int = 1, spare: Callable[[], int] = lambda: 2**62) -> None:
        self.threads, self._spare = threads, spare
        self.batch_rows = max(1, min(threads << 17, spare() // BYTES_A_BATCH_ROW))
        self._pool = ThreadPoolExecutor(max(1, threads - 1))

    def spare_memory(self) -> int:
        return self._spare()

    def get(self, array: Array) -> np.ndarray:
        return array

    def teams(self, kernel: Kernel, count: int) -> int:
        return max(1, min(self.threads, count // kernel.grain))

    def launch(self, kernel: Kernel, count: int, *args: Any) -> None:
        loop, teams = _compiled(kernel), self.teams(kernel, count)
        step = max(kernel.grain, count // (teams * PIECES_A_THREAD))
        starts = iter(range(0, count, step))

        def work(team: int) -> None:
            shared: Array = np.empty(kernel.shared_size, kernel.shared_dtype)
            try:
                for start in starts:
                    loop(start, min(start + step, count), team, shared, args)
            finally:
                for _ in starts:  # after an error or Ctrl-C, leave the other threads no work
                    pass

        others = [self._pool.submit(work, team) for team in range(1, teams)]
        work(0)
        for other in others:
            other.result()
