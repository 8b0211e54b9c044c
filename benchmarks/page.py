"""Writes the saved results into docs/performance.md, as tables and a plot."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.jobs import JOBS
from benchmarks.records import machines

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
START, END = "<!-- python -m benchmarks writes from here -->", "<!-- to here -->"
MEASURES = {"whole": "Whole command", "inside": "In process"}
Rows = list[dict[str, Any]]  # gpurep's, and then its peers'


def ratio(rows: Rows, measure: str) -> tuple[float, bool] | None:
    """The fastest peer's time over gpurep's, and whether that is only a lower bound."""
    ours, *peers = rows
    times = [peer[measure] for peer in peers if measure in peer]
    limits = [re.fullmatch(r"over (.*) s", peer.get("stopped", "")) for peer in peers]
    limits = [float(limit[1]) for limit in limits if limit]
    if measure not in ours or not (times or (limits and measure == "whole")):
        return None
    return min(times or limits) / ours[measure], not times


def ratios(rows: Rows) -> list[str]:
    def text(value: float, bound: bool) -> str:
        shown = f"{'over ' * bound}{_number(value)}"
        return f"**{shown}, slower**" if value < 1 else shown

    return [text(*found) if (found := ratio(rows, measure)) else "-" for measure in MEASURES]


def cell(row: dict[str, Any]) -> str:
    if "stopped" in row:
        return row["stopped"]
    times = " / ".join(_number(row[name]) if name in row else "-" for name in MEASURES)
    return f"{times} s, {row['gigabytes']:.1f} GB" + f", {row.get('answer')}" * ("answer" in row)


def rewrite() -> None:
    before, _, after = re.split(f"{START}|{END}", PAGE.read_text())
    recorded = machines()
    lines = ["![The fastest peer's time over gpurep's, for each row below](performance.png)"]
    lines += [line for machine in recorded for line in _section(machine)]
    PAGE.write_text("\n".join([before + START, "", *lines, "", END + after]))
    _plot(recorded).savefig(PAGE.with_suffix(".png"), dpi=80, metadata={"Software": None})


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}"


def _runs(machine: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for job in JOBS:
        sizes = machine["runs"].get(job, {})
        yield from ((job, sizes[size]) for size in ("quick", "full") if size in sizes)


def _cases(machine: dict[str, Any]) -> list[tuple[str, str, Rows]]:
    return [(job, *case) for job, run in _runs(machine) for case in run["cases"].items()]


def _section(machine: dict[str, Any]) -> Iterator[str]:
    runs, cases = [run for _, run in _runs(machine)], _cases(machine)
    commands = dict.fromkeys(f"`{run['command']}`" for run in runs)
    versions = {row["version"] for *_, rows in cases for row in rows if "version" in row}
    versions |= {f"Python {run['python']}" for run in runs}
    yield from ("", f"### {machine['hardware']}", "")
    yield f"With {machine['memory_gb']} GB of memory, by {' and '.join(commands)}."
    yield f"Versions: {', '.join(sorted(versions, key=str.lower))}."
    yield from ("", "| Job | Input | gpurep | Peers | Ratio, whole | Ratio, in process |")
    yield "|---" * 6 + "|"
    for job, title, rows in cases:
        peers = "<br>".join(f"{row['tool']}: {cell(row)}" for row in rows[1:])
        yield f"| {' | '.join([job, title, cell(rows[0]), peers, *ratios(rows)])} |"


def _plot(recorded: list[dict[str, Any]]) -> Figure:
    heights = [len(_cases(machine)) + 4 for machine in recorded]
    figure = Figure((11, 0.2 * sum(heights) + 0.6), layout="constrained")
    panels = figure.subplots(len(recorded), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, machine in zip(panels, recorded, strict=True):
        cases = _cases(machine)
        for (measure, label), marker in zip(MEASURES.items(), "oD", strict=True):
            found = [ratio(rows, measure) for *_, rows in cases]
            values = [each[0] if each else float("nan") for each in found]
            axes.plot(values, range(len(cases)), marker, label=label, markersize=5)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.axvline(2, color="grey", linewidth=0.8, linestyle=":")
        axes.set_yticks(range(len(cases)), [f"{job}: {title}" for job, title, _ in cases], size=8)
        axes.set(xscale="log", ylim=(len(cases), -1))
        axes.set_title(machine["hardware"], size=10)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.grid(alpha=0.25)
    panels[-1].set_xlabel("Fastest peer's time over gpurep's (left of 1x, gpurep is slower)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return figure


if __name__ == "__main__":
    rewrite()
