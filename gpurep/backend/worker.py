"""What runs on a Dask worker: a job, with the worker's own device and limits."""

import io
import pickle
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
from distributed import get_worker

from gpurep.backend.choice import resolve
from gpurep.backend.limits import DEFAULT_SHARE, holding
from gpurep.errors import SetupError
from gpurep.version import __version__
from gpurep_kernels.device import Device

_one_at_a_time = threading.Lock()  # a piece uses all of its worker's threads and memory
_latest_job: dict[str, Any] = {}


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


@dataclass(frozen=True)
class Orders:
    """Which job a piece belongs to, and the limits that each worker was given."""

    job_key: str
    threads: int | None
    memory: int | None
    gpu_memory: int | None
    version: str = __version__


def work(orders: Orders, job: bytes, piece: bytes) -> Any:
    worker = get_worker()
    if orders.version != __version__:
        raise SetupError(
            f"The worker at {worker.address} has gpurep {__version__}, and this is "
            f"{orders.version}. Install the same version on every machine."
        )
    allowed = int(DEFAULT_SHARE * (worker.memory_manager.memory_limit or 0)) or None
    memory = min(filter(None, [orders.memory, allowed]), default=None)
    threads = orders.threads or worker.state.nthreads
    with _one_at_a_time, holding(threads=threads, memory=memory, gpu_memory=orders.gpu_memory):
        if orders.job_key not in _latest_job:
            _latest_job.clear()
            _latest_job[orders.job_key] = _Unpacker(io.BytesIO(job)).load()
        result = _latest_job[orders.job_key](_Unpacker(io.BytesIO(piece)).load())
        return list(result) if isinstance(result, Iterator) else result


def forget(job_key: str) -> None:
    """Free what a finished job has cached."""
    _latest_job.pop(job_key, None)
