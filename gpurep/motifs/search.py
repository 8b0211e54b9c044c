"""The `motifs` command: finds gapped motifs that one class has and the other lacks."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.cohort.contrast import Contrast, contrast
from gpurep.errors import InputError
from gpurep.io.output import (
    AnyPath,
    output_folder,
    write_json,
    write_provenance,
    write_table,
)
from gpurep.io.results import read_results
from gpurep.motifs.alphabet import residue_classes
from gpurep.motifs.baseline import residue_forest
from gpurep.motifs.description import describe
from gpurep.motifs.families import Prime, scored
from gpurep.motifs.hits import by_heuristic, exhaustively
from gpurep.motifs.indels import ALIGNMENT_COLUMNS
from gpurep.motifs.settings import SearchSettings
from gpurep.motifs.significance import Significance
from gpurep.motifs.space import SearchSpace
from gpurep.motifs.statistics import follows_batch
from gpurep.motifs.thinning import thinned
from gpurep.progress import log
from gpurep.store import Store, open_store

LEAST_DESCRIBED, MOST_DESCRIBED = 5, 20  # families; between these, the significant ones
CORE_SECONDS_A_ROW = {"haystack": 8e-6, None: 4e-5}
MOTIF_COLUMNS = [
    *("motif", "cases", "controls", "reads", "mev", "p_adjusted", "significant", "family"),
    *("overlap", "direction", "ratio_bound", "core"),
]
_TYPES = {"significant": bool} | dict.fromkeys(
    (
        "mev",
        "p_adjusted",
        "overlap",
        "ratio_bound",
        "depth_p",
        "gene_usage_p",
        "gene_usage",
        "share",
    ),
    float,
)
_TEXT_COLUMNS = (
    *("motif", "direction", "core", "follows_batch", "subject", "class", "v_gene", "indel"),
    *ALIGNMENT_COLUMNS,
)


@dataclass(frozen=True, repr=False)
class MotifSearch:
    """The result of `motifs`. Each frame is also a TSV file; docs/motifs.md has the columns.

    Attributes
    ----------
    summary
        The thresholds that were used, and the number of significant families.
    motifs
        Every family's prime motif, best first, and then the families' other members.
    families
        One row for each prime motif, with checks against batch, depth and gene usage.
    carriers, genes, indels, alignments
        The reads of the leading prime motifs, by subject, V gene, indel and read.
    """

    summary: dict[str, Any]
    motifs: pd.DataFrame
    families: pd.DataFrame
    carriers: pd.DataFrame
    genes: pd.DataFrame
    indels: pd.DataFrame
    alignments: pd.DataFrame

    def __repr__(self) -> str:
        significant = self.summary["significant_families"]
        return f"MotifSearch({significant} of {len(self.families):,} families significant)"

    @classmethod
    def read(cls, folder: AnyPath) -> "MotifSearch":
        """The result that `motifs` wrote to a folder."""
        names = [field.name for field in fields(cls)[1:]]
        summary, tables = read_results(folder, names, _TEXT_COLUMNS, "motifs")
        batches = [batch or None for batch in tables["families"]["follows_batch"]]
        tables["families"] = tables["families"].assign(
            follows_batch=pd.Series(batches, dtype=object)
        )
        for name, table in tables.items():  # a file does not show the type of 1.0, or of no rows
            tables[name] = table.astype({key: kind for key, kind in _TYPES.items() if key in table})
        return cls(summary, **tables)

    def write(self, folder: Path) -> None:
        write_json(self.summary, folder / "summary.json")
        for field in fields(self)[1:]:
            write_table(getattr(self, field.name), folder / f"{field.name}.tsv")


@with_limits
def motifs(
    store: Store | AnyPath,
    case: str,
    *,
    control: str | None = None,
    output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
    **settings: Any,
) -> MotifSearch:
    """Search for position-specific gapped motifs that cases carry and controls do not.

    Parameters
    ----------
    case, control
        The label of the cases, and that of the controls (by default, all other labels).
    output
        A folder for the summary and tables; `force` replaces earlier results there.
    backend
        Where to compute. Every choice gives the same result.
    settings
        Any of `SearchSettings`', such as ``preset="haystack"`` or ``max_controls=1``.
    """
    options = SearchSettings(**settings)
    design = contrast(open_store(store), case, control)
    store = design.store
    sides = {"case": design.case_subjects, "control": design.control_subjects}
    directions = [side for side in sides if options.direction in (side, "both")]
    if (options.min_cases or 0) > (most := max(sides[side] for side in directions)):
        raise InputError(f"min_cases is {options.min_cases}, but there are only {most} subjects.")
    with output_folder(output, force=force, inputs=[store]) as folder:
        cost = CORE_SECONDS_A_ROW[options.preset] * store.samples["rows"].sum()
        device = resolve(backend, core_seconds=cost)
        classes = residue_classes(options.alphabet)
        space = SearchSpace(design, classes, options.carrier_reads, device)
        result = _search(space, design, options, directions)
        if folder:
            result.write(folder)
            labels = {"case": design.case, "controls": design.controls}
            write_provenance(folder, "motifs", labels | asdict(options), [store])
    return result


def _search(
    space: SearchSpace, design: Contrast, options: SearchSettings, directions: list[str]
) -> MotifSearch:
    weights, tables, records = thinned(space, options.seed), [], {}
    primes: list[Prime] = []
    for direction in directions:
        is_case = space.units.is_case == (direction == "case")
        significance = Significance(space, is_case, weights, most_parts=max(3, options.gc + 1))
        if options.preset:
            hits = by_heuristic(space, is_case, options)
        else:
            hits = exhaustively(space, is_case, options, significance)
        extend = not options.preset
        table, found = scored(space, hits, significance, extend=extend, directions=len(directions))
        names = ("cases", "controls") if direction == "case" else ("controls", "cases")
        table = table.rename(columns=dict(zip(("carriers", "others"), names, strict=True)))
        tables.append(table.assign(direction=direction, family=table["family"] + len(primes)))
        primes += found
        records[direction] = hits.record

    table, order = _primes_first(pd.concat(tables, ignore_index=True))
    primes = [primes[family] for family in order]
    families = table[: len(primes)].drop(columns="overlap")
    families["motifs"] = table["family"].value_counts().sort_index().to_numpy()
    in_cases = families["direction"].eq("case").tolist()
    leading = np.clip(families["significant"].sum(), LEAST_DESCRIBED, MOST_DESCRIBED)
    described, tests = describe(space, primes[:leading], in_cases[:leading])
    batches = [_batch_followed(space, design, *each) for each in zip(primes, in_cases, strict=True)]
    families = families.join(tests).assign(follows_batch=pd.Series(batches, dtype=object))
    for row in families[families["significant"] & families["follows_batch"].notna()].itertuples():
        log.warning('The carriers of %s follow batch "%s".', row.motif, row.follows_batch)
    summary = {
        "case": design.case,
        "controls": list(design.controls),
        "case_subjects": design.case_subjects,
        "control_subjects": design.control_subjects,
        "preset": options.preset,
        "searches": records,
        "motifs": len(table),
        "families": len(families),
        "significant_families": int(families["significant"].sum()),
        "rows_tested": int(np.count_nonzero(weights)) / len(weights),
        "residue_forest": residue_forest(space, options.seed) if options.preset else None,
    }
    return MotifSearch(summary, table, families, **described)


def _primes_first(table: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """Number the families from 1, best first; also return their old numbers in that order."""
    table = table.sort_values(["significant", "fisher"], ascending=[False, True], kind="stable")
    numbers, order = pd.factorize(table["family"])
    table = table.assign(family=numbers + 1, member=table["family"].duplicated())
    table = table.sort_values(["member", "family"], kind="stable", ignore_index=True)
    return table[MOTIF_COLUMNS], order.tolist()


def _batch_followed(
    space: SearchSpace, design: Contrast, prime: Prime, in_cases: bool
) -> str | None:
    units = space.units
    if not units.batches.any():
        return None
    carries = np.isin(np.arange(len(units.is_case)), space.carriers(prime(), space.counts))
    batch = follows_batch(carries, units.is_case == in_cases, units.batches)
    if batch is None:
        return None
    names = design.store.samples["batch"][units.batches[space.unit_of_sample] == batch]
    return "+".join(sorted(set(names.fillna(""))))
