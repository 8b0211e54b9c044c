"""Works on several lots at once, so that no core waits for another's NumPy."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_among_others: ContextVar[bool] = ContextVar("among_others", default=False)
_gpu = threading.Lock()


def side_by_side(
    job: Callable[[Piece], Result], pieces: Sequence[Piece], threads: int
) -> Iterator[Result]:
    """`map` on threads. They run at most one piece ahead each, which bounds memory."""
    if min(threads, len(pieces)) <= 1:
        yield from map(job, pieces)
        return
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for piece in pieces:
                context = copy_context()
                context.run(_among_others.set, True)
                running.append(pool.submit(context.run, job, piece))
                if len(running) == 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def turn(device: Device) -> Iterator[Device]:
    """What a job of `side_by_side` may launch kernels on: its own thread, or the GPU in turn."""
    if not _among_others.get():
        yield device
    elif device.name == "cpu":
        yield CpuDevice(1)
    else:
        with _gpu:
            yield device
