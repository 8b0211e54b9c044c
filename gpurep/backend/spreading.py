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
        loads. A `Device` in it arrives as the worker's own device of that kind.
    costs
        Workers start with the costliest pieces, so that they finish together.
    """
    cluster = current().cluster
    if cluster is None:
        return map(job, pieces)
    listed = list(pieces)
    return cluster.map(job, listed, costs) if len(listed) > 1 else map(job, listed)


def worker_count() -> int:
    """How many pieces `spread` works on at once."""
    cluster = current().cluster
    return 1 if cluster is None else cluster.size()
