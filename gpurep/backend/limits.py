"""The threads, memory and workers that the running command may use."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar

from gpurep.backend import host
from gpurep.backend.sizes import parse_size, size_text
from gpurep.checks import check_count
from gpurep.errors import InputError
from gpurep.progress import log
from gpurep_kernels.device import Device

Result = TypeVar("Result")

DEFAULT_SHARE = 0.8  # of the memory that is free when a command starts
LIBRARY_BYTES = 350_000_000  # Python and the libraries, which the budget covers too
LEAST_SPARE = 32_000_000  # smaller batches would save little, and take very long


@dataclass(frozen=True)
class Limits:
    """What `limits` has set. `memory` is the resident size that this process may reach."""

    cleanup: ExitStack
    memory: int
    least_spare: int = LEAST_SPARE
    threads: int | None = None
    gpu_memory: int | None = None
    cluster: Any = None  # a `Cluster`


_current: ContextVar[Limits | None] = ContextVar("limits", default=None)


def current() -> Limits:
    """The limits in force; outside any command, those of the machine."""
    return _current.get() or Limits(ExitStack(), _default_memory())


@contextmanager
def limits(
    *,
    threads: int | None = None,
    memory: str | int | None = None,
    gpu_memory: str | int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Iterator[None]:
    """Bound or spread all the work inside the block. No choice here changes a result.

    Every computing function takes the same arguments for one call.

    Parameters
    ----------
    threads
        CPU threads, for gpurep and the libraries it calls; for each worker if there are any.
    memory
        Such as ``"4GB"``, or bytes. By default 80% of what is free, container limits included.
    gpu_memory
        The same for each GPU. By default, what is free on the card.
    workers
        Start a local Dask cluster of this many workers, which share `memory`.
    scheduler
        A Dask `Client`, or its scheduler's address.
    """
    threads = None if threads is None else check_count("threads", threads, 1)
    workers = None if workers is None else check_count("workers", workers, 1)
    if workers is not None and scheduler is not None:
        raise InputError("Give either workers, which starts a cluster, or a scheduler.")
    budget = None if memory is None else parse_size("memory", memory)
    changes: dict[str, Any] = {"threads": threads}
    if gpu_memory is not None:
        changes["gpu_memory"] = parse_size("gpu_memory", gpu_memory)
    if budget is not None and budget < (least := LIBRARY_BYTES * (1 + (workers or 0))):
        log.warning(
            "The libraries alone take about %s%s, so --memory will be exceeded, in tiny batches.",
            size_text(least),
            f" in {workers + 1} processes" if workers else "",
        )
    with holding(**changes) as outer:
        changes = {}
        if scheduler is not None or workers is not None:
            from gpurep.backend.cluster import Cluster

            if workers is not None:  # this process takes an equal share
                budget = (budget or outer.memory) // (workers + 1)
                # It works while they rest, so it may use all their threads.
                changes["threads"] = outer.threads and outer.threads * workers
            cluster = Cluster(scheduler, workers, outer.threads, budget, outer.gpu_memory)
            changes["cluster"] = outer.cleanup.enter_context(cluster)
            if scheduler is not None and (smallest := cluster.least_memory()):
                budget = min(budget or outer.memory, smallest)  # pieces are cut to size here
        if budget is not None:
            # What the calling program holds already is its own affair.
            changes["memory"] = budget + max(0, host.resident_memory() - LIBRARY_BYTES)
            changes["least_spare"] = min(LEAST_SPARE, budget // 4 + 1)
        with holding(**changes):
            yield


@contextmanager
def holding(**changes: Any) -> Iterator[Limits]:
    """Replace those fields of the current limits that are given and not None."""
    changes = {name: value for name, value in changes.items() if value is not None}
    with ExitStack() as cleanup:
        inner = replace(current(), cleanup=cleanup, **changes)
        if "threads" in changes:
            cleanup.enter_context(host.library_threads(changes["threads"]))
        cleanup.callback(_current.reset, _current.set(inner))
        yield inner


def with_limits(function: Callable[..., Result]) -> Callable[..., Result]:
    """Give a function the arguments of `limits`, which then hold while it runs."""
    added = inspect.signature(limits).parameters

    @wraps(function)
    def limited(*arguments: Any, **options: Any) -> Result:
        with limits(**{name: options.pop(name) for name in added if name in options}):
            return function(*arguments, **options)

    own = inspect.signature(function)
    parameters = sorted([*own.parameters.values(), *added.values()], key=lambda each: each.kind)
    vars(limited)["__signature__"] = own.replace(parameters=parameters)
    return limited


def available_threads() -> int:
    """The threads that the command was given, or else the cores that this process may use."""
    return current().threads or host.cores()


def spare_memory() -> int:
    """The bytes of host memory that the command may still take."""
    now = current()
    if host.resident_memory() > now.memory / 4:  # otherwise, reusing that memory is quicker
        host.release_unused()
    return max(now.least_spare, now.memory - max(host.resident_memory(), LIBRARY_BYTES))


def threads_that_fit(bytes_a_thread: int) -> int:
    """The available threads, or as many of them as there is memory for."""
    return max(1, min(available_threads(), spare_memory() // bytes_a_thread))


def rows_at_once(device: Device, host_bytes_a_row: float, device_bytes_a_row: float = 0) -> int:
    """How many rows fit now, if each takes so much on the host and on the device."""
    if device.name == "cpu" or not device_bytes_a_row:
        return max(1, int(spare_memory() / (host_bytes_a_row + device_bytes_a_row)))
    fitting = min(spare_memory() / host_bytes_a_row, device.spare_memory() / device_bytes_a_row)
    return max(1, int(fitting))


def _default_memory() -> int:
    return host.resident_memory() + int(DEFAULT_SHARE * host.free_memory())
