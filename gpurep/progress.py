"""Progress of long work: bars on a terminal, plain lines in a batch job, silence in the API."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("gpurep")

Advance = Callable[[float], None]
Lot = TypeVar("Lot", bound=Sized)
SECONDS_BETWEEN_LINES = 10
_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def stage(name: str, total: float) -> Iterator[Advance]:
    """Track `total` units of work; call the yielded function with each amount finished."""
    bars = _bars.get()
    if bars is None:
        yield _line_logger(name, total)
        return
    task = bars.add_task(name, total=total)
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        bars.remove_task(task)


def tracked(name: str, total: float, lots: Iterable[Lot]) -> Iterator[Lot]:
    """Yield `lots` as a `stage`, in which each counts for its length."""
    with stage(name, total) as advance:
        for lot in lots:
            yield lot
            advance(len(lot))


def _line_logger(name: str, total: float) -> Advance:
    started = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if 0 < done < total and now - last_line >= SECONDS_BETWEEN_LINES:
            last_line = now
            left = (now - started) * (total - done) / done
            if done < total / 100:  # too little to judge by
                log.info("%s: under 1%%", name)
            else:
                log.info("%s: %d%%, about %d s left", name, 100 * done / total, left)

    return advance


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        self.console.out(prefix + record.getMessage(), highlight=False)


@contextmanager
def shown() -> Iterator[None]:
    """Show stages and log messages on standard error."""
    console = Console(stderr=True)
    handler, level = _ConsoleHandler(console), log.level
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = _bars.set(bars if console.is_terminal else None)
    try:
        with bars:
            yield
    finally:
        _bars.reset(token)
        log.setLevel(level)
        log.removeHandler(handler)
