"""Turns `--backend` into a device."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

from gpurep.backend.installing import install_command
from gpurep.backend.limits import available_threads, current, spare_memory
from gpurep.errors import InputError, SetupError
from gpurep.progress import log
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device

Backend = str | Device  # "auto", "cpu", "gpu", or a device that was resolved before
GPU_START_SECONDS = 2.0  # importing CuPy and making a CUDA context, roughly


@dataclass(frozen=True)
class GpuSearch:
    """The GPU, if one is usable, and what it is or why there is none."""

    device: Device | None
    description: str


def resolve(backend: Backend = "auto", *, core_seconds: float | None = None) -> Device:
    """The device to compute on, within the current `limits`.

    Parameters
    ----------
    backend
        ``"auto"`` takes a GPU if there is one, and logs what it chose and why.
    core_seconds
        A rough cost of the job on one core. ``"auto"`` starts no GPU for a short job.
    """
    if isinstance(backend, Device):
        return backend
    cpu = CpuDevice(available_threads(), spare_memory)
    if backend == "cpu":
        return cpu
    if backend == "gpu":
        gpu = find_gpu()
        if gpu.device is None:
            raise SetupError(f"Cannot use a GPU: {gpu.description}. Or use --backend cpu.")
        return _claimed(gpu.device)
    if backend != "auto":
        raise InputError(f'backend is "{backend}"; give auto, cpu or gpu.')

    if _driver_version() is None:
        reason = "no NVIDIA driver was found"
    elif core_seconds is not None and core_seconds / cpu.threads < GPU_START_SECONDS:
        reason = "the job is shorter than a GPU's start-up"
    elif _simulating():
        reason = "the CUDA simulator is on"
    elif (gpu := find_gpu()).device is not None:
        log.info("Backend: gpu, since one is usable (%s).", gpu.description)
        return _claimed(gpu.device)
    else:
        reason = gpu.description
    log.info("Backend: cpu, with %d threads, since %s.", cpu.threads, reason)
    return cpu


def _claimed(gpu: Any) -> Device:
    """The GPU with as much memory as it has free now, or as the command may use."""
    now = current()
    if now.cluster:
        now.cluster.gpu = gpu
    return now.cleanup.enter_context(gpu.within(now.gpu_memory))


def gpu_count() -> int:
    """The GPUs that this process may use, once `find_gpu` has found one."""
    from gpurep_kernels.gpu import cuda

    return len(cuda.gpus)


@cache
def find_gpu() -> GpuSearch:
    """Look for a GPU that the kernels can run on."""
    if not _simulating():
        version = _driver_version()
        if version is None:
            return GpuSearch(None, "no NVIDIA driver was found")
        if not (find_spec("cupy") and find_spec("numba_cuda")):
            extra = "cuda13" if version >= 13_000 else "cuda12"
            return GpuSearch(None, f"the GPU libraries are missing ({install_command(extra)})")
    try:
        from gpurep_kernels.gpu import open_gpu

        return GpuSearch(*open_gpu())
    except Exception as error:  # CuPy, numba and the driver share no error class
        return GpuSearch(None, f"CUDA did not start ({type(error).__name__}: {error})")


def _simulating() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def _driver_version() -> int | None:
    """The driver's CUDA version (13000 for 13.0), found without importing any GPU library."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value
