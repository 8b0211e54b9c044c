"""Figures of the samples."""

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from gpurep.report.figures.marks import CLASSES, dots, name_ticks, plain_logarithms, spread
from gpurep.report.style import FULL, INK, RED, canvas, drawing, legend_above

MEASURES = {
    "reads": "Reads",
    "clonality": "Clonality",
    "diversity": "Clonotypes at equal depth",
    "hypermutation": "Hypermutation (share of V)",
}


@drawing
def repertoires(table: pd.DataFrame) -> Figure:
    measures = [name for name in MEASURES if table[name].notna().any()]
    figure, panels = canvas(FULL, 2.7, ncols=len(measures))
    for axes, name in zip(panels, measures, strict=True):
        for place, kind in enumerate(CLASSES):
            values = table.loc[table["class"] == kind, name].dropna()
            dots(axes, place + spread(len(values)), values, kind, len(table) > 200)
            axes.plot([place - 0.33, place + 0.33], [values.median()] * 2, color=INK, lw=1.2)
        axes.set_xticks([0, 1], ["Cases", "Controls"])
        axes.set(title=MEASURES[name], xlim=(-0.6, 1.6))
    panels[0].set_yscale("log")
    plain_logarithms(panels[0].yaxis, table["reads"])
    return figure


@drawing
def overlap(table: pd.DataFrame) -> Figure:
    count = round((1 + np.sqrt(1 + 8 * len(table))) / 2)
    names = [table["sample_1"].iloc[0], *table["sample_2"][: count - 1]]
    first, second = np.triu_indices(count, 1)
    grid = np.full((count, count), np.nan, np.float32)
    grid[first, second] = grid[second, first] = 100 * table["overlap"]
    figure, axes = canvas(height=4.2)
    norm = PowerNorm(0.5, 0, max(np.nanmax(grid), 1))
    image = axes.imshow(
        grid, cmap="Blues", norm=norm, interpolation="none" if count < 300 else None
    )
    figure.colorbar(image, label="Shared (% of the smaller sample)", shrink=0.7)
    if (suspect := table["suspect"].to_numpy()).any():
        axes.plot(second[suspect], first[suspect], "o", mfc="none", color=RED, label="Suspect")
        legend_above(axes)
    for axis in (axes.xaxis, axes.yaxis):
        name_ticks(axis, names, most=24)
        axis.set_label_text("Samples, by label" if count > 24 else "")
    return figure
