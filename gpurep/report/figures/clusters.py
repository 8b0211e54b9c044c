"""Figures of the top clusters: what they look like, and who carries them."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from gpurep.report.figures.marks import CLASSES, name_ticks, plain_logarithms
from gpurep.report.style import BLUE, FULL, GREEN, INK, PINK, RED, canvas, drawing

CHEMISTRY = {"KRH": BLUE, "DE": RED, "GSTYC": GREEN, "NQ": PINK, "AVLIPWFM": INK}
COLOURS = {residue: colour for residues, colour in CHEMISTRY.items() for residue in residues}
LEAST_DRAWN = 0.02  # of a position's residues


@cache
def _letter(residue: str) -> Path:
    """The letter's outline, stretched over the unit square."""
    outline = TextPath(
        (0, 0), residue, prop=FontProperties(family="DejaVu Sans Mono", weight="bold")
    )
    points = outline.vertices[outline.codes != Path.CLOSEPOLY]
    unit = Affine2D().translate(*-points.min(axis=0)).scale(*1 / np.ptp(points, axis=0))
    return Path(unit.transform(outline.vertices), outline.codes)


@drawing
def logos(table: pd.DataFrame) -> Figure:
    clusters, width = table.groupby("cluster", sort=False), max(table["position"].max(), 18) + 2
    rows = -(-len(clusters) // 2)
    figure, axes = canvas(FULL, 0.75 * rows)
    letters, colours = [], []
    for number, (name, own) in enumerate(clusters):
        left, bottom = number % 2 * width, -2 * (number // 2)
        axes.text(left, bottom + 1.15, name, fontsize=8.5)
        own = own.sort_values(["position", "share"])
        own = own.assign(top=own.groupby("position")["share"].cumsum())
        for row in own[own["share"] >= LEAST_DRAWN].itertuples():
            place = left + row.position - 1, bottom + row.top - row.share
            box = Affine2D().scale(0.86, 0.97 * row.share).translate(*place)
            letters.append(_letter(row.residue).transformed(box))
            colours.append(COLOURS[row.residue])
    axes.add_collection(PathCollection(letters, facecolors=colours, linewidths=0), autolim=False)
    axes.set(xlim=(0, 2 * width - 2), ylim=(1.8 - 2 * rows, 1.7))
    axes.set_axis_off()
    return figure


@drawing
def carriers(table: pd.DataFrame) -> Figure:
    names = table["cluster"].unique()
    grid = table.pivot(index="cluster", columns=["class", "subject"], values="reads").loc[names]
    widths = [grid[kind].shape[1] for kind in CLASSES]
    height = 1.3 + 0.17 * len(names) + 0.5 * (sum(widths) <= 60)
    figure, panels = canvas(FULL, height, ncols=2, sharey=True, width_ratios=widths)
    most = max(table["reads"].max(), 10)
    for axes, kind in zip(panels, CLASSES, strict=True):
        reads = grid[kind].to_numpy(float)
        reads = np.where(reads > 0, reads, np.nan)
        shading = {"cmap": "Blues", "norm": LogNorm(0.15, most), "interpolation": "none"}
        image = axes.imshow(reads, aspect="auto", **shading)
        name_ticks(axes.xaxis, grid[kind].columns, most=60 * (sum(widths) <= 60))
        axes.set(title=f"{kind.title()}s", facecolor="#F8F8F6")
    panels[0].set_yticks(range(len(names)), names, fontsize=7.5)
    bar = figure.colorbar(image, ax=panels, label="Reads", pad=0.015).ax
    plain_logarithms(bar.yaxis, pd.Series([0.1, most]))
    bar.set_ylim(1, most)
    return figure
