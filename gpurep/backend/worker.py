"""What runs on a Dask worker: a job, with the worker's own device and limits."""

import io
import pickle
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

import cloudpickle
from distributed import WorkerPlugin, get_worker

from gpurep.backend.choice import resolve
from gpurep.backend.limits import DEFAULT_SHARE, holding
from gpurep.errors import SetupError
from gpurep.version import __version__
from gpurep_kernels.device import Device

_one_at_a_time = threading.Lock()  # a piece uses all of its worker's threads and memory


class _Packer(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return value.name if isinstance(value, Device) else None


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, backend: str) -> Device:
        return resolve(backend)


def packed(job: Any) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer, pickle.HIGHEST_PROTOCOL).dump(job)
    return buffer.getvalue()


def _unpacked(data: bytes) -> Any:
    return _Unpacker(io.BytesIO(data)).load()


class Job(WorkerPlugin):
    """A job and each worker's limits. As a plugin, it also reaches workers that join later.

    Were it a task's result, Dask would send most pieces to the one worker that held it.
    """

    def __init__(
        self,
        name: str,
        job: Callable,
        threads: int | None,
        memory: int | None,
        gpu_memory: int | None,
    ) -> None:
        self.name, self.version, self.packed = name, __version__, packed(job)
        self.threads, self.memory, self.gpu_memory = threads, memory, gpu_memory

    @cached_property
    def function(self) -> Callable:
        return _unpacked(self.packed)


def work(job_name: str, piece: bytes) -> Any:
    worker = get_worker()
    job = cast(Job, worker.plugins[job_name])
    if job.version != __version__:
        raise SetupError(
            f"The worker at {worker.address} has gpurep {__version__}, and this is "
            f"{job.version}. Install the same version on every machine."
        )
    allowed = int(DEFAULT_SHARE * (worker.memory_manager.memory_limit or 0)) or None
    memory = min(filter(None, [job.memory, allowed]), default=None)
    threads = job.threads or worker.state.nthreads
    with _one_at_a_time, holding(threads=threads, memory=memory, gpu_memory=job.gpu_memory):
        try:
            result = job.function(_unpacked(piece))
            return list(result) if isinstance(result, Iterator) else result
        except SetupError as error:
            raise SetupError(f"On the worker at {worker.address}: {error}") from None
