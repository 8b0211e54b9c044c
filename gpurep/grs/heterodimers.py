"""The `hla` command: DQ2.5, DQ2.2, DQ8 and the three levels of risk (Abraham 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs import hla_sources
from gpurep.grs.genotypes import Genotypes
from gpurep.grs.loading import Source, files_among, is_genotypes, load
from gpurep.grs.people import column_for, read_people
from gpurep.io.names import column_key
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.io.tables import TableSource, name_of, numbers
from gpurep.progress import log

LEVELS = ("low", "medium", "high")
# A subgroup's column, and the values that belong to it.
SUBGROUPS = {
    "DQ2.5": ("dq2.5", (1, 2)),
    "DQ2.5-heterozygous": ("dq2.5", (1,)),
    "DQ2.5-homozygous": ("dq2.5", (2,)),
    "DQ2.2": ("dq2.2", (1, 2)),
    "DQ8": ("dq8", (1, 2)),
    "at-risk": ("risk_level", (1, 2)),
    **{name: ("risk_level", (level,)) for level, name in enumerate(LEVELS)},
}
Bounds = np.ndarray  # the least and the most that each person may have, as 2 x people


def hla(
    sources: Source | TableSource | Sequence[TableSource],
    *,
    output: AnyPath | None = None,
    min_probability: float = 0.5,
    force: bool = False,
) -> pd.DataFrame:
    """Find each person's DQ heterodimers. Whatever the types leave open is unknown.

    Parameters
    ----------
    sources
        A laboratory's table of DQA1 and DQB1; HIBAG's two tables; or genotypes that hold
        SNP2HLA's markers, or else the tag SNPs of Monsuur 2008.
    output
        A TSV file to write; `force` replaces an existing one.
    min_probability
        HIBAG's calls below this are unknown.

    Returns
    -------
    `fid`, `iid`, the copies of `dq2.5`, `dq2.2` and `dq8`, DQ2.5's `phase` (cis or trans), the
    `risk` (low, medium, high or unknown) and its `risk_level` (0 to 2).
    """
    given: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InputError("There is no source of types. Give a table, or genotypes.")
    first = given[0]
    if (
        len(given) == 1
        and not isinstance(first, pd.DataFrame)
        and (isinstance(first, Genotypes) or is_genotypes(str(first)))
    ):
        cohort = load(first)
        counts, inputs = hla_sources.from_markers(cohort), list(cohort.inputs)
        people = cohort.people
        copies = _of_tags(hla_sources.tag_copies(cohort)) if counts is None else _of_alleles(counts)
    else:
        people, inputs = hla_sources.from_tables(given, min_probability), files_among(*given)
        copies = _of_alleles(people)
    with output_file(output, force=force, inputs=inputs) as path:
        result = _table(people, *copies)
        if path:
            write_table(result, path)
    return result


def _bounds(copies: np.ndarray | pd.Series) -> Bounds:
    return np.stack([np.nan_to_num(np.asarray(copies, float), nan=blank) for blank in (0, 2)])


def _of_alleles(counts: pd.DataFrame) -> tuple[Bounds, ...]:
    """Copies of DQ2.5, of it in trans, of DQ2.2 and of DQ8."""
    a02, a03, a05, b02, b0301, b0302 = (_bounds(counts[name]) for name in hla_sources.COUNTS)
    # Types have no phase. These four alleles are nearly always DQ2.2 with DQ7.5.
    trans = np.minimum.reduce([a05, b02, a02, b0301]).clip(max=1)
    dq25 = np.minimum(a05, b02)
    spare = (b02 - dq25[::-1] + trans).clip(0)  # DQB1*02 that is not on a DQ2.5 haplotype
    return dq25, trans, np.minimum(a02, spare), np.minimum(a03, b0302)


def _of_tags(copies: dict[str, np.ndarray]) -> tuple[Bounds, ...]:
    cis, dq8, dq7, either, common, dq4 = (_bounds(copies[name]) for name in hla_sources.TAGS)
    dq22 = np.minimum((either - dq4[::-1]).clip(0), common)
    known = cis[0] + dq22[0] + dq8[0] + dq7[0]
    for each in (cis, dq22, dq8, dq7):  # a person has only two haplotypes
        each[1] = np.minimum(each[1], each[0] + (2 - known).clip(0))
    trans = np.minimum(dq22, dq7).clip(max=1) * (cis[0] == 0)
    return np.maximum(cis, trans), trans, dq22, dq8


def _table(
    people: pd.DataFrame, dq25: Bounds, trans: Bounds, dq22: Bounds, dq8: Bounds
) -> pd.DataFrame:
    def sure(bounds: Bounds) -> pd.arrays.IntegerArray:
        return pd.array(np.where(bounds[0] == bounds[1], bounds[0], np.nan), "Int64")

    # In trans, DQ2.5 and DQ2.2 share one DQB1*02, which is the risk of a single copy.
    is_high = (dq25 == 2) | (dq25 > 0) & (dq22 > 0) & (trans[::-1] == 0)
    level = sure(np.where(is_high, 2, dq25 + dq22 + dq8 > 0))
    phase = np.select([trans[0] > 0, (dq25[0] > 0) & (trans[1] == 0)], ["trans", "cis"], "")
    copies = {"dq2.5": sure(dq25), "phase": phase, "dq2.2": sure(dq22), "dq8": sure(dq8)}
    risk = np.array([*LEVELS, "unknown"])[level.fillna(len(LEVELS)).to_numpy(int)]
    names = people[["fid", "iid"]].assign(fid=people["fid"].replace("", "0"))
    return names.assign(**copies, risk=risk, risk_level=level).reset_index(drop=True)


def hla_column(people: pd.DataFrame, types: TableSource, column: str) -> np.ndarray:
    """A column of what `hla` gave, for each of these people; NaN where it is unknown."""
    table, name = read_people(types), name_of(types)
    if column_key(column) not in table:
        raise InputError(
            f"{name} has no column {column}. Give the file that `gpurep grs hla` wrote."
        )
    return column_for(people, table, numbers(table[column_key(column)]).to_numpy(), name)


def in_subgroup(people: pd.DataFrame, types: TableSource | None, subgroup: str) -> np.ndarray:
    """Who is known to belong to one of `SUBGROUPS`."""
    rule = {column_key(name): rule for name, rule in SUBGROUPS.items()}.get(column_key(subgroup))
    if rule is None or subgroup.strip().endswith("-"):
        raise InputError(f'subgroup is "{subgroup}"; give {", ".join(SUBGROUPS)}.')
    if types is None:
        raise InputError(
            "--subgroup needs HLA types. Add --hla with the file from `gpurep grs hla`."
        )
    values = hla_column(people, types, rule[0])
    if unknown := np.isnan(values).sum():
        log.warning("%d people of unknown %s are left out.", unknown, rule[0])
    return np.isin(values, rule[1])
