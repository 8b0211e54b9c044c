"""Where work runs: the CPU or a GPU, within a memory budget, here or on Dask workers.

No code above this folder knows which.
"""

from gpurep.backend.choice import Backend, find_gpu, resolve
from gpurep.backend.limits import (
    available_threads,
    limits,
    rows_at_once,
    spare_memory,
    threads_that_fit,
    with_limits,
)
from gpurep.backend.spreading import spread, spread_unordered, worker_count

__all__ = [
    "Backend",
    "available_threads",
    "find_gpu",
    "limits",
    "resolve",
    "rows_at_once",
    "spare_memory",
    "spread",
    "spread_unordered",
    "threads_that_fit",
    "with_limits",
    "worker_count",
]
