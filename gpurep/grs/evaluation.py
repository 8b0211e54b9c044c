"""The `evaluate` command: how well scores tell cases from controls, and what tests they save."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs import roc
from gpurep.grs.genotypes import CASE, UNKNOWN
from gpurep.grs.heterodimers import hla_column, in_subgroup
from gpurep.grs.loading import files_among
from gpurep.grs.people import column_for, read_people, status_of
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.io.tables import TableSource, name_of, numbers
from gpurep.progress import log

COMPARATORS = {"DQ2.5 zygosity": "dq2.5", "HLA risk": "risk_level"}
MOST_UNTYPED = 0.1  # the share of people that a comparator may cost the comparison
Z_95 = 1.959963984540054
MOST_BOOTSTRAPS = 1_000_000


@dataclass(frozen=True)
class Evaluation:
    """A row for each of the `scores`, each pair in `comparisons`, each threshold in `curves`."""

    summary: dict[str, Any]
    scores: pd.DataFrame
    comparisons: pd.DataFrame
    curves: pd.DataFrame


def evaluate(
    scores: TableSource | Sequence[AnyPath] | Mapping[str, TableSource],
    phenotypes: TableSource,
    *,
    case: str | None = None,
    hla: TableSource | None = None,
    subgroup: str | None = None,
    output: AnyPath | None = None,
    sensitivity: float = 0.9,
    prevalence: float = 0.1,
    bootstraps: int = 10_000,
    seed: int = 0,
    draw: Callable[[Evaluation, Path], None] | None = None,
    force: bool = False,
) -> Evaluation:
    """Compare scores in the people who have all of them, and a status.

    Parameters
    ----------
    scores
        Tables with a `score` column, as `score` writes them. A mapping gives them names.
    phenotypes, case
        A fam file, its prefix or a table; and the cases' label, as for `load`.
    hla, subgroup
        What `hla` gave, which adds DQ2.5 zygosity and HLA risk as comparators; and whom to keep.
    output
        A folder for the summary and tables; `force` replaces earlier results there.
    sensitivity, prevalence
        Where specificity and the ratio of needless to justified follow-ups are taken.
    bootstraps, seed
        For that ratio's intervals.
    draw
        Adds files to the folder, as `gpurep.report.grs.evaluation_page` does.
    """
    if not (0 < sensitivity <= 1 and 0 < prevalence < 1):
        raise InputError(
            f"sensitivity is {sensitivity} and prevalence is {prevalence}; give shares between 0 "
            "and 1 (0.9 for 90%)."
        )
    if not 1 <= bootstraps <= MOST_BOOTSTRAPS or seed < 0:
        raise InputError(f"Give 1 to {MOST_BOOTSTRAPS:,} bootstraps, and a seed of 0 or more.")
    if not (named := _named(scores)):
        raise InputError("There are no scores. Give a file that `gpurep grs score` wrote.")
    table, is_case = _gather(named, phenotypes, case, hla, subgroup)
    inputs = files_among(*named.values(), phenotypes, f"{name_of(phenotypes)}.fam", hla)
    with output_folder(output, force=force, inputs=inputs) as folder:
        settings = {"sensitivity": sensitivity, "prevalence": prevalence, "bootstraps": bootstraps}
        summary: dict[str, Any] = {
            "cases": int(is_case.sum()),
            "controls": int((~is_case).sum()),
            "subgroup": subgroup,
        }
        summary |= settings | {"baseline_ratio": (1 - prevalence) / prevalence}
        values = table.to_numpy().T
        ratios = roc.bootstrap_ratios(values, is_case, sensitivity, prevalence, bootstraps, seed)
        result = _tables(list(table), values, is_case, ratios, summary)
        if folder:
            write_json(result.summary, folder / "summary.json")
            for name in ("scores", "comparisons", "curves"):
                write_table(getattr(result, name), folder / f"{name}.tsv")
            if draw:
                draw(result, folder)
            write_provenance(
                folder, "grs evaluate", settings | {"subgroup": subgroup, "seed": seed}, inputs
            )
    return result


def _named(scores: Any) -> dict[str, TableSource]:
    if isinstance(scores, Mapping):
        return dict(scores)
    if isinstance(scores, pd.DataFrame):
        return {"score": scores}
    paths = list(scores) if isinstance(scores, list | tuple) else [scores]
    names = [Path(str(path).removesuffix(".gz")).stem for path in paths]
    return dict(
        zip(names if len(set(names)) == len(names) else map(str, paths), paths, strict=True)
    )


def _gather(
    named: dict[str, TableSource],
    phenotypes: TableSource,
    case: str | None,
    hla: TableSource | None,
    subgroup: str | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """People x scores, and who is a case."""
    tables = {name: read_people(source) for name, source in named.items()}
    people, columns = next(iter(tables.values())).sort_values(["fid", "iid"]), {}
    for name, table in tables.items():
        place = name_of(named[name])
        if "score" not in table:
            raise InputError(
                f"{place} has no score column. Give the file that `gpurep grs score` wrote."
            )
        values = numbers(table["score"])
        if (wrong := table["score"][values.isna() & (table["score"] != "")]).size:
            raise InputError(
                f'{place}, row {wrong.index[0]}: the score "{wrong.iloc[0]}" is not a number.'
            )
        columns[name] = column_for(people, table, values.to_numpy(), place)
    table, status = pd.DataFrame(columns), status_of(people, phenotypes, case)
    wanted = in_subgroup(people, hla, subgroup) if subgroup else np.ones(len(people), bool)
    whole = table.notna().all(axis=1).to_numpy() & (status != UNKNOWN)
    if hla is not None:
        table = table.assign(**_comparators(people, hla, wanted & whole))
        whole &= table.notna().all(axis=1).to_numpy()
    if (wanted & ~whole).any():
        log.warning(
            "%d people lack a score, HLA type or status, and are left out.", (wanted & ~whole).sum()
        )
    is_case = status[wanted & whole] == CASE
    if min(is_case.sum(), (~is_case).sum()) < 2:
        raise InputError(
            f"There are {is_case.sum()} cases and {(~is_case).sum()} controls with every score. "
            f"At least 2 of each are needed. Check {name_of(phenotypes)}."
        )
    return table[wanted & whole], is_case


def _comparators(people: pd.DataFrame, hla: TableSource, used: np.ndarray) -> dict[str, np.ndarray]:
    """Who is of unknown type depends on the type, so leaving many out would bias every score."""
    found = {}
    for name, column in COMPARATORS.items():
        values = hla_column(people, hla, column)
        if (unknown := np.isnan(values[used]).sum()) > MOST_UNTYPED * used.sum():
            log.warning("%s is not compared: it is unknown for %d people.", name, unknown)
        else:
            found[name] = values
    return found


def _interval(name: str, value: Any, replicates: np.ndarray) -> dict[str, float]:
    low, high = np.quantile(replicates, [0.025, 0.975])
    return {name: float(value), f"{name}_low": low, f"{name}_high": high}


def _tables(
    names: list[str],
    values: np.ndarray,
    is_case: np.ndarray,
    ratios: np.ndarray,
    summary: dict[str, Any],
) -> Evaluation:
    aucs, covariance = roc.delong(values, is_case)
    rows: list[dict[str, Any]] = []
    prevalence, curves, pairs = summary["prevalence"], [], []
    for i, (name, own) in enumerate(zip(names, values, strict=True)):
        margin = Z_95 * np.sqrt(covariance[i, i])
        threshold, found, cleared = roc.operating_point(
            own[is_case], own[~is_case], summary["sensitivity"]
        )
        needless, baseline = (
            roc.needless_ratio(found, cleared, prevalence),
            summary["baseline_ratio"],
        )
        rows.append(
            {"score": name, "auc": aucs[i]}
            | {"auc_low": max(0, aucs[i] - margin), "auc_high": min(1, aucs[i] + margin)}
            | {"threshold": float(threshold), "sensitivity": found, "specificity": cleared}
            | _interval("ratio", needless, ratios[i])
            | _interval("saved", baseline - needless, baseline - ratios[i])
        )
        points = dict(
            zip(("threshold", "sensitivity", "specificity"), roc.curve(own, is_case), strict=True)
        )
        ratio = roc.needless_ratio(points["sensitivity"], points["specificity"], prevalence)
        curves.append(
            pd.DataFrame(
                {"score": name, **points, "ratio": np.where(np.isfinite(ratio), ratio, np.nan)}
            )
        )
    for i, j in combinations(range(len(names)), 2):
        difference = aucs[i] - aucs[j]
        variance = max(0, covariance[i, i] + covariance[j, j] - 2 * covariance[i, j])
        margin = Z_95 * np.sqrt(variance)
        tests = (
            roc.two_sided(difference, variance),
            roc.concordance_p(values[i], values[j], is_case),
        )
        apart = _interval("", rows[i]["ratio"] - rows[j]["ratio"], ratios[i] - ratios[j]).values()
        pairs.append(
            (
                names[i],
                names[j],
                difference,
                difference - margin,
                difference + margin,
                *tests,
                *apart,
            )
        )
    columns = [
        "first",
        "second",
        "auc_difference",
        "auc_low",
        "auc_high",
        "delong_p",
        "concordance_p",
    ]
    comparisons = pd.DataFrame(
        pairs, columns=[*columns, "ratio_difference", "ratio_low", "ratio_high"]
    )
    summary["auc"] = dict(zip(names, aucs.tolist(), strict=True))
    return Evaluation(
        summary, pd.DataFrame(rows), comparisons, pd.concat(curves, ignore_index=True)
    )
