"""Which samples and reads an analysis uses."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from gpurep.errors import InputError
from gpurep.io.names import folded, listed, wording
from gpurep.io.repertoires.genes import LOCI, isotype_name, locus_name

Values = str | Collection[str]


@dataclass(frozen=True)
class Filters:
    """Conditions that must all hold. Each takes one value, or several of which any will do.

    Parameters
    ----------
    locus
        Keep reads of these loci, such as "IGH".
    isotype
        Keep reads of these isotypes. A class ("IgG", "IGHG") includes its subclasses.
    min_reads
        Keep samples that have at least this many reads left.
    where
        Keep samples with these values in the sheet's columns, as in ``{"batch": ["1", "2"]}``
        or ``{"sample": "P7"}``. Letter case and spaces do not matter.
    """

    locus: Values = ()
    isotype: Values = ()
    min_reads: int = 0
    where: Mapping[str, Values] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.min_reads < 0:
            raise InputError(f"min_reads is {self.min_reads}; give 0 or more.")
        where = {wording(column): _several(values) for column, values in self.where.items()}
        normal = {
            "locus": _standard(self.locus, locus_name, f"a locus. Give one of {listed(LOCI)}"),
            "isotype": _standard(self.isotype, isotype_name, "an isotype. Write IgG or IGHG1"),
            "where": where,
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)

    def __and__(self, other: "Filters") -> "Filters":
        where = dict(self.where)
        for column, values in other.where.items():
            where[column] = _both(where.get(column, ()), values, _one_of) if values else ()
        return Filters(
            _both(self.locus, other.locus, _one_of),
            _both(self.isotype, other.isotype, lambda names: Filters(isotype=names).keeps_isotype),
            max(self.min_reads, other.min_reads),
            where,
        )

    def keeps_locus(self, locus: str) -> bool:
        return not self.locus or locus in self.locus

    def keeps_isotype(self, isotype: str) -> bool:
        return not self.isotype or isotype.startswith(tuple(self.isotype))

    def keeps_samples(self, samples: list[dict[str, str]]) -> list[bool]:
        """Say which samples meet `where`; a column or value that none has is an error."""
        kept = [True] * len(samples)
        columns = {wording(column): column for column in sorted(set().union(*samples))}
        for asked, values in self.where.items():
            if (column := columns.get(asked)) is None:
                raise InputError(
                    f'The samples have no column "{asked}". Use one of {listed(columns.values())}.'
                )
            cells = [folded(sample.get(column, "")) for sample in samples]
            present, wanted = set(cells), set(map(folded, values))
            if unknown := [value for value in values if folded(value) not in present]:
                choices = sorted({sample[column] for sample in samples if column in sample})
                raise InputError(
                    f'No sample has {column} "{unknown[0]}". Use one of {listed(choices)}.'
                )
            kept = [before and cell in wanted for before, cell in zip(kept, cells, strict=True)]
        return kept


def _several(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return (str(values),)


def _standard(values: Values, name_of: Callable[[str], str], expected: str) -> tuple[str, ...]:
    texts = [text for value in _several(values) for text in re.split(r"[\s,;/+|]+", value.strip())]
    for text in texts:
        if not name_of(text):
            raise InputError(f'"{text}" is not {expected}.')
    return tuple(sorted(set(map(name_of, texts))))


def _both(
    first: Values, second: Values, passes: Callable[[Values], Callable[[str], bool]]
) -> Values:
    """Return the values of each side that pass the other side."""
    if not first or not second:
        return first or second
    common = {*filter(passes(second), first), *filter(passes(first), second)}
    if not common:
        raise InputError(f"Nothing is both {listed(first)} and {listed(second)}. Drop one filter.")
    return sorted(common)


def _one_of(values: Values) -> Callable[[str], bool]:
    allowed = set(map(folded, values))
    return lambda value: folded(value) in allowed
