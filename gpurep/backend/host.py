"""The cores and memory of this machine, or of the container or batch job that holds the process."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import joblib
import psutil
from threadpoolctl import threadpool_limits

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# By controller (version 2 names none): the limit's file, and memory.stat's unreclaimable part.
_CGROUP_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


@cache
def cores() -> int:
    return joblib.cpu_count()


def resident_memory() -> int:
    """The bytes that this process holds."""
    return psutil.Process().memory_info().rss


def release_unused() -> None:
    """Have the allocators give back what they keep of freed arrays."""
    gc.collect(1)  # the command line seldom collects by itself
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc's
        trim(0)


def free_memory() -> int:
    """The bytes that this process could still take without swapping or being killed."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """Docker limits the root that it shows, and Slurm a parent of the process's own group."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller not in _CGROUP_NAMES:
            continue
        limit_file, used = _CGROUP_NAMES[controller]
        for level in (Path(group), *Path(group).parents):
            folder = CGROUPS / controller / level.relative_to("/")
            with suppress(OSError, ValueError, KeyError):  # no such level, or its limit is "max"
                limit = int((folder / limit_file).read_text())
                figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - int(figures[used])


@contextmanager
def library_threads(threads: int) -> Iterator[None]:
    """Hold BLAS, OpenMP and Arrow to so many threads."""
    import pyarrow as pa

    arrow_threads = pa.cpu_count()
    variables = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    pa.set_cpu_count(threads)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))  # for those not yet loaded
    try:
        with threadpool_limits(threads):
            yield
    finally:
        pa.set_cpu_count(arrow_threads)
        for name in _THREAD_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(variables)
