"""Independent pieces of work, done in turn here or shared among Dask workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from gpurep.backend.limits import current

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def spread(
    job: Callable[[Piece], Result], pieces: Iterable[Piece], costs: Sequence[float] | None = None
) -> Iterator[Result]:
    """Yield `job(piece)` for each piece, in order.

    Parameters
    ----------
    job
        It must pickle. A worker gets it once and keeps it between pieces, so it may cache what it
        loads. A `Device` in it arrives as the worker's own device of that kind. If it is a
        generator, a worker returns all that it yields.
    costs
        Workers start with the costliest pieces, so that they finish together.
    """
    early: dict[int, Result] = {}
    awaited = 0
    for index, result in spread_unordered(job, pieces, costs):
        early[index] = result
        del result  # or it would stay in memory while the next is made
        while awaited in early:
            yield early.pop(awaited)
            awaited += 1


def spread_unordered(
    job: Callable[[Piece], Result], pieces: Iterable[Piece], costs: Sequence[float] | None = None
) -> Iterator[tuple[int, Result]]:
    """The same as `spread`, but each result comes when it is ready, after its piece's index."""
    cluster = current().cluster
    if cluster is not None and len(pieces := list(pieces)) > 1:
        yield from cluster.map(job, pieces, costs)
        return
    for index, piece in enumerate(pieces):  # `enumerate(map(...))` would hold on to each result
        yield index, job(piece)


def worker_count() -> int:
    """How many pieces `spread` works on at once."""
    cluster = current().cluster
    return 1 if cluster is None else cluster.size()
