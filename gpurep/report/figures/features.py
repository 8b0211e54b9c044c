"""Figures of what the classifier relies on (Shemesh 2021, Figure 3)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpurep.explain.calibration import ALPHA
from gpurep.explain.stability import STABLE_SHARE
from gpurep.report.figures.marks import name_ticks, plain_logarithms
from gpurep.report.style import BLUE, GREEN, GREY, INK, ORANGE, RED, canvas, drawing, legend_above

NAMED_KMERS = 3


@drawing
def selection(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    axes.stairs(100 * table["frequency"], np.arange(len(table) + 1) + 0.5, fill=True, color=BLUE)
    axes.axhline(100 * STABLE_SHARE, color=INK, ls="--", lw=1)
    axes.set(xlabel="Rank of the feature", ylabel="Holdouts that selected it (%)", ylim=(0, 102))
    axes.xaxis.get_major_locator().set_params(integer=True)
    if len(table) > 100:
        axes.set(xscale="log", xlim=(1, len(table)))
        plain_logarithms(axes.xaxis, table["rank"])
    return figure


@drawing
def usage(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    is_length = table["attribute"].iloc[0] == "length"
    places = table["value"].astype(int) if is_length else np.arange(len(table))
    axes.bar(places - 0.2, 100 * table["cluster_share"], 0.4, color=BLUE, label="Stable clusters")
    axes.bar(places + 0.2, 100 * table["repertoire_share"], 0.4, color=GREY, label="Repertoire")
    axes.set(ylabel="Share (%)", xlabel="Residues in the junction" if is_length else "")
    if is_length:
        axes.xaxis.get_major_locator().set_params(integer=True)
    else:
        name_ticks(axes.xaxis, table["value"], size=8)
    legend_above(axes)
    return figure


@drawing
def sets(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    table = table.sort_values("nes")
    axes.barh(range(len(table)), table["nes"], color=np.where(table["significant"], RED, GREY))
    names = np.where(table["attribute"] == "length", "length ", "") + table["set"]
    name_ticks(axes.yaxis, names, size=8)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set_xlabel("Normalised enrichment score (above 0: cases)")
    keys = [Patch(color=RED, label="Significant"), Patch(color=GREY, label="Not significant")]
    legend_above(axes, handles=keys)
    return figure


@drawing
def kmers(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    table = table.assign(height=-np.log10(table["fdr"].clip(1e-300)))
    axes.axhline(-np.log10(ALPHA), color=INK, ls="--", lw=1)
    for found, colour, name in ((False, GREY, "Not significant"), (True, RED, "Significant")):
        points = table.loc[table["significant"] == found, ["log2_fold", "height"]]
        points = points.round(1).drop_duplicates().to_numpy().T
        axes.plot(*points, "o", color=colour, ms=4, mew=0, label=name)
    named = table[table["significant"]].nlargest(NAMED_KMERS, "height", keep="first")
    for number, row in enumerate(named.itertuples()):
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.6}
        corner = {"xytext": (0.5, 0.95 - 0.08 * number), "textcoords": "axes fraction"}
        point = row.log2_fold, row.height
        axes.annotate(row.kmer, point, fontsize=8, ha="center", arrowprops=line, **corner)
    reach = 1.1 * max(table["log2_fold"].abs().max(), 1)
    axes.set(xlabel="log2 of cases over controls", ylabel="-log10 FDR", xlim=(-reach, reach))
    legend_above(axes)
    return figure


@drawing
def mil(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    for shift, colour in enumerate((BLUE, ORANGE, GREEN)):
        weights = table["weight"][table["residue"] == str(shift + 1)]
        places = np.arange(len(weights)) + (shift - 1) * 0.27
        axes.bar(places, weights, 0.27, color=colour, label=f"Residue {shift + 1}")
    factors = table["factor"].unique()
    axes.bar(len(factors) - 1, table["weight"].iloc[-1], 0.27, color=GREY)
    axes.set_xticks(range(len(factors)), factors)
    axes.axhline(0, color=INK, lw=0.8)
    axes.set_ylabel("Weight (above 0: cases)")
    legend_above(axes)
    return figure
