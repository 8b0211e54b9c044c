"""Runs kernel bodies as CUDA kernels. The one module that imports CUDA."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache
from typing import Any

import numpy as np
from numba import config, cuda
from numba.core.compiler_lock import global_compiler_lock

from gpurep_kernels.caching import enable_caching
from gpurep_kernels.device import BYTES_A_BATCH_ROW, Device
from gpurep_kernels.kernel import Array, Kernel
from gpurep_kernels.primitives import barrier

SIMULATED = bool(config.ENABLE_CUDASIM)
BLOCK_THREADS = 256
THREADS_A_MULTIPROCESSOR = 2048
WORKSPACE_SHARE = 1 / 8  # of the memory, for one kernel's teams
FREE_SHARE = 0.9  # the rest is for fragments, and for kernels that are loaded later

# Bound by Kernel.specialize.
body: Callable[..., None]
SHARED_SIZE: int
SHARED_DTYPE: type

if SIMULATED:
    ALIGNMENT = None  # the simulator refuses any other
else:
    from numba.cuda.extending import overload

    ALIGNMENT = 16  # lets the compiler load four shared words at once
    overload(barrier, target="cuda", strict=False)(lambda: lambda: cuda.syncthreads())


def _each(count: int, args: tuple) -> None:
    for index in range(cuda.grid(1), count, cuda.gridsize(1)):
        body(index, *args)  # noqa: F821


def _teams(count: int, args: tuple) -> None:
    shared = cuda.shared.array(SHARED_SIZE, SHARED_DTYPE, alignment=ALIGNMENT)  # noqa: F821
    team, lane, lanes = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    for index in range(team, count, cuda.gridDim.x):
        body(index, team, lane, lanes, shared, *args)  # noqa: F821
        cuda.syncthreads()  # the next index reuses the team's memory


def grid_loop(kernel: Kernel) -> Callable[..., None]:
    """The kernel as a Python function of `(count, args)` that numba.cuda can compile."""
    loop = _teams if kernel.lanes else _each
    return kernel.specialize(loop, SHARED_SIZE=kernel.shared_size, SHARED_DTYPE=kernel.shared_dtype)


@cache
def _compiled(kernel: Kernel) -> Any:
    dispatcher = cuda.jit(grid_loop(kernel))
    if not SIMULATED:
        enable_caching(dispatcher)
    return dispatcher


def _flatten(value: Any, words: list) -> Any:
    """Append an argument as numba's kernels take it, and return what decides its numba type."""
    if isinstance(value, tuple):
        return type(value), tuple([_flatten(item, words) for item in value])
    if isinstance(value, int | float | np.generic):
        words.append(value)
        return type(value)
    words += (0, 0, value.size, value.itemsize, value.data.ptr, *value.shape, *value.strides)
    return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous


def _load(kernel: Kernel, arguments: tuple) -> Any:
    """The kernel that numba compiles for such arguments, as a function that CuPy launches."""
    import cupy

    dispatcher = _compiled(kernel)
    overload = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
    module = cupy.cuda.Module()
    module.load(bytes(overload._codelibrary.get_cubin().code))
    return module.get_function(overload.entry_name)


class GpuDevice(Device):
    """A CUDA GPU, or the simulator.

    Parameters
    ----------
    xp
        CuPy, or NumPy in the simulator.
    resident_threads
        Threads that the GPU holds at once. Grids are no larger, and stride over the rest.
    memory
        Bytes that arrays may take.
    block_limit
        Most threads in a block; the simulator is quick only with very few.
    pool
        CuPy's memory pool; the simulator has none.
    """

    name = "gpu"

    def __init__(
        self, xp: Any, resident_threads: int, memory: int, block_limit: int = 1024, pool: Any = None
    ) -> None:
        self.xp = xp
        self.resident_threads = resident_threads
        self.block_limit, self.pool = block_limit, pool
        self._loaded: dict[tuple, Any] = {}
        self._allow(memory)

    def _allow(self, memory: int) -> None:
        self.memory, self.batch_rows = memory, max(1, memory // BYTES_A_BATCH_ROW)

    @contextmanager
    def within(self, budget: int | None) -> Iterator["GpuDevice"]:
        """This GPU with the memory that is free now, and at most `budget`, which CuPy enforces."""
        device, memory = copy(self), min(self.memory, budget or self.memory)
        if self.pool is None:
            device._allow(memory)
            yield device
            return
        limit = self.pool.get_limit()  # 0 unless CUPY_GPU_MEMORY_LIMIT or the caller has set one
        free = self.xp.cuda.Device().mem_info[0] + self.pool.total_bytes()
        device._allow(int(FREE_SHARE * min(memory, free, limit or memory)))
        if budget is None:
            yield device
            return
        self.pool.set_limit(min(budget, limit or budget))
        try:
            yield device
        finally:
            self.pool.set_limit(limit)

    def spare_memory(self) -> int:
        used = self.pool.used_bytes() if self.pool else 0
        return max(self.memory - used, self.memory // 64, 1)

    def release_unused(self) -> None:
        """Give back the freed arrays that the pool keeps."""
        if self.pool:
            self.pool.free_all_blocks()

    def get(self, array: Array) -> np.ndarray:
        return array if self.xp is np else self.xp.asnumpy(array)

    def teams(self, kernel: Kernel, count: int) -> int:
        threads = self._block_threads(kernel)
        wanted = count if kernel.lanes else -(-count // threads)
        room = int(WORKSPACE_SHARE * self.memory) // kernel.team_bytes
        return max(1, min(wanted, self.resident_threads // threads, room))

    def launch(self, kernel: Kernel, count: int, *args: Any) -> None:
        if count == 0:
            return
        blocks, threads = self.teams(kernel, count), self._block_threads(kernel)
        if SIMULATED:
            _compiled(kernel)[blocks, threads](count, args)
            return
        # numba's own launch works out each array's type anew, which takes ten times as long.
        words: list = []
        key = kernel, _flatten((count, args), words)
        if key not in self._loaded:
            with global_compiler_lock:
                self._loaded[key] = _load(kernel, (count, args))
        self._loaded[key]((blocks,), (threads,), tuple(words))

    def _block_threads(self, kernel: Kernel) -> int:
        return min(kernel.lanes or BLOCK_THREADS, self.block_limit)


def open_gpu() -> tuple[GpuDevice, str]:
    """The current GPU and its description. Raises whatever CUDA does if there is none."""
    if SIMULATED:
        return GpuDevice(np, resident_threads=4, memory=2**29, block_limit=2), "the CUDA simulator"
    import cupy

    cuda.get_current_device()
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)
    threads = card["multiProcessorCount"] * THREADS_A_MULTIPROCESSOR
    device = GpuDevice(cupy, threads, card["totalGlobalMem"], pool=cupy.get_default_memory_pool())
    return device, f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB"
