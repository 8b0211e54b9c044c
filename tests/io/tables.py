"""Tiny tables and sheets, and a way to look at what was imported."""

import itertools

import pytest

from gpurep import InputError
from gpurep.store import READ_COLUMNS, import_

ROW = {"v_call": "IGHV1-2*02", "j_call": "IGHJ4*02", "junction_aa": "CARDYW"}
CODONS = dict(
    zip(
        "ACDEFGHIKLMNPQRSTVWY*",
        "GCT TGT GAT GAA TTT GGT CAT ATT AAA CTT ATG AAT CCT CAA CGT TCT ACT GTT TGG TAT TAA".split(),  # noqa: E501, SIM905
        strict=True,
    )
)
_numbers = itertools.count()


def dna(residues):
    return "".join(CODONS[residue] for residue in residues)


def as_text(rows, separator="\t"):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, *([str(row.get(column, "")) for column in columns] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines)


def airr(*changes):
    return as_text([ROW | change for change in changes])


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def new_store(folder):
    return folder / f"store{next(_numbers)}.h5"


def import_table(folder, content, **options):
    write(folder / "table.txt", content)
    sheet = write(folder / "sheet.tsv", "subject\tfile\nS1\ttable.txt\n")
    return import_(sheet, new_store(folder), **options)


def write_tables(folder, *names):
    """Write NAME.tsv for each name, with reads that no other name has."""
    for name in names:
        count = int.from_bytes(name.encode()) % 10**9
        write(folder / f"{name}.tsv", airr({"duplicate_count": count}))


def import_sheet(folder, text, output=None, **options):
    return import_(write(folder / "sheet.csv", text), output or new_store(folder), **options)


def column(store, name):
    return store.read([name])[name].to_pylist()


def rows(store):
    return store.read(READ_COLUMNS).drop_columns("v_identity").to_pylist()


def refused(*mentions):
    """Expect an InputError whose message holds each of these patterns."""
    return pytest.raises(InputError, match="(?s)" + "".join(f"(?=.*{text})" for text in mentions))
