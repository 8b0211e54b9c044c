"""Finds a cohort's people in users' lists and tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs.bed import read_fam
from gpurep.grs.genotypes import CASE, CONTROL, UNKNOWN
from gpurep.io.names import column_key, folded, listed
from gpurep.io.rows import is_workbook
from gpurep.io.tables import TableSource, name_of, read_table, refuse_repeats
from gpurep.io.text import read_whole
from gpurep.progress import log

ID_KEYS = ("iid", "subject", "subjectid", "sample", "sampleid", "id")
STATUS_KEYS = ("status", "label", "phenotype", "pheno", "pheno1")
CASE_WORDS, CONTROL_WORDS = (
    {"case", "affected", "yes", "true"},
    {"control", "unaffected", "no", "false"},
)


def read_people(source: TableSource) -> pd.DataFrame:
    """A table with `iid` and `fid` ("" if it has none); other columns go by their `column_key`."""
    table = read_table(
        source, lambda keys: bool(keys & {*ID_KEYS}), "an iid, subject or sample column"
    )
    table = table.rename(columns=column_key)
    table["iid"] = table.pop(next(key for key in ID_KEYS if key in table))
    table["fid"] = table.get("fid", "")
    if (table["iid"] == "").any():
        row = table.index[table["iid"] == ""][0]
        raise InputError(
            f"{name_of(source)}, row {row}: the ID is blank. Fill it in, or delete the row."
        )
    refuse_repeats((table["fid"] + " " + table["iid"]).str.strip(), name_of(source))
    return table


def rows_of(people: pd.DataFrame, table: pd.DataFrame, name: str) -> np.ndarray:
    """Each person's place in the table, or -1. Both IDs count where both sides have them."""
    has_families = all((~each["fid"].isin(["", "0"])).any() for each in (people, table))
    if has_families:
        ways = [(_spelled(people, "fid", "iid"), _spelled(table, "fid", "iid"))]
    else:  # a lone name may be either ID, or the two joined as PLINK joins them
        forms = ("iid",), ("fid",), ("fid", "iid")
        ways = [(_spelled(people, *a), _spelled(table, *b)) for a in forms for b in forms]
    found = [
        theirs.get_indexer(ours) for ours, theirs in ways if ours.is_unique and theirs.is_unique
    ]
    # The first way that fits anybody, since numbered families fit numbered people by chance.
    places = next((each for each in found if (each >= 0).any()), None)
    if places is None:
        raise InputError(
            f"{name} names none of these people, or not uniquely: it has "
            f"{listed(table['iid'], 3)}, and they are "
            f"{listed(people['fid'] + ' ' + people['iid'], 3)}. Give their fid and iid."
        )
    return places


def _spelled(table: pd.DataFrame, *columns: str) -> pd.Index:
    # `write_table` guards a name such as -1 with a quote.
    rows = zip(*(table[column] for column in columns), strict=True)
    return pd.Index(["_".join(cell.lstrip("'") for cell in row) for row in rows], dtype=object)


def column_for(
    people: pd.DataFrame, table: pd.DataFrame, values: np.ndarray, name: str
) -> np.ndarray:
    """The table's `values` for each person; NaN for those that it lacks."""
    return np.append(np.asarray(values, float), np.nan)[rows_of(people, table, name)]


def is_listed(people: pd.DataFrame, source: TableSource) -> np.ndarray:
    """Who is in a list: a table with a header, or PLINK's lines of FID and IID, or of one ID."""
    if not isinstance(source, pd.DataFrame) and not is_workbook(Path(source)):
        content = read_whole(Path(source), "a list of people").decode("utf-8-sig", "replace")
        rows = [row for line in content.splitlines() if (row := re.findall(r'[^\s,;"]+', line))]
        if not rows:
            return np.zeros(len(people), bool)
        if not {column_key(cell) for row in rows[:5] for cell in row} & {*ID_KEYS}:
            pairs = [row[:2] if len(row) > 1 else ["", row[0]] for row in rows]
            table = pd.DataFrame(pairs, columns=["fid", "iid"]).drop_duplicates()
            return _found(people, table, name_of(source))
    return _found(people, read_people(source), name_of(source))


def _found(people: pd.DataFrame, table: pd.DataFrame, name: str) -> np.ndarray:
    found = rows_of(people, table, name) >= 0
    if found.sum() < len(table):
        log.warning(
            "%s: %d of its %d people are not in this cohort.",
            name,
            len(table) - found.sum(),
            len(table),
        )
    return found


def status_of(people: pd.DataFrame, source: TableSource, case: str | None) -> np.ndarray:
    """Each person's status, from a fam file, its prefix, or a table."""
    name = name_of(source)
    fam = Path(name.removesuffix(".fam").removesuffix(".bed") + ".fam")
    if (
        not isinstance(source, pd.DataFrame)
        and fam.is_file()
        and (name.endswith((".fam", ".bed")) or not Path(name).is_file())
    ):
        if case not in (None, "2"):
            raise InputError(
                f"{fam}: in a fam file, 2 is a case and 1 a control. Leave out --case."
            )
        table = read_fam(fam)
        status = table["status"].to_numpy()
    else:
        table = read_people(source)
        others = [key for key in table if key not in ("fid", "iid")]
        column = next(
            (key for key in STATUS_KEYS if key in table), others[0] if len(others) == 1 else ""
        )
        if not column:
            raise InputError(f"{name} has no status column. Name one status or label.")
        status = _status(table[column].map(folded), case, name)
    return np.nan_to_num(column_for(people, table, status, name)).astype(int)


def _status(cells: pd.Series, case: str | None, name: str) -> np.ndarray:
    cells = cells.str.replace(r"^(-?\d)[.,]0+$", r"\1", regex=True).replace("-9", "")
    if set(cells) - {""} == {"0", "1", "2"} and case != "0":
        cells = cells.replace("0", "")  # PLINK's 0 is unknown
    values = set(cells) - {""}
    if case is not None and folded(case) in values:
        cases = {folded(case)}
        if len(values) > 2:
            raise InputError(
                f"{name} has the labels {listed(sorted(values))}. Give all controls one label, "
                "and blank the status of people who are neither cases nor controls."
            )
    elif case is None and values in ({"1", "2"}, {"0", "1"}):
        cases = {max(values)}
    elif case is None and values <= CASE_WORDS | CONTROL_WORDS:
        cases = CASE_WORDS
    else:
        raise InputError(
            f"{name} has the labels {listed(sorted(values))}. Say which is the cases' with --case."
        )
    return np.select([cells == "", cells.isin(cases)], [UNKNOWN, CASE], CONTROL)
