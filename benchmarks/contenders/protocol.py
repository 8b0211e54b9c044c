"""How a contender's script is called: it reads a request, does one task, and writes a reply.

Peers' scripts import nothing of gpurep, since most need an environment of their own.
"""

import json
import multiprocessing.pool
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_REQUEST = json.loads(Path(sys.argv[1]).read_text())
THREADS: int = _REQUEST["threads"]
reply: dict[str, Any] = {}
_work: list[Callable[[int], Any]] = []


@contextmanager
def timed() -> Iterator[None]:
    """The part of a task that counts as in process."""
    started = time.perf_counter()
    yield
    reply["inside"] = time.perf_counter() - started


def without_pandas() -> None:
    """Arrow loads pandas if it finds it, which would cost a peer that needs none half a second."""

    def find_spec(name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def on_all_cores(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Forked workers start at once and share the input, so spreading costs a peer little."""
    _work[:] = [lambda number: function(items[number])]
    with multiprocessing.get_context("fork").Pool(min(THREADS, len(items))) as pool:
        return pool.map(_do, range(len(items)), 1 + len(items) // (200 * THREADS))


def serve(version: str, *tasks: Callable[..., None]) -> None:
    """Call the requested task with those of the case's arguments that it names."""
    out, task = Path(_REQUEST["out"]), {task.__name__: task for task in tasks}[_REQUEST["task"]]
    names = task.__code__.co_varnames[: task.__code__.co_argcount]
    task(out, **{name: value for name, value in _REQUEST["given"].items() if name in names})
    (out / "reply.json").write_text(json.dumps({"version": version} | reply))


def _do(number: int) -> Any:
    return _work[0](number)
