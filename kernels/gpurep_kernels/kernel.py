"""How a kernel is declared: one body, which every device wraps in its own thin loop.

A body and all that it calls are `register_jitable` functions. They allocate nothing, and take
scalars, arrays and named tuples of those.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from numba.extending import register_jitable

Array = Any  # a NumPy or CuPy array, according to the device


@dataclass(frozen=True, eq=False)
class Kernel:
    """A body to run once for each index below some count; see `Device.launch`."""

    body: Callable[..., None]
    lanes: int = 0  # GPU threads in a team; 0 where each index has one thread to itself
    shared_size: int = 1
    shared_dtype: type = np.uint32
    team_bytes: int = 1  # roughly, of a workspace that has a row for each team
    grain: int = 1  # the fewest indices that are worth waking a CPU thread for

    def specialize(self, loop: Callable[..., None], **constants: Any) -> Callable[..., None]:
        """A copy of a device's `loop` whose global `body` is this kernel's.

        numba keys its disk cache on a function's name and notices edits to that function's file
        only. So the name holds a digest of all the source that the body can reach.
        """
        name = f"{loop.__name__}_{self.body.__name__}_{_source_digest(self.body.__module__)}"
        scope = {**loop.__globals__, "body": self.body, **constants}
        copy = FunctionType(loop.__code__, scope, name)
        copy.__qualname__ = name
        return copy


def kernel(body: Callable[..., None]) -> Kernel:
    """Declare `body(index, *args)`, where one thread handles an index."""
    return Kernel(register_jitable(body), grain=16_384)


def heavy_kernel(body: Callable[..., None]) -> Kernel:
    """The same as `kernel`, where a single index may be a long job."""
    return Kernel(register_jitable(body))


def team_kernel(
    lanes: int, shared_size: int = 1, shared_dtype: type = np.uint32, team_bytes: int = 1
) -> Callable[[Callable[..., None]], Kernel]:
    """Declare `body(index, team, lane, lanes, shared, *args)`, where a team handles an index.

    A team is a block of up to `lanes` threads on a GPU, and one thread (lane 0 of 1) on a CPU.
    Lanes share loops as `range(lane, n, lanes)` and meet at `barrier()`. `shared` is the team's
    fast memory, uninitialised. `team` is below `Device.teams(...)`, and picks a row of any larger
    workspace: no two indices in flight have the same. Given `team_bytes`, a GPU runs no more
    teams than it has room for.
    """
    return lambda body: Kernel(register_jitable(body), lanes, shared_size, shared_dtype, team_bytes)


def _source_digest(module: str) -> str:
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        reached.add(name)
        homes = {
            getattr(inspect.getmodule(value), "__name__", "")
            for value in vars(sys.modules[name]).values()
        }
        pending += [home for home in homes - reached if home.startswith(f"{__package__}.")]
    names = sorted(reached)  # cached code imports them, so a moved module makes it stale too
    sources = (Path(inspect.getfile(sys.modules[name])).read_bytes() for name in names)
    return hashlib.sha256(b"".join([" ".join(names).encode(), *sources])).hexdigest()[:12]
