"""Tables as people save them, broken tables, and the limits."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurep.io.repertoires import cells, delimited
from gpurep.io.schema import MAX_LINE_BYTES
from tests.io.tables import ROW, airr, as_text, column, import_table, refused, rows, write

CLEAN = airr(
    {"duplicate_count": 6, "sequence_id": "é1"},
    {"junction_aa": "CASSF", "duplicate_count": 2, "sequence_id": "r2"},
)
HEADER, BODY = CLEAN.split("\n", 1)


def each_cell(template, separator="\t"):
    lines = (separator.join(map(template.format, line.split("\t"))) for line in CLEAN.splitlines())
    return "\n".join(lines)


SAVED = {
    "commas": CLEAN.replace("\t", ","),
    "semicolons and a decimal comma": CLEAN.replace("\t", ";").replace(";6;", ";6,0;"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Run 7, "final\n\n' + CLEAN,
    "hash": "#" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n\t\t\t\t\n  \n"),
    "spaces": each_cell(" {}\xa0"),
    "quotes": each_cell('"{}"'),
    "spaces around quotes": each_cell(' "{}" ', ","),
    "headings typed by hand": HEADER.replace("_", " ").title() + "\n" + BODY,
    "empty last columns": CLEAN.replace("\n", "\t\t\n"),
    "a separator after each row": HEADER + "\n" + BODY.replace("\n", "\t\n"),
    "header repeated": CLEAN.replace("é1\n", f"é1\n{HEADER}\n"),
    "two gzip members": gzip.compress(CLEAN[:70].encode()) + gzip.compress(CLEAN[70:].encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_saved_another_way_gives_the_same_reads(tmp_path, form):
    store = import_table(tmp_path, SAVED[form])
    assert column(store, "count") == [6, 2]
    assert rows(store) == rows(import_table(tmp_path, CLEAN))


def test_stray_quotes_do_not_swallow_rows(tmp_path):
    table = airr({"quality": '"II'}, {"quality": "II"}, {"quality": 'II"'})
    assert column(import_table(tmp_path, table), "count") == [1, 1, 1]


@settings(max_examples=60)
@given(
    notes=st.lists(st.text('ab",;\n é', max_size=90), min_size=1, max_size=12),
    separator=st.sampled_from(",;"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    block=st.integers(64, 200),
)
def test_cells_equal_the_csv_modules_at_any_block_size(
    tmp_path_factory, notes, separator, line_end, block
):
    notes = [f"x{note}x" for note in notes]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerows([["sequence_id", *ROW], *([note, *ROW.values()] for note in notes)])
    path = write(tmp_path_factory.getbasetemp() / "notes.csv", text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "BLOCK_BYTES", block)
        blocks = list(delimited.read_delimited(path, None, int, delimited.parse_on_cpu))
    assert [n for b in blocks for n in b.text(b.first_filled("sequence_id")).to_pylist()] == notes
    lines = [2 + sum(note.count("\n") + 1 for note in notes[:row]) for row in range(len(notes))]
    assert [line for each in blocks for line in each.lines] == lines


MANY = gzip.compress(airr(*({"sequence_id": n**3} for n in range(5000))).encode())
BROKEN = {
    "short row": (CLEAN + "\nIGHV1\tIGHJ4\n", "row 5", "2 cells", "Complete"),
    "long row": (CLEAN.replace("r2", "r2\tx"), "row 3", "6 cells"),
    "shifted row": (airr({}, {"v_call": "\tIGHV1-2", "note": ""}), "row 3", "5 cells"),
    "zeros after a crash": (CLEAN * 3 + "\0" * 99, "row 10"),
    "open quote": (CLEAN.replace("\t", ",").replace("é1", '"é1'), "row 2", "quote"),
    "truncated gzip": (MANY[:-500], r"row \d+", "truncated", "again"),
    "damaged gzip": (MANY[:-8] + bytes(8), "damaged"),
    "negative count": (airr({}, {"duplicate_count": -3}), "row 3", "duplicate_count", "negative"),
    "fraction": (airr({"duplicate_count": 0.25}), "row 2", "whole"),
    "thousands": (airr({"duplicate_count": "1.000"}), "row 2", "thousands"),
    "word for a count": (airr({"umi_count": "many"}), "row 2", "umi_count", "not a number"),
    "huge count": (airr({"duplicate_count": "1e999"}), "limit"),
    "unknown flag": (airr({"productive": "FALSCH"}), "row 2", "FALSCH", "T or F"),
    "identity": (airr({"v_identity": 97}, {"v_identity": 250}), "row 3", "v_identity"),
    "column twice": (CLEAN.replace("sequence_id", "V_CALL"), "row 1", "two columns"),
    "no anchors": (CLEAN.replace("junction_aa", "cdr3_aa"), "lacks the column junction_aa"),
    "FASTA": (">read\nACGT\n", "not a repertoire table"),
    "empty": ("", "empty"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "Latin-1": (CLEAN.encode("latin-1"), "row 2", "UTF-8"),
    "zip": (b"PK\x03\x04....", "Unpack"),
    "long line": (airr({}, {"note": "x" * MAX_LINE_BYTES}), "row 3", "1,000,000"),
    "endless line": (CLEAN + "x" * 9 * MAX_LINE_BYTES, "row 4", "1,000,000"),
    "endless header": ("x" * 9 * MAX_LINE_BYTES, "row 1", "1,000,000"),
    "long junction": (airr({"junction_aa": "A" * 128}, {"junction_aa": "A" * 129}), "row 3", "128"),
    "long read": (airr({"sequence": "A" * 65_536}), "row 2", "65,535"),
    "no usable row": (airr({"j_call": "NA"}), "1 no j gene"),
    "no row": (HEADER, "no rows"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_table_is_refused_and_nothing_is_written(tmp_path, fault):
    content, *mentions = BROKEN[fault]
    with refused("table.txt", *mentions):
        import_table(tmp_path, content)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sheet.tsv", "table.txt"]


def test_block_size_and_threads_change_nothing(tmp_path, monkeypatch):
    table = as_text(
        [ROW | {"v_call": f"IGHV{n % 7}", "duplicate_count": n % 5} for n in range(300)]
    ).replace("\n", "\r\n")
    whole = import_table(tmp_path, table, threads=1)
    monkeypatch.setattr(cells, "BLOCK_BYTES", 257)
    assert import_table(tmp_path, table, threads=3).checksum == whole.checksum
    with refused("row 302"):
        import_table(tmp_path, table + "short")
