"""Figures of how well the classifier does."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpurep.report.figures.marks import CLASSES, dots, name_ticks
from gpurep.report.style import BLUE, FULL, GREY, INK, RED, canvas, drawing, legend_above

PERMUTED = "permuted labels"


@drawing
def roc(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    axes.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    axes.plot(table["false_positive_rate"], table["true_positive_rate"], color=BLUE, lw=2)
    axes.set(xlabel="Controls called cases (1 - specificity)", ylabel="Cases found (sensitivity)")
    return figure


@drawing
def permutations(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    is_real = table["labels"] == "real"
    heights, edges = np.histogram(table["auc"][~is_real].round(6), np.arange(21) / 20)
    axes.stairs(heights, edges, fill=True, color=GREY, label="Permuted labels")
    axes.axvline(table["auc"][is_real].iloc[0], color=RED, lw=2, label="Real labels")
    axes.set(xlabel="AUC", ylabel="Permutations", xlim=(-0.02, 1.02))
    axes.yaxis.get_major_locator().set_params(integer=True)
    legend_above(axes)
    return figure


@drawing
def scores(table: pd.DataFrame) -> Figure:
    figure, axes = canvas(FULL)
    axes.axhline(0.5, color=GREY, ls="--", lw=1)
    for kind in CLASSES:
        places = np.flatnonzero(table["class"] == kind)
        heights = table["probability"].iloc[places]
        dots(axes, places, heights, kind, len(table) > 200, label=f"{kind.title()}s")
    name_ticks(axes.xaxis, table["sample"], most=70)
    axes.set(ylabel="Probability of being a case", xlabel="Samples", ylim=(-0.04, 1.04))
    axes.margins(x=0.01)
    legend_above(axes)
    return figure


@drawing
def representations(table: pd.DataFrame) -> Figure:
    figure, panels = canvas(FULL, 0.8 + 0.25 * len(table), ncols=2, sharey=True)
    names = table["representation"].str.replace("_", " ")
    colours = np.where(names == PERMUTED, GREY, BLUE)
    if table["chain"].nunique() > 1:
        names = names + " (" + table["chain"] + ")"
    for axes, score in zip(panels, ("f1", "auc"), strict=True):
        errors = {"xerr": table[f"{score}_sd"], "error_kw": {"ecolor": INK, "lw": 1}}
        axes.barh(range(len(table)), table[score], color=colours, **errors)
        axes.set(xlabel=score.upper(), xlim=(0, 1.02))
    panels[0].set_yticks(range(len(table)), names)
    panels[0].invert_yaxis()
    return figure
