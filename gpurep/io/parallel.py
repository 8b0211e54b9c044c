"""Run streams of Arrow data on threads, in order and in bounded memory."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import Any

from gpurep.backend import spare_memory, threads_that_fit

# One thread writes all results, so more than these only take memory.
MOST_THREADS = 4
WAITING_BYTES = 192 << 20


class _Channel:
    """A queue from one thread to another that holds about `room` bytes."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.items: deque[Any] = deque()
        self.changed = threading.Condition()
        self.closed = False

    def fill(self, stream: Iterable[Any]) -> None:
        try:
            for item in stream:
                with self.changed:
                    self.items.append(item)
                    self.room -= item.nbytes
                    self.changed.notify()
                    self.changed.wait_for(lambda: self.room > 0 or self.closed)
                    if self.closed:
                        return
        finally:
            self.close()

    def drain(self) -> Generator[Any, None, None]:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.items or self.closed)
                if not self.items:
                    return
                item = self.items.popleft()
                self.room += item.nbytes
                self.changed.notify()
            yield item

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.changed.notify()


def chain_ahead(
    streams: Iterable[Iterable[Any]], thread_bytes: int = 40_000_000
) -> Generator[Any, None, None]:
    """Like `itertools.chain`, but threads work ahead on later streams. Items have `nbytes`.

    `thread_bytes` is about what a thread holds while it works.
    """
    workers = min(threads_that_fit(thread_bytes), MOST_THREADS)
    if workers == 1:
        yield from chain.from_iterable(streams)
        return
    ahead, room = workers + 1, min(WAITING_BYTES, spare_memory() // 4)
    waiting = iter(streams)
    running: deque[tuple[_Channel, Future[None]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            while True:
                for stream in islice(waiting, ahead - len(running)):
                    channel = _Channel(room // ahead + 1)
                    within_limits = copy_context().run
                    running.append((channel, pool.submit(within_limits, channel.fill, stream)))
                if not running:
                    return
                channel, outcome = running[0]
                yield from channel.drain()
                outcome.result()
                running.popleft()
        finally:
            for channel, outcome in running:
                outcome.cancel()
                channel.close()
