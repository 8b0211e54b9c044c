"""Devices that check the GPU path on a machine without a GPU."""

import threading
from types import SimpleNamespace
from unittest.mock import patch

from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.gpu import GpuDevice, grid_loop
from tests.support.strict_arrays import strict_xp, unwrap

_SHARED_MEMORY_LOCK = threading.Lock()
H100 = SimpleNamespace(compute_capability=(9, 0))


class StrictSimulator(GpuDevice):
    """The CUDA simulator, with tiny blocks and CuPy's rules for arrays."""

    def __init__(self):
        super().__init__(strict_xp, resident_threads=6, memory=2**29, block_limit=3)

    def launch(self, kernel, count, *args):
        from numba.cuda.simulator.kernelapi import FakeCUDAShared

        # The simulator makes a block's shared array without a lock, so on a busy machine two of
        # its threads can each get their own.
        def locked(*args, make=FakeCUDAShared.array, **options):
            with _SHARED_MEMORY_LOCK:
                return make(*args, **options)

        with patch.object(FakeCUDAShared, "array", locked):
            super().launch(kernel, count, *unwrap(args))


class PtxCompiler(CpuDevice):
    """Runs each kernel on the CPU, and compiles it to PTX for the same argument types."""

    name = "gpu"  # so that drivers take the GPU's paths

    def __init__(self):
        super().__init__()
        self.ptx = {}

    def launch(self, kernel, count, *args):
        from numba import cuda
        from numba.cuda.typing.typeof import typeof

        if kernel not in self.ptx:
            signature = (typeof(count), typeof(args))
            with patch("numba.cuda.dispatcher.get_current_device", return_value=H100):
                self.ptx[kernel], _ = cuda.compile_ptx(
                    grid_loop(kernel), signature, cc=H100.compute_capability
                )
        super().launch(kernel, count, *args)
