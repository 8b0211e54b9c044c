"""Match a table's header to a format."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

from gpurep.errors import InputError
from gpurep.io.names import column_key, listed, tidy, wording
from gpurep.io.repertoires.formats import FORMATS, IN_ANY_FORMAT, Format
from gpurep.io.schema import SHEET_PREFIX

# The columns that are read are numbered from 0: their slots. -1 is a column that is absent.
Slots = tuple[int, ...]
_FIELDS = [field.name for field in fields(Format) if field.name not in ("name", "marks")]


@dataclass(frozen=True)
class SampleColumns:
    """The columns that tell a table's samples apart, where the user names them."""

    sample: str | None = None
    subject: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Layout:
    """Where a table keeps each field."""

    format: str
    headings: tuple[str, ...]
    positions: tuple[int, ...]  # of each slot, in `headings`
    candidates: dict[str, list[Slots]]
    sheet_slots: dict[str, int]  # these come after all others

    def heading(self, slot: int) -> str:
        return self.headings[self.positions[slot]]


@lru_cache(maxsize=256)
def find_layout(
    headings: tuple[str, ...], sample_columns: SampleColumns | None = None
) -> Layout | None:
    """Return the layout of a header, or None if it is of no known format.

    Raises
    ------
    InputError
        Without the file's name, which the caller adds.
    """
    keys = [column_key(heading) for heading in headings]
    found = next((each for each in FORMATS if _fits(each, keys)), None)
    if found is None:
        return None
    positions: list[int] = []

    def position(name: str) -> int:
        return _only_place(column_key(name), keys, name)

    def slot(name: str) -> int:
        if column_key(name) not in keys:
            return -1
        if position(name) not in positions:
            positions.append(position(name))
        return positions.index(position(name))

    candidates = {}
    for field in _FIELDS:
        names = IN_ANY_FORMAT.get(field, ()) + getattr(found, field)
        slots = [tuple(map(slot, name.split("+"))) for name in names]
        candidates[field] = [parts for parts in slots if max(parts) >= 0]
    sheet_slots = {}
    if sample_columns is not None:
        named = _sample_headings(headings, sample_columns)
        chosen = {column: position(name) for column, name in named.items()}
        wordings = list(map(wording, headings))
        for heading in (tidy(heading).lower() for heading in headings):
            if heading.replace(" ", "_").startswith(SHEET_PREFIX):
                at = _only_place(wording(heading), wordings, heading)
                chosen.setdefault(heading[len(SHEET_PREFIX) :], at)
        sheet_slots = {column: len(positions) + n for n, column in enumerate(chosen)}
        positions += chosen.values()
    return Layout(found.name, headings, tuple(positions), candidates, sheet_slots)


def is_repertoire_header(headings: Sequence[str]) -> bool:
    """Say whether a header is of a known format."""
    keys = [column_key(heading) for heading in headings]
    return any(_fits(each, keys) for each in FORMATS)


def nearly_a_table(name: str, headers: Sequence[Sequence[str]]) -> InputError | None:
    """Name the columns that are missing, if any row has some of a format's required ones."""
    for headings in headers:
        keys = [column_key(heading) for heading in headings]
        nearest = min(FORMATS[2:], key=lambda each: len(_missing(each, keys)))
        if 0 < len(missing := _missing(nearest, keys)) < 3:
            advice = "Give a table with a V gene, a J gene and a junction (anchors included)."
            if "clonotypeid" in keys:
                advice = "From Cell Ranger, give filtered_contig_annotations.csv."
            return InputError(
                f"{name} is not a repertoire table: as {nearest.name} it lacks the "
                f"column{'s' * (len(missing) > 1)} {listed(missing)}. {advice}"
            )
    return None


def not_a_table(name: str, headers: Sequence[Sequence[str]]) -> InputError:
    """Explain what is missing, given the rows that might have been the header."""
    if error := nearly_a_table(name, headers):
        return error
    start = listed(heading[:30] for heading in max(headers[:3], key=len, default=["nothing"]))
    return InputError(
        f"{name} is not a repertoire table: its first row holds {start!r}. Give a table in one of "
        f"these formats, with its header: {listed(each.name for each in FORMATS)}."
    )


def _only_place(key: str, keys: list[str], name: str) -> int:
    if keys.count(key) > 1:
        raise InputError(f'two columns are named "{name}". Delete or rename one.')
    return keys.index(key)


def _missing(candidate: Format, keys: list[str]) -> list[str]:
    required = (candidate.v_call, candidate.j_call, candidate.junction_aa + candidate.junction)
    return [names[0].partition("+")[0] for names in required if not _has_any(names, keys)]


def _fits(candidate: Format, keys: list[str]) -> bool:
    marked = not candidate.marks or _has_any(candidate.marks, keys)
    return marked and not _missing(candidate, keys)


def _has_any(names: Sequence[str], keys: list[str]) -> bool:
    return any(column_key(name.partition("+")[0]) in keys for name in names)


def _sample_headings(headings: Sequence[str], named: SampleColumns) -> dict[str, str]:
    keys = set(map(column_key, headings))
    chosen = {}
    usual = {
        "sample": ("sample_id", "sample", "sample_name", "repertoire_id"),
        "subject": ("subject_id", "subject"),
        "label": ("label",),
        "species": ("species",),
    }
    for column, names in usual.items():
        if (asked := getattr(named, column, None)) and column_key(asked) not in keys:
            raise InputError(
                f'there is no column "{asked}". For --{column}-column, give one of '
                f"{listed(headings, 200)}."
            )
        if name := asked or next((name for name in names if column_key(name) in keys), None):
            chosen[column] = name
    if not chosen.keys() & {"sample", "subject"}:
        raise InputError(
            "this is a repertoire table, with no sample_id or subject_id. Give a sample sheet that "
            "lists it (columns subject, label and file), or name a column with --sample-column."
        )
    return chosen
