"""How figures look. Colours are those of Okabe and Ito 2008, for colour-blind readers."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from io import StringIO
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
SKY, PINK, GREY, INK = "#56B4E9", "#CC79A7", "#A6ADB4", "#1F2933"
CASE, CONTROL = RED, BLUE
PALETTE = (BLUE, RED, GREEN, ORANGE, SKY, PINK)
HALF, FULL = 4.8, 9.8  # inches: two figures in a row of the page, or one
LONGEST_LABEL = 28

_SETTINGS: Any = {
    "text.parse_math": False,  # a sample may be called $x$
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gpurep",
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
}

Drawing = Callable[[pd.DataFrame], Figure]


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        yield


def drawing(draw: Drawing) -> Drawing:
    """Give a function from a table to a figure the report's style, in which text is never TeX."""

    @wraps(draw)
    def styled(table: pd.DataFrame) -> Figure:
        with _styled():
            return draw(table)

    return styled


def canvas(width: float = HALF, height: float = 3.2, **grid: Any) -> tuple[Figure, Any]:
    """A figure and its axes; `grid` goes to `Figure.subplots`."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(**grid)


def legend_above(axes: Axes, **options: Any) -> None:
    options = {"ncols": 3, "columnspacing": 1.2, "handlelength": 1.2} | options
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1, **options)


def short(name: object) -> str:
    """A name that fits on an axis."""
    text = str(name)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def as_svg(figure: Figure) -> str:
    """The figure's SVG text. Its layout is fixed first, which spares drawing it twice."""
    text = StringIO()
    with _styled():
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
