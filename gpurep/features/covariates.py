"""What is known of a sample beside its repertoire: a risk score, an HLA type, an IG genotype."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.io.names import column_key, folded, listed
from gpurep.io.tables import TableSource, name_of, numbers, read_table, refuse_repeats
from gpurep.progress import log

# A table's column of names, and the store's column that it may match; the first to match wins.
KEYS = (
    ("sample", "sample"),
    ("sampleid", "sample"),
    *((key, "subject") for key in ("subject", "subjectid", "sample", "sampleid", "iid", "fid")),
    ("iid", "sample"),
)
NOT_COVARIATES = {key for key, _ in KEYS} | {"label", "file"}
MOST_COLUMNS = 200  # once categories are spread out


@dataclass(frozen=True)
class Covariate:
    """A standardised column: of numbers, or of whether a category is at `level`."""

    column: str
    level: str | None
    mean: float
    deviation: float

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column} = {self.level}"


def read_covariates(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """The table's row for each sample, indexed by row number."""
    name, keys = name_of(source), {key for key, _ in KEYS}
    table = read_table(source, lambda found: bool(keys & found), "a subject or sample column")
    headings = {column_key(heading): heading for heading in table}
    ways = [(table[headings[key]], samples[own]) for key, own in KEYS if key in headings]
    theirs, ours = max(ways, key=lambda way: way[1].map(folded).isin(way[0].map(folded)).sum())
    theirs = theirs.map(folded)[lambda names: names.isin(ours.map(folded))]
    refuse_repeats(theirs, name)
    places = pd.Index(theirs).get_indexer(ours.map(folded))
    if (places < 0).any():
        raise InputError(
            f"{name} has no row for {listed(ours[places < 0].unique())}. Add a row for each, "
            "with blanks for what is unknown, or leave those samples out."
        )
    kept = [heading for key, heading in headings.items() if key not in NOT_COVARIATES]
    return table.loc[theirs.index[places], kept]


def find_covariates(table: pd.DataFrame, name: str) -> list[Covariate]:
    """The columns that vary, found without labels. A level needs two rows."""
    found = []
    for column, cells in table.items():
        filled = cells[(cells != "") & ~cells.index.duplicated()]
        counts = filled.map(folded).value_counts().sort_index()
        is_numeric = numbers(filled).notna().mean() > 0.5
        levels = [None] if is_numeric else list(counts.index[counts > 1])
        values = {level: _values(cells, level, name) for level in levels}
        varied = [
            Covariate(column, level, float(each.mean()), float(each.std(ddof=0)))
            for level, each in values.items()
            if each.nunique() > 1
        ]
        if not varied:
            log.warning("Covariate left out (constant, or different in every row): %s", column)
        found += varied
    if not 0 < len(found) <= MOST_COLUMNS:
        raise InputError(
            f"{name} gives {len(found):,} covariates, counting each level of a category. "
            f"Give 1 to {MOST_COLUMNS} that vary between samples."
        )
    return found


def covariate_values(table: pd.DataFrame, covariates: list[Covariate], name: str) -> np.ndarray:
    """Samples x covariates, in standard deviations. A blank is the training mean."""
    headings = {column_key(heading): heading for heading in table}
    if lacking := sorted({c.column for c in covariates if column_key(c.column) not in headings}):
        raise InputError(f"{name} lacks the model's covariates {listed(lacking)}. Add them.")
    columns = [
        (_values(table[headings[column_key(c.column)]], c.level, name) - c.mean) / c.deviation
        for c in covariates
    ]
    return np.nan_to_num(np.column_stack(columns))


def warn_of_new_levels(table: pd.DataFrame, covariates: list[Covariate]) -> None:
    """Such a level may be a rare one, or a known one in another spelling."""
    for heading, cells in table.items():
        own = (c for c in covariates if column_key(c.column) == column_key(heading))
        levels = [c.level for c in own if c.level is not None]
        if levels and (new := cells[~cells.map(folded).isin(["", *levels])]).size:
            log.warning(
                "The model knows %s only as %s, so it has no weight for %s.",
                heading,
                listed(levels),
                listed(new.unique()),
            )


def _values(cells: pd.Series, level: str | None, name: str) -> pd.Series:
    if level is not None:
        return (cells.map(folded) == level).astype(float).where(cells != "")
    values = numbers(cells)
    if (wrong := cells[values.isna() & (cells != "")]).size:
        raise InputError(
            f'{name}, row {wrong.index[0]}: {cells.name} is "{wrong.iloc[0]}" among numbers. '
            "Give a number, or leave it blank."
        )
    return values
