"""Figures of the significant motif families."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpurep.report.figures.clusters import COLOURS
from gpurep.report.figures.marks import CLASSES, dots, plain_logarithms, spread
from gpurep.report.style import FULL, GREY, canvas, drawing, legend_above


@drawing
def along_the_sequence(table: pd.DataFrame) -> Figure:
    families = table["family"].unique()
    anchors = {"start": "Residues after the junction's cysteine", "end": "After its last residue"}
    spans = {}
    for anchor in (each for each in anchors if (table["anchor"] == each).any()):
        offsets = table["offset"][table["anchor"] == anchor]
        spans[anchor] = min(offsets.min(), -2) - 1, max(offsets.max(), 2) + 1
    widths = [last - first for first, last in spans.values()]
    grid = {"ncols": len(spans), "sharey": True, "width_ratios": widths, "squeeze": False}
    figure, [panels] = canvas(FULL, 1 + 0.33 * len(families), **grid)
    for axes, (anchor, (first, last)) in zip(panels, spans.items(), strict=True):
        junction = (-0.5, last) if anchor == "start" else (first, 0.5)
        axes.axvspan(*junction, color="#E9F3FA", lw=0)
        axes.hlines(range(len(families)), first, last, color=GREY, lw=0.6)
        for site in table[table["anchor"] == anchor].itertuples():
            box = {"boxstyle": "square,pad=0.2", "lw": 0, "fc": COLOURS[site.residues[0]]}
            look = {"color": "white", "family": "monospace", "weight": "bold", "bbox": box}
            row = np.flatnonzero(families == site.family)[0]
            size = min(11, 480 / sum(widths))
            axes.text(site.offset, row, site.residues, ha="center", va="center", size=size, **look)
        axes.set(xlim=(first, last), ylim=(len(families) - 0.4, -0.6), xlabel=anchors[anchor])
        axes.xaxis.get_major_locator().set_params(integer=True)
    panels[0].set_yticks(range(len(families)), [f"Family {family}" for family in families])
    return figure


@drawing
def against_depth(table: pd.DataFrame) -> Figure:
    families, many = table["family"].unique(), table["subject"].nunique() > 200
    figure, axes = canvas(FULL, 1.1 + 0.5 * len(families))
    for row, family in enumerate(families):
        own = table[table["family"] == family]
        own = own.assign(y=row + spread(len(own)))
        for kind, (colour, marker) in CLASSES.items():
            inside = own[own["class"] == kind]
            carry, lack = inside[inside["reads"] > 0], inside[inside["reads"] == 0]
            names = [f"{kind.title()} {has}" * (row == 0) for has in ("carrier", "without it")]
            dots(axes, carry["depth"], carry["y"], kind, many, label=names[0])
            look = {"mfc": "none", "mew": 0.6, "ms": 2 if many else 4, "label": names[1]}
            axes.plot(lack["depth"], lack["y"], marker, color=colour, **look)
    axes.set_yticks(range(len(families)), [f"Family {family}" for family in families])
    axes.set(xscale="log", xlabel="The subject's reads", ylim=(len(families) - 0.5, -0.5))
    plain_logarithms(axes.xaxis, table["depth"])
    legend_above(axes, ncols=4)
    return figure
