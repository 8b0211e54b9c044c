"""A Dask cluster: one that gpurep starts, or one that is already running."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from typing import Any
from uuid import uuid4

from gpurep.backend import host
from gpurep.backend.choice import gpu_count
from gpurep.backend.installing import install_command
from gpurep.backend.limits import DEFAULT_SHARE
from gpurep.errors import SetupError
from gpurep.progress import log

JOB_PREFIX = "gpurep "
LOOPBACK = "127.0.0.1"
CONNECT_SECONDS, WORKER_SECONDS = 10, 600  # a batch queue may be slow to start workers
MOST_WORKERS_A_CORE = 4
PIECES_A_WORKER = 2


class Cluster(ExitStack):
    """Connects to `scheduler`, or starts so many `workers`. The limits are each worker's."""

    def __init__(
        self,
        scheduler: Any,
        workers: int | None,
        threads: int | None,
        memory: int | None,
        gpu_memory: int | None,
    ) -> None:
        super().__init__()
        if not find_spec("distributed"):
            raise SetupError(f"Workers need Dask, which is missing ({install_command('dask')}).")
        if (workers or 0) > MOST_WORKERS_A_CORE * host.cores():
            raise SetupError(f"workers is {workers}, for {host.cores()} cores. Give fewer.")
        self.workers, self.threads = workers, threads
        self.memory, self.gpu_memory = memory, gpu_memory
        self.gpu: Any = None  # this process's, once the command has chosen it
        if workers is None:
            self.client = self._connect(scheduler)
            self._drop_abandoned_jobs()

    @cached_property
    def client(self) -> Any:
        """Local workers start when there is work, by which time the backend is known."""
        assert self.workers is not None
        if self.gpu:
            self.workers = min(self.workers, gpu_count())
        self.threads = self.threads or max(1, host.cores() // self.workers)
        return self._connect(self.enter_context(_local_cluster(self.workers, bool(self.gpu))))

    def _connect(self, scheduler: Any) -> Any:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr

        if isinstance(scheduler, Client):
            if scheduler.status != "running":
                raise SetupError("The Dask client is closed. Give one that is connected.")
            return scheduler
        # Dask logs its own tracebacks for faults that reach the user as one message.
        self.enter_context(silence_logging_cmgr(logging.CRITICAL))
        try:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SetupError(
                f"No Dask scheduler answers at {scheduler} ({error}). Give the address that "
                "`dask scheduler` prints, such as tcp://node1:8786."
            ) from error
        self.callback(client.close)
        return client

    def _drop_abandoned_jobs(self) -> None:
        """A command that was killed has left its job in the workers' memory."""

        def abandoned(dask_scheduler: Any, prefix: str = JOB_PREFIX) -> list[str]:
            jobs = [name for name in dask_scheduler.worker_plugins if name.startswith(prefix)]
            return [name for name in jobs if name.split()[1] not in dask_scheduler.clients]

        for name in self.client.run_on_scheduler(abandoned):
            self._unregister(name)

    def size(self) -> int:
        """The number of workers, once there is one."""
        if not self.client.nthreads() and self.workers is None:
            log.info("Waiting for a Dask worker.")
            try:
                self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError as error:
                raise SetupError(
                    f"No worker joined the Dask scheduler in {WORKER_SECONDS} s. Start some."
                ) from error
        return self.workers or len(self.client.nthreads())

    def least_memory(self) -> int | None:
        """The budget of the smallest worker that Dask limits."""
        self.size()
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [
            int(DEFAULT_SHARE * each["memory_limit"]) for each in workers if each["memory_limit"]
        ]
        return min(limits, default=None)

    def map(self, job: Callable, pieces: list, costs: Sequence[float] | None) -> Iterator:
        """See `spread_unordered`."""
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        from gpurep.backend import worker

        self.size()
        name = f"{JOB_PREFIX}{self.client.id} {uuid4().hex}"
        if self.gpu:
            self.gpu.release_unused()  # a worker may share the card
        plugin = worker.Job(name, job, self.threads, self.memory, self.gpu_memory)
        order = sorted(range(len(pieces)), key=lambda i: 0 if costs is None else -costs[i])
        waiting = iter(enumerate(order))
        running: dict[Any, int] = {}
        finished = as_completed(loop=self.client.loop)

        def top_up() -> None:
            """Submit only a few pieces ahead, or results would pile up in the workers' memory."""
            for rank, i in islice(waiting, max(0, PIECES_A_WORKER * self.size() - len(running))):
                piece = worker.packed(pieces[i])
                future = self.client.submit(
                    worker.work, name, piece, key=f"gpurep-{uuid4().hex}", priority=-rank
                )
                running[future] = i
                finished.add(future)

        try:
            self._register(plugin)
            del plugin
            top_up()
            for future in finished:
                index, result = running.pop(future), future.result()
                future.release()
                top_up()
                yield index, result
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise SetupError(
                "The connection to the Dask scheduler was lost. Start it and its workers, and give "
                "the command again; `run` keeps the steps that were finished."
            ) from error
        except ImportError as error:
            raise SetupError(
                f"A worker lacks {error.name}. Install gpurep on every machine."
            ) from error
        except KilledWorker as error:
            raise SetupError(
                "One piece of the work killed several Dask workers in turn, most likely for lack "
                "of memory. Give the workers more, or lower --memory."
            ) from error
        finally:
            if self.client.status == "running":
                self.client.cancel(list(running))
                self._unregister(name)

    def _unregister(self, name: str) -> None:
        with suppress(OSError, KeyError, ValueError):  # a worker died or joined, or it is gone
            self.client.unregister_worker_plugin(name)

    def _register(self, plugin: Any) -> None:
        try:
            self.client.register_plugin(plugin)
        except OSError:  # a worker died meanwhile, and the scheduler has dropped it by now
            self.client.register_plugin(plugin)


def _local_cluster(workers: int, on_gpus: bool) -> Any:
    options = {
        "n_workers": workers,
        "threads_per_worker": 1,  # gpurep's own threads do the work
        "memory_limit": 0,  # gpurep keeps to its budget; Dask would pause a worker near it
        "host": LOOPBACK,
        # Dask serves HTTP on every interface unless told otherwise, even with no dashboard.
        "dashboard_address": f"{LOOPBACK}:0",
        "worker_dashboard_address": f"{LOOPBACK}:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL,
    }
    import dask
    from distributed import LocalCluster

    if on_gpus:
        if not find_spec("dask_cuda"):
            raise SetupError(f"A worker a GPU needs dask-cuda ({install_command('dask')}).")
        from dask_cuda import LocalCUDACluster

    log.info("Starting %d Dask worker%s%s.", workers, "s" * (workers > 1), ", one a GPU" * on_gpus)
    # Dask would have malloc give back each freed array at once, which is a tenth slower.
    with dask.config.set({"distributed.nanny.pre-spawn-environ": {}}), _deaf_to_ctrl_c():
        return (LocalCUDACluster if on_gpus else LocalCluster)(**options)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started meanwhile stay so. This one then stops them, with no tracebacks."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
