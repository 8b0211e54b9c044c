"""Reading, filtering and exporting, against pandas on the same rows."""

import random

import airr
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from gpurep.cli import app
from gpurep.io.arrays import codes, ragged
from gpurep.store import READ_COLUMNS, Filters, Store, export, import_, info, writer
from tests.io.tables import dna, refused

SUBJECTS = {"-1": "=a", "NA": 'say "b"', "c": "=a", "d": "", "e": "'+f"}


@pytest.fixture(scope="module")
def table():
    draw = random.Random(1)
    rows = []
    for number in range(400):
        subject, locus = draw.choice(list(SUBJECTS)), draw.choice(["IGH", "IGH", "IGK"])
        junction = "C" + "".join(draw.choices("ARDGY", k=draw.randrange(20))) + "W"
        rows.append(
            {
                "subject_id": subject,
                "label": SUBJECTS[subject].replace("'", "''"),
                "sheet_batch": "one" if subject < "d" else "two",
                "sequence_id": f"@{number}",
                "locus": "IGH" if subject == "c" else locus,
                "v_call": f"{locus}V1-{draw.randrange(12)}*0{draw.randrange(1, 3)}",
                "j_call": f"{locus}J4",
                "c_call": draw.choice(["IGHG1", "IGHG2", "IGHM", ""]),
                "junction_aa": junction,
                "sequence": draw.choice(["", "A" + dna("YY" + junction)]),
                "v_identity": draw.random(),
                "duplicate_count": draw.randrange(1, 9),
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def store(table, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "CHUNK_BYTES", 256)
        return import_(table, tmp_path_factory.mktemp("store") / "store.h5")


@settings(max_examples=40)
@given(
    locus=st.sampled_from(["", "IGH", "IGK"]),
    isotype=st.sampled_from(["", "IGHG", "IGHM"]),
    subjects=st.sets(st.sampled_from(list(SUBJECTS)), min_size=1),
    min_reads=st.sampled_from([0, 30, 130]),
    rows=st.integers(9, 500),
)
def test_views_equal_pandas(table, store, locus, isotype, subjects, min_reads, rows):
    kept = table[table.locus.str.startswith(locus) & table.c_call.str.startswith(isotype)]
    deep = kept.groupby("subject_id").duplicate_count.transform("sum") >= min_reads
    kept = kept[deep & kept.subject_id.isin(subjects)].sort_values("subject_id", kind="stable")
    view = store.select(Filters(locus=locus or (), min_reads=min_reads))
    view = view.select(Filters(isotype=isotype or (), where={"Subject": subjects}))
    if kept.empty:
        with refused("No sample"):
            view.read(["count"])
        return
    batches = list(view.batches(READ_COLUMNS, rows))
    assert max(map(len, batches)) <= rows
    found = pa.Table.from_batches(batches)
    assert found.equals(view.read(READ_COLUMNS))
    assert view.samples["sample"][found["sample"].to_numpy()].tolist() == kept.subject_id.tolist()
    for name in ("sequence_id", "sequence", "junction_aa", "v_call"):
        assert found[name].to_pylist() == kept[name].tolist()
    totals = kept.groupby("subject_id").duplicate_count.agg(["size", "sum"])
    assert view.samples[["rows", "reads"]].to_numpy().tolist() == totals.to_numpy().tolist()


def test_columns_as_arrays(store):
    reads = store.read(["junction_aa", "v_gene"])[7:30]
    data, offsets = ragged(reads["junction_aa"])
    texts = [part.tobytes().decode() for part in np.split(data, offsets[1:-1])]
    assert texts == reads["junction_aa"].to_pylist()
    indices, names = codes(reads["v_gene"])
    assert (indices.dtype, names) == (np.int32, sorted(set(names)))
    assert [names[index] for index in indices] == reads["v_gene"].to_pylist()


def test_filters_compose():
    both = Filters("igh,IGK", "IgG", 5, {"a": [1, 2]}) & Filters("H", "IGHG1", 2, {"A": "2"})
    assert both == Filters("IGH", "IGHG1", 5, {"a": "2"})
    for typed in ("IgG IgA", "IgG/IgA", "IgG+IgA", "IgG, IgA"):
        assert Filters(isotype=typed).isotype == ("IGHA", "IGHG")
    with refused("both IGH and TRB"):
        Filters(locus="IGH") & Filters(locus="TRB")


def test_mistyped_filters_are_refused(store):
    for options, mention in [
        ({"locus": "heavy"}, "IGH"),
        ({"isotype": "G"}, "IgG"),
        ({"where": {"bach": "one"}}, "batch"),
        ({"where": {"batch": "three"}}, "one, two"),
        ({"locus": "TRB"}, "holds IGH"),
    ]:
        with refused(mention):
            store.select(Filters(**options)).read(["count"])


def test_export_is_valid_safe_and_imports_to_an_equal_store(store, tmp_path):
    path = export(store, tmp_path / "all.tsv")
    assert airr.validate_rearrangement(str(path))
    cells = path.read_text().replace("\n", "\t").split("\t")
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    again = import_(export(store, tmp_path / "all.tsv.gz"), tmp_path / "again.h5")
    assert again.samples["label"].fillna("").tolist() == list(SUBJECTS.values())
    assert again.read(READ_COLUMNS).equals(store.read(READ_COLUMNS))
    assert (again.checksum, again.sheet.equals(store.sheet)) == (store.checksum, True)


def test_the_checksum_follows_the_content(table, store, tmp_path):
    for name, value in [("duplicate_count", 99), ("sequence_id", "x"), ("v_call", "IGHV7-81")]:
        changed = table.copy()
        changed.loc[5, name] = value
        assert import_(changed, tmp_path / name).checksum != store.checksum
    relabelled = table.replace({"label": {"=a": "z"}})
    assert import_(relabelled, tmp_path / "label").checksum != store.checksum


def test_commands(store, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    filters = ["--locus", "IGK", "--where", "batch=one", "--min-reads", 2]
    expected = store.select(Filters("IGK", where={"sample": ["-1", "NA"]})).samples
    summary = f"2 samples of 2 subjects: {expected['rows'].sum()} rows"
    shown = run("info", store.path, *filters)
    assert all(text in shown for text in (summary, "no reads", "not selected"))
    run("export", store.path, "-o", tmp_path / "part.tsv", *filters)
    assert summary in run("import", tmp_path / "part.tsv", "-o", tmp_path / "part.h5")
    assert Store(tmp_path / "part.h5").samples.equals(expected)
    assert info(tmp_path / "part.h5")["loci"].tolist() == ["IGK", "IGK"]
