"""Host arithmetic for cutting work into tasks and batches."""

from collections.abc import Iterator

import numpy as np


def steps(starts: np.ndarray, stops: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Every value of each `range(start, stop, step)`, after the index of its range."""
    counts = np.maximum(0, -((starts - stops) // step))
    owner = np.repeat(np.arange(len(starts)), counts)
    return owner, starts[owner] + step * (np.arange(len(owner)) - (counts.cumsum() - counts)[owner])


def within_budget(costs: np.ndarray, budget: float) -> Iterator[slice]:
    """Cut a sequence into runs whose costs fit the budget, or that hold just one item."""
    spent, start = np.append(0, costs.cumsum()), 0
    while start < len(costs):
        stop = max(start + 1, int(np.searchsorted(spent, spent[start] + budget, "right")) - 1)
        yield slice(start, stop)
        start = stop
