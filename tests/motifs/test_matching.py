import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from gpurep.cli import app
from gpurep.motifs.notation import Motif
from tests.motifs import naive
from tests.support.stores import make_store

COLUMNS = ["sample", "count", "sequence_id", "sequence_aa", "junction_aa", "junction_start_aa"]


def random_text(random, alphabet, least, most):
    return "".join(random.choice(list(alphabet), random.integers(least, most + 1)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Partial reads, junctions alone, stops and unknown residues, over a tiny alphabet."""
    random, rows = np.random.default_rng(0), []
    for number in range(120):
        junction = f"C{random_text(random, 'AY', 1, 8)}W"
        before, after = (random_text(random, "AAAYYYX*", 0, 6) for _ in range(2))
        rows.append(
            {
                "sample_id": f"s{number % 5}",
                "subject_id": f"p{number % 5 // 2}",
                "label": ["x", "y", "x", "x", "y"][number % 5],
                "junction_aa": junction,
                "sequence_aa": before + junction + after if number % 4 else "",
                "duplicate_count": random.integers(1, 5) * 10**9,
            }
        )
    return make_store(tmp_path_factory.mktemp("store") / "store.h5", rows)


def random_motifs(random, count):
    motifs = set()
    while len(motifs) < count:
        parts = []
        for _ in range(random.integers(1, 3)):
            residues = random.choice(["A", "Y", "[AY]", "[CW]"], random.integers(1, 4))
            place = random.integers(-8, 8)
            parts.append(f"({''.join(residues)},{random.choice([place, f'end{place:+d}'])})")
        try:
            motifs.add(str(Motif.parse(",".join(parts))))
        except gpurep.InputError:
            continue  # its parts contradict each other
    return sorted(motifs)


@pytest.mark.parametrize("count", [1, 64, 70])
def test_matches_equal_brute_force(store, device, count, monkeypatch):
    monkeypatch.setattr(device, "batch_rows", 50)
    motifs = ["(A,1)", *random_motifs(np.random.default_rng(count), count)]
    motifs = list(dict.fromkeys(motifs))[:count]
    reads = store.read(COLUMNS).to_pylist()
    hits = np.array([[naive.matches(motif, read) for motif in motifs] for read in reads])
    found = gpurep.match(store, motifs, backend=device)

    assert found.reads["sequence_id"].tolist() == [
        read["sequence_id"] for read, hit in zip(reads, hits, strict=True) if hit.any()
    ]
    owners = store.samples.iloc[[read["sample"] for read in reads]]
    counts = np.array([read["count"] for read in reads])
    assert len(found.counts) == 4 * count
    for motif, label, subject, total in found.counts.itertuples(index=False):
        mine = (owners["label"].eq(label) & owners["subject"].eq(subject)).to_numpy()
        assert total == counts[mine & hits[:, motifs.index(motif)]].sum()


def test_coordinates_are_as_documented(tmp_path):
    read = {"junction_aa": "CARGFDYW", "sequence_aa": "EDTAVYYCARGFDYWGQG", "sample_id": "s"}
    store = make_store(tmp_path / "store.h5", [read])
    present = ["(DTA,6),(CAR,0)", "(RGF,-2)", "(FDY,end-3)", "(WGQG,end+0)", "(E,7)"]
    absent = ["(DTA,5)", "(WGQGT,end+0)", "(AE,8)", "(FDY,end-2)"]
    found = gpurep.match(store, present + absent)
    assert found.summary["subjects"].tolist() == [1] * 5 + [0] * 4


def test_the_file_has_exports_columns_even_with_no_match(store, tmp_path):
    exported = pd.read_table(gpurep.export(store, tmp_path / "all.tsv"))
    gpurep.match(store, "(WWW,0)", output=tmp_path / "none.tsv")
    gpurep.match(store, "(CA,0)", output=tmp_path / "some.tsv", counts_output=tmp_path / "n.tsv")
    assert pd.read_table(tmp_path / "none.tsv").columns.equals(exported.columns)
    expected = exported[exported["junction_aa"].str.startswith("CA")].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_table(tmp_path / "some.tsv"), expected)
    assert pd.read_table(tmp_path / "n.tsv")["reads"].sum() == expected["duplicate_count"].sum()


@pytest.mark.parametrize(
    ("typed", "standard"),
    [
        ("(TNE, 14), (dta, 6), (CAR,0)", "(TNE,14),(DTA,6),(CAR,0)"),
        ("(CAR,0),(VYYC,3)", "(VYYCAR,3)"),
        ("(W,END)(FD[YF],end-3)", "(FD[FY]W,end-3)"),
    ],
)
def test_motifs_have_one_spelling(typed, standard):
    assert str(Motif.parse(typed)) == standard


@pytest.mark.parametrize(
    "typed", ["", "CAR", "(CAR)", "(CAR,0),x", "(CXR,0)", "(CAR,0),(TTT,1)", "(A,999999)"]
)
def test_bad_motifs_are_quoted_back(typed):
    with pytest.raises(gpurep.InputError, match="motif") as refusal:
        Motif.parse(typed)
    assert typed in str(refusal.value)


def test_the_command_writes_each_read_once_and_counts_by_subject(tmp_path):
    reads = [("a", "CARDYW", 2), ("a", "CAKDYW", 3), ("b", "CARGFW", 5), ("b", "CTTW", 7)]
    rows = [{"sample_id": s, "junction_aa": j, "duplicate_count": n} for s, j, n in reads]
    store = make_store(tmp_path / "store.h5", rows)
    words = ["match", store.path, "(car, 0)", "(DY,end-2)", "-o", tmp_path / "reads.tsv"]
    result = CliRunner().invoke(app, list(map(str, [*words, "--counts", tmp_path / "counts.tsv"])))
    assert "3 matching rows" in result.stdout
    written = pd.read_table(tmp_path / "reads.tsv")["junction_aa"]
    assert sorted(written) == ["CAKDYW", "CARDYW", "CARGFW"]
    counts = pd.read_table(tmp_path / "counts.tsv").groupby("motif")["reads"].agg(list)
    assert counts.to_dict() == {"(CAR,0)": [2, 5], "(DY,end-2)": [5, 0]}
