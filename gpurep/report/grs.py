"""Pages for risk scores, with the figures of Abraham 2015. Each is a `draw` for `gpurep.grs`."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpurep.report.page import Block, Chart, Facts, Note, Section, Table, write_page
from gpurep.report.style import GREY, PALETTE, canvas, drawing, legend_above, short

if TYPE_CHECKING:
    from gpurep.grs.ancestry import Ancestry
    from gpurep.grs.evaluation import Evaluation
    from gpurep.grs.quality import Cleaned
    from gpurep.grs.training import Trained

PAGE = "report.html"
MOST_POINTS = 400  # of a curve
MOST_VECTOR_POINTS = 3000
FEW_LEVELS = 5  # a score with no more is drawn as points


def ancestry_page(result: "Ancestry", folder: Path) -> None:
    write_page(folder / PAGE, "Ancestry", "gpurep grs pca", [ancestry_section(result)])


def training_page(result: "Trained", folder: Path) -> None:
    write_page(
        folder / PAGE, "A trained risk score", "gpurep grs train", [training_section(result)]
    )


def evaluation_page(result: "Evaluation", folder: Path) -> None:
    section = evaluation_section(result, "Scores")
    write_page(folder / PAGE, "Risk scores compared", "gpurep grs evaluate", [section])


def quality_section(result: "Cleaned") -> Section:
    kept = result.genotypes
    return Section(
        "Quality control",
        [
            Facts(
                {"People kept": f"{len(kept.people):,}", "Variants kept": f"{len(kept.variants):,}"}
            ),
            Table("What each step removed", result.steps, half=True),
            Table("People removed", result.removed_people, half=True),
        ],
    )


def ancestry_section(result: "Ancestry") -> Section:
    shown = result.components.iloc[:, :5]
    caption = f"From {result.variants:,} variants. Each point is a person."
    blocks: list[Block] = [
        Chart("components", "The first two components", caption, shown, _components),
        Chart(
            "eigenvalues",
            "Eigenvalues",
            "Those above the floor show structure.",
            result.eigenvalues,
            _eigenvalues,
        ),
    ]
    if len(result.fst):
        blocks.append(Table("Fst between groups (Weir and Cockerham)", result.fst))
    return Section("Ancestry", blocks)


def training_section(result: "Trained") -> Section:
    summary = result.summary
    facts = {
        "AUC, nested": f"{summary['auc']:.3f}",
        "AUC at the best penalty": f"{summary['best_auc']:.3f}",
        "Variants in the consensus": f"{summary['consensus_variants']:,}",
        "Cases and controls": f"{summary['cases']:,} and {summary['controls']:,}",
    }
    caption = (
        f"Points are means of {summary['repeats']} x {summary['folds']} fits, and lines are LOESS. "
        "The peak flatters the model, since it chose the penalty; quote the nested AUC."
    )
    weights = result.weights.sort_values("effect_weight", key=abs, ascending=False)
    return Section(
        "Training",
        [
            Facts(facts),
            Chart("path", "AUC against model size", caption, result.path, _path),
            Table("The consensus model", weights.astype({"chr_position": str}), half=True),
        ],
    )


def evaluation_section(result: "Evaluation", title: str, prefix: str = "") -> Section:
    """`prefix` tells the figures' files from those of another evaluation on the page."""
    summary, best = result.summary, result.scores.loc[result.scores["ratio"].idxmin()]
    among = f" among {summary['subgroup']}" if summary["subgroup"] else ""
    note = (
        f"To catch {best['sensitivity']:.0%} of cases{among} at a prevalence of "
        f"{100 * summary['prevalence']:.3g}%, {best['score']} sends {best['ratio']:.1f} people to "
        f"needless follow-up for each case ({best['ratio_low']:.1f} to {best['ratio_high']:.1f}), "
        f"against {summary['baseline_ratio']:.1f} if everyone is tested."
    )
    steps = result.curves.groupby("score")["score"].transform("size") // MOST_POINTS + 1
    curves = result.curves[result.curves.groupby("score").cumcount(ascending=False) % steps == 0]
    people = f"{summary['cases']:,} cases and {summary['controls']:,} controls."
    blocks: list[Block] = [
        Note(note),
        Chart(prefix + "roc", "ROC curves", people, curves, _roc),
        Chart(
            prefix + "ratio",
            "Needless follow-ups",
            "(1 - PPV) / PPV. Lower is better.",
            curves,
            _ratio,
        ),
        Table("Each score, with 95% intervals", result.scores),
    ]
    if len(result.comparisons):
        blocks.append(Table("Pairs of scores, first less second", result.comparisons))
        blocks.append(
            "DeLong's test compares the AUCs. The concordance test, which the paper used, changes "
            "when a score is rescaled, so it means little between scores in different units."
        )
    return Section(title, blocks)


@drawing
def _components(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    second = "PC2" if "PC2" in table else "PC1"
    for number, (group, rows) in enumerate(table.groupby("group")):
        axes.scatter(
            rows["PC1"],
            rows[second],
            s=7,
            alpha=0.6,
            linewidths=0,
            marker="os^Dv"[number // len(PALETTE) % 5],
            color=PALETTE[number % len(PALETTE)] if group or rows.size == table.size else GREY,
            label=short(group or "no group"),
            rasterized=len(table) > MOST_VECTOR_POINTS,
        )
    axes.set(xlabel="PC1", ylabel=second)
    if table["group"].nunique() > 1:
        legend_above(axes, ncols=4, markerscale=2)
    return figure


@drawing
def _eigenvalues(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    axes.bar(np.arange(len(table)) + 1, table["eigenvalue"])
    axes.set(xlabel="Component", ylabel="Eigenvalue")
    return figure


@drawing
def _path(table: pd.DataFrame) -> Figure:
    figure, axes = canvas()
    for l2, rows in table[table["variants"] > 0].groupby("l2"):
        (line,) = axes.plot(rows["variants"], rows["smoothed_auc"], label=f"L2 = {l2:g}")
        axes.plot(rows["variants"], rows["auc"], ".", color=line.get_color())
    axes.set(xscale="log", xlabel="Variants with a weight", ylabel="Cross-validated AUC")
    legend_above(axes)
    return figure


def _plot_scores(axes: Axes, table: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    for name, rows in table.groupby("score", sort=False):
        style = "o:" if len(rows) <= FEW_LEVELS else "-"
        axes.plot(x[rows.index], y[rows.index], style, markersize=4, label=short(name))
    legend_above(axes, ncols=2)


@drawing
def _roc(table: pd.DataFrame) -> Figure:
    figure, axes = canvas(height=4)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    origins = table.drop_duplicates("score").assign(sensitivity=0.0, specificity=1.0)
    table = pd.concat([origins, table], ignore_index=True)
    _plot_scores(axes, table, 1 - table["specificity"], table["sensitivity"])
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
    return figure


@drawing
def _ratio(table: pd.DataFrame) -> Figure:
    figure, axes = canvas(height=4)
    everyone = table["ratio"].iloc[-1]
    axes.axhline(everyone, color=GREY, linewidth=0.8)
    _plot_scores(axes, table, table["sensitivity"], table["ratio"])
    axes.set(
        xlabel="Sensitivity", ylabel="Wrongly implicated for each case", ylim=(0, 1.15 * everyone)
    )
    return figure
