"""Turn the rows that describe samples, from a sheet or a table, into one record a sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpurep.errors import InputError
from gpurep.io.names import folded, listed, wording
from gpurep.io.schema import DROP_REASONS, MAX_SAMPLES
from gpurep.progress import log

Sample = dict[str, str]  # the sheet's columns; blank ones are absent

# Not "None", which is a common name for a treatment.
_NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "<na>", "?", ""}
# Store.samples and `info` add columns of these names.
_RESERVED = {"rows", "reads", "loci", "format", "left_out", "rows_read", "rows_kept", "dropped"}
_RESERVED |= {f"dropped_{reason}" for reason in DROP_REASONS}


@dataclass
class Entry:
    """One row's account of a sample."""

    values: Sample
    file: str
    row: int

    @classmethod
    def from_cells(cls, cells: dict[str, str], file: str, row: int) -> "Entry":
        values = {
            f"{column}_in_sheet" if column in _RESERVED else column: cell
            for column, cell in cells.items()
            if cell and not (column == "label" and folded(cell) in _NO_LABEL)
        }
        entry = cls(values, file, row)
        if "subject" not in values:
            raise entry.error("the subject is blank. Fill it in, or delete the row.")
        values.setdefault("sample", values["subject"])
        return entry

    @property
    def sample(self) -> str:
        return self.values["sample"]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.file}, row {self.row}: {problem}")


def refuse_too_many(count: int, name: str) -> None:
    """Raise if there are more samples or files than the limit."""
    if count > MAX_SAMPLES:
        raise InputError(
            f"{name} has more than {MAX_SAMPLES:,} samples or files, which is the limit. "
            "Check which column names the samples, or split the cohort."
        )


def collect_samples(entries: list[Entry], stored: list[Sample]) -> list[Sample]:
    """Return the `stored` samples and those of `entries`, sorted by name."""
    _unify_columns(entries, stored)
    _blank_lone_dashes(entries, stored)
    _unify_labels(entries, stored)
    for column in ("subject", "sample"):
        _refuse_near_twins(entries, stored, column)
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_name[entry.sample].append(entry)
    for sample in stored:
        if clash := by_name.get(sample["sample"]):
            raise clash[0].error(
                f'the store already has a sample "{sample["sample"]}". Remove it from here, or '
                "give it another name in a `sample` column."
            )
    refuse_too_many(len(stored) + len(by_name), "The store")
    return sorted([*stored, *map(_pooled, by_name.values())], key=lambda sample: sample["sample"])


def _column(samples: Iterable[Sample], column: str) -> list[str]:
    return [sample[column] for sample in samples if column in sample]


def _unify_columns(entries: list[Entry], stored: list[Sample]) -> None:
    """Spell the columns of appended samples as the store does."""
    spelling = {wording(column): column for column in set().union(*stored)}
    for entry in entries if stored else ():
        entry.values = {spelling.get(wording(name), name): v for name, v in entry.values.items()}


def _blank_lone_dashes(entries: list[Entry], stored: list[Sample]) -> None:
    """Beside the label "+", as for serostatus, "-" is a class; otherwise it means no label."""
    if "+" not in _column([*stored, *(entry.values for entry in entries)], "label"):
        for entry in entries:
            if entry.values.get("label") == "-":
                del entry.values["label"]


def _label_key(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", wording(label))


def _unify_labels(entries: list[Entry], stored: list[Sample]) -> None:
    """Give each label one spelling: the store's, else the most frequent, else the plainest."""
    uses = Counter(_column((entry.values for entry in entries), "label"))
    spelling: dict[str, str] = {}
    for label in [
        *_column(stored, "label"),
        *sorted(uses, key=lambda text: (-uses[text], len(text), text.swapcase())),
    ]:
        spelling.setdefault(_label_key(label), label)
    changed = {label: new for label in uses if (new := spelling[_label_key(label)]) != label}
    if changed:
        pairs = (f'"{old}" as "{new}"' for old, new in changed.items())
        log.warning("Labels that differ only in spelling are one class: %s", listed(pairs))
    for entry in entries:
        if entry.values.get("label") in changed:
            entry.values["label"] = changed[entry.values["label"]]


def _refuse_near_twins(entries: list[Entry], stored: list[Sample], column: str) -> None:
    """One person under two spellings would leak between training and test."""
    first = {folded(name): (name, "the store") for name in _column(stored, column)}
    for entry in entries:
        name = entry.values[column]
        other, place = first.setdefault(folded(name), (name, f"row {entry.row}"))
        if other != name:
            raise entry.error(
                f'{column} "{name}" differs only in case or spaces from "{other}" in {place}. '
                "Spell them alike if they are the same, or rename one."
            )


def _pooled(entries: list[Entry]) -> Sample:
    for column, verb in (("subject", "belongs to"), ("label", "is labelled")):
        stating = [entry for entry in entries if column in entry.values]
        for entry in stating:
            here, there = entry.values[column], stating[0].values[column]
            if here != there:
                raise entry.error(
                    f'sample "{entry.sample}" {verb} "{here}" here but "{there}" in row '
                    f"{stating[0].row}. Correct the {column} in one of the two rows, or tell the "
                    "samples apart in a `sample` column."
                )
    rows = [entry.values for entry in entries]
    columns = sorted(set().union(*rows))
    return {column: ",".join(sorted(set(_column(rows, column)))) for column in columns}
