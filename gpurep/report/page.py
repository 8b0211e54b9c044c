"""One HTML page that opens offline: sections of text, figures and tables. All text is escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gpurep.io.output import write_table
from gpurep.report.style import HALF, Drawing, as_svg
from gpurep.version import __version__

FIGURES = "figures"
MOST_ROWS = 2000  # of a table on the page


@dataclass(frozen=True)
class Note:
    """A paragraph that stands out. `tone` is ``"plain"``, ``"good"`` or ``"warning"``."""

    text: str
    tone: str = "plain"


@dataclass(frozen=True)
class Facts:
    """Headline figures, as {what: value}."""

    values: dict[str, str]


@dataclass(frozen=True)
class Table:
    """A table that sorts and filters. `file`, relative to the page, holds all of its rows."""

    title: str
    frame: pd.DataFrame
    file: str = ""
    folded: bool = False
    half: bool = False  # of the page's width

    @property
    def numeric(self) -> list[bool]:
        return [kind.kind in "iuf" for kind in self.frame.dtypes]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        columns = (map(_cell, cells.tolist()) for _, cells in self.frame[:MOST_ROWS].items())
        return list(zip(*columns, strict=True))


@dataclass(frozen=True, eq=False)
class Chart:
    """The figure `draw(table)`, which is saved as `name`.svg beside `name`.tsv."""

    name: str
    title: str
    caption: str
    table: pd.DataFrame
    draw: Drawing

    @cached_property
    def _drawn(self) -> tuple[str, bool]:
        figure = self.draw(self.table)
        return as_svg(figure), figure.get_figwidth() > HALF

    @property
    def is_wide(self) -> bool:
        return self._drawn[1]

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self._drawn[0].encode()).decode()

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / f"{self.name}.svg").write_text(self._drawn[0], encoding="utf-8")
        write_table(self.table, folder / f"{self.name}.tsv")


Block = str | Note | Facts | Table | Chart


@dataclass(frozen=True)
class Section:
    """A heading, and what stands under it; a plain string is a paragraph."""

    title: str
    blocks: Sequence[Block]


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Write the page, and its figures and their tables into `figures/` beside it."""
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Chart):
                block.save(path.parent / FIGURES)
    templates = Environment(
        loader=PackageLoader("gpurep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    page = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, version=__version__, figures=FIGURES
    )
    path.write_text(page, encoding="utf-8")


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
