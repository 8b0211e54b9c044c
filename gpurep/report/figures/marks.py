"""What several figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from gpurep.report.style import CASE, CONTROL, short

# Shapes differ too, for print in grey.
CLASSES = {"case": (CASE, "o"), "control": (CONTROL, "s")}
MOST_NAMES = 45  # along one axis


def name_ticks(
    axis: Axis, names: Sequence[object], most: int = MOST_NAMES, size: float = 7
) -> None:
    """Label places 0, 1, ... with the names, or leave them bare if there are too many."""
    shown = list(map(short, names)) if len(names) <= most else []
    turn = 90 if axis is axis.axes.xaxis else 0
    axis.set_ticks(range(len(shown)), shown, rotation=turn, fontsize=size)


def plain_logarithms(axis: Axis, values: pd.Series) -> None:
    """Round ticks without TeX, on an axis that is logarithmic already."""
    span = values.max() / values.min()
    steps = (
        (1,) if span > 300 else (1, 3) if span > 20 else (1, 2, 3, 5) if span > 5 else range(1, 10)
    )
    axis.set_major_locator(LogLocator(subs=tuple(steps)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda x, _: f"{x / 1000:,g}k" if x >= 1000 else f"{x:g}")


def dots(axes: Axes, x: Any, y: Any, kind: str, many: bool, **options: Any) -> None:
    colour, marker = CLASSES[kind]
    axes.plot(x, y, marker, color=colour, ms=2 if many else 4.5, mew=0, alpha=0.8, **options)


def spread(count: int) -> np.ndarray:
    """Small offsets that keep dots apart."""
    return (np.arange(count) * 0.618 + 0.5) % 1 * 0.5 - 0.25
