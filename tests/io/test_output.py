"""Outputs are whole or absent, and result tables are safe to open."""

import csv
import json
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpurep
from gpurep.io import tsv
from gpurep.io.output import output_file, output_folder, write_provenance, write_table
from gpurep.io.parallel import chain_ahead
from gpurep.io.results import read_table
from tests.io.tables import refused, write


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*"))


def test_a_file_is_replaced_only_with_force_and_on_success(tmp_path):
    path = write(tmp_path / "out", "old")
    with refused("--force"), output_file(path, force=False):
        pass
    with pytest.raises(KeyboardInterrupt), output_file(path, force=True) as draft:
        write(draft, "half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    with output_file(path, force=True) as draft:
        write(draft, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    source = write(tmp_path / "in", "data")
    (tmp_path / "link").symlink_to(source)
    with refused("is an input"), output_file(tmp_path / "link", force=True, inputs=[source]):
        pass


@pytest.mark.parametrize("output", [output_file, output_folder])
def test_a_second_writer_is_refused(tmp_path, output):
    with output(tmp_path / "out", force=True) as draft:
        with refused("another run"), output(tmp_path / "out", force=True):
            pass
        write(draft / "a" if draft.is_dir() else draft, "first")
    assert [path.read_text() for path in tmp_path.rglob("[!.]*") if path.is_file()] == ["first"]


def fill(folder, files, **options):
    with output_folder(folder, **options) as draft:
        for name in files:
            (draft / name).parent.mkdir(exist_ok=True)
            write(draft / name, "result")


def test_force_deletes_only_earlier_results(tmp_path):
    fill(tmp_path, ["a.tsv", "plots/b.png"], force=False)
    write(tmp_path / "notes.txt", "mine")
    with refused("--force"):
        fill(tmp_path, ["c.tsv"], force=False)
    with refused("is an input"):
        fill(tmp_path, ["c.tsv"], force=True, inputs=[tmp_path / "a.tsv"])
    with refused("notes.txt", "not written by gpurep"):
        fill(tmp_path, ["notes.txt"], force=True)
    assert names(tmp_path) == ["a.tsv", "notes.txt", "plots", "plots/b.png"]
    fill(tmp_path, ["c.tsv"], force=True)
    assert names(tmp_path) == ["c.tsv", "notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_failed_folder_is_not_left_behind(tmp_path):
    with pytest.raises(ZeroDivisionError), output_folder(tmp_path / "out", force=False) as draft:
        write(draft / "a.tsv", str(1 / 0))
    assert list(tmp_path.iterdir()) == []


def test_provenance_has_settings_and_checksums(tmp_path):
    write_provenance(tmp_path, "cluster", {"seed": np.int64(3)}, [write(tmp_path / "in", "abc")])
    record = json.loads((tmp_path / "provenance.json").read_text())
    assert record["settings"] == {"seed": 3}
    assert record["inputs"][0]["checksum"].startswith("ba7816bf")  # FIPS 180's example


@pytest.mark.parametrize("kind", ["object", "category"])
def test_text_cannot_act_as_a_formula_or_break_a_row(tmp_path, kind):
    texts = ["=1+1", "+a", "-1h", "@x", "'=y", "'z", '"=q"', "a\t=b", "\n=c", "a-b", None]
    safe = ["'=1+1", "'+a", "'-1h", "'@x", "''=y", "'z", '"=q"', "a =b", "' =c", "a-b", ""]
    frame = pd.DataFrame({"=name": pd.Series(texts, dtype=kind), "n": -1.5, "gap": np.nan})
    write_table(frame, tmp_path / "out.tsv")
    with (tmp_path / "out.tsv").open() as file:
        found = list(csv.reader(file, delimiter="\t"))
    assert found == [["'=name", "n", "gap"], *([text, "-1.5", ""] for text in safe)]


def test_batches_are_written_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(tsv, "ROWS_AT_ONCE", 7)
    table = pa.table({"n": range(500), "x": np.random.default_rng(0).random(500)})
    write_table(iter(table.to_batches(60)), tmp_path / "out.tsv.gz")
    found = pd.read_csv(tmp_path / "out.tsv.gz", sep="\t", float_precision="round_trip")
    assert found.equals(table.to_pandas())
    write_table(table[:0], tmp_path / "empty.tsv")
    assert (tmp_path / "empty.tsv").read_text() == "n\tx\n"


def test_one_thread_starts_no_other():
    streams = ((np.array([threading.get_ident()]) for _ in range(2)) for _ in range(3))
    with gpurep.limits(threads=1):
        assert [item[0] for item in chain_ahead(streams)] == [threading.get_ident()] * 6


def test_text_that_looks_missing_is_read_back_as_text(tmp_path):
    table = {"sample": ["", "NA", "007", "=x"], "auc": [0.5, np.nan, 1.0, 0.1]}
    write_table(pd.DataFrame(table), tmp_path / "table.tsv")
    found = read_table(tmp_path / "table.tsv", ["sample"])
    assert found["sample"].tolist() == table["sample"]
    np.testing.assert_array_equal(found["auc"], table["auc"])


def test_coded_sliced_and_missing_cells_are_written_as_their_text(tmp_path):
    columns = {
        "coded": pa.array(["x", "", "=é", "", "=é"]).dictionary_encode(),
        "gaps": pa.array(["x", None, "y", "y", None]).dictionary_encode(),
        "number": [0, 1, None, 30, -4],
        "blank": [""] * 5,
    }
    write_table(pa.table(columns).slice(1), tmp_path / "t.tsv")
    lines = ["coded\tgaps\tnumber\tblank", "\t\t1\t", "'=é\ty\t\t", "\ty\t30\t", "'=é\t\t-4\t", ""]
    assert (tmp_path / "t.tsv").read_text(encoding="utf-8").split("\n") == lines
