"""Memory and workers change how a search is cut up, and never what it finds."""

import pickle
import tempfile
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import gpurep
from gpurep.cli.motifs import print_families
from gpurep.cohort.contrast import contrast
from gpurep.io.stash import Stash
from gpurep.motifs import description, hits, motif_reads, stored
from gpurep.motifs.alphabet import residue_classes
from gpurep.motifs.search import MotifSearch
from gpurep.motifs.space import SearchSpace
from gpurep_kernels.motifs import index
from gpurep_kernels.motifs.lots import Lot
from tests.support.stores import simulated_store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Whole reads with a frameshift. Each subject has two samples, far apart in the store."""
    folder = tmp_path_factory.mktemp("scaling")
    design = {"cases": 9, "controls": 9, "clusters": 0, "motif_cases": 9, "motif_reads": 40}
    made, _ = simulated_store(folder, reads=12, whole=True, frameshift=True, **design)
    table = pd.read_table(gpurep.export(made, folder / "all.tsv"), dtype=str)
    table["sample_id"] = np.where(table.index % 2, "a ", "b ") + table["sample_id"]
    return gpurep.import_(table, folder / "halves.h5")


def check_same(found, expected, **options):
    assert found.summary == expected.summary
    for field in fields(expected)[1:]:
        pd.testing.assert_frame_equal(
            getattr(found, field.name), getattr(expected, field.name), check_exact=True, **options
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"permutations": 0, "min_cases": 9, "st": 10},
        {"preset": "haystack", "st": 8, "gc": 1, "carrier_reads": 2},
    ],
)
def test_a_tiny_budget_changes_no_table(store, settings, monkeypatch):
    monkeypatch.setattr(description, "MOST_ALIGNED", 6)
    expected = gpurep.motifs(store, "case", backend="cpu", **settings)
    assert len(expected.alignments)
    monkeypatch.setattr(stored, "HELD_SHARE", 0)
    monkeypatch.setattr(stored, "LOT_SHARE", 0.005)
    monkeypatch.setattr(motif_reads, "SHARE", 0.002)
    monkeypatch.setattr(index, "GATHERED_SHARE", 0.01)
    monkeypatch.setattr(description, "BYTES_A_READ", 100_000)
    check_same(gpurep.motifs(store, "case", backend="cpu", memory="8MB", **settings), expected)


def test_workers_change_no_table(store, client, monkeypatch):
    monkeypatch.setattr(hits, "MAX_HITS", 300)  # so that the threshold must rise
    expected = gpurep.motifs(store, "case", backend="cpu", permutations=39)
    check_same(
        gpurep.motifs(store, "case", backend="cpu", permutations=39, scheduler=client), expected
    )


def test_workers_are_sent_no_reads(store, cpu):
    lots = SearchSpace(contrast(store, "case"), residue_classes("exact"), 1, cpu).lots
    lots.device = None
    before, lots.device = len(pickle.dumps(lots)), cpu
    assert lots.is_held
    lots.device = None
    assert len(pickle.dumps(lots)) == before


def test_a_tiny_budget_changes_no_match(store):
    expected = gpurep.match(store, "(CAR,0)")
    found = gpurep.match(store, "(CAR,0)", memory="100kB")
    assert found.rows.tolist() == expected.rows.tolist() != []
    pd.testing.assert_frame_equal(found.counts, expected.counts)


@pytest.mark.parametrize("settings", [{"permutations": 0}, {"preset": "haystack"}])
def test_a_folder_reads_back_as_it_was_found(store, settings, tmp_path, capsys):
    found = gpurep.motifs(store, "case", output=tmp_path, **settings)
    again = MotifSearch.read(tmp_path)
    assert found.motifs.empty == ("preset" in settings)
    check_same(again, found, check_dtype=False, check_index_type=False)
    print_families(found)
    printed = capsys.readouterr().out
    print_families(again)
    assert capsys.readouterr().out == printed


def test_reads_are_numbered_beyond_32_bits():
    rows = np.array([0, 2**31 - 1], np.int32)
    assert Lot(None, None, 2**33).numbered(rows).tolist() == [2**33, 2**33 + 2**31 - 1]


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(gpurep.InputError, match="TMPDIR"):
        Stash(0).put(np.arange(5))
