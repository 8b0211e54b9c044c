"""However a cohort is cut up, and wherever the parts run, the results are the same."""

import filecmp
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import gpurep
from gpurep.backend import resolve
from gpurep.clustering import Clusters, clusters, parts
from gpurep.clustering.neighbors import Found, Neighbors
from gpurep.io.arrays import name_column
from gpurep.io.shelf import Pieces
from tests.support.stores import make_store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    cohort = gpurep.simulate(folder / "cohort", cases=4, controls=4, reads=700, public=0.2)
    return gpurep.import_(cohort.sheet, folder / "store.h5")


@pytest.fixture(params=["a small budget", "workers"])
def cut_up(request):
    if request.param == "workers":
        return {"scheduler": request.getfixturevalue("client"), "backend": "cpu"}
    return {"memory": "600kB"}


def test_every_row_is_in_exactly_one_part(store, cut_up):
    with gpurep.limits(**{name: cut_up[name] for name in cut_up.keys() - {"backend"}}):
        found = parts.parts_of(store, resolve("cpu"))
    assert len(found) >= 4
    tables = [part.reads_of(store) for part in found]
    order = [(name, "ascending") for name in ("sample", "junction_aa", "count")]
    columns = [name for name, _ in order]
    joined = pa.concat_tables(tables).select(columns).sort_by(order)
    assert joined.equals(store.read(columns).sort_by(order))


def test_a_part_takes_its_groups_from_batches_with_other_names():
    def batch(*genes):
        names = sorted(set(genes), reverse=True)
        v = name_column(np.array([names.index(gene) for gene in genes]), names)
        return pa.table({"v_gene": v, "j_gene": v, "junction_aa": ["CAW"] * len(genes)})

    part = parts.Part((3, "b", "b"), (3, "d", "d"), ignore_genes=False, cost=0)
    found = part.reads([batch("a", "c", "e"), batch("d", "b", "a"), batch("e")])
    assert found["v_gene"].to_pylist() == ["c", "b"]


@pytest.mark.parametrize("min_subjects", [1, 3, 99])
def test_clusters_are_the_same_byte_for_byte(store, cut_up, tmp_path, min_subjects, monkeypatch):
    monkeypatch.setattr(clusters, "ROWS_A_PIECE", 1000)
    whole = gpurep.cluster(store, min_subjects=min_subjects, output=tmp_path / "whole")
    cut = gpurep.cluster(store, min_subjects=min_subjects, output=tmp_path / "cut", **cut_up)
    for name in ("members.tsv", "clusters.tsv", "summary.json"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    for other in (cut, pickle.loads(pickle.dumps(cut)), Clusters.read(tmp_path / "cut")):
        assert other.members.astype(str).equals(whole.members.astype(str))
        assert other.clusters.astype(str).equals(whole.clusters.astype(str))


@pytest.mark.parametrize("ignore_genes", [False, True])
def test_neighbors_are_the_same(store, cut_up, ignore_genes):
    whole = gpurep.neighbors(store, max_mismatches=4, ignore_genes=ignore_genes)
    cut = gpurep.neighbors(store, max_mismatches=4, ignore_genes=ignore_genes, **cut_up)
    assert len(cut.parts) > 1
    assert cut.pairs.equals(whole.pairs)
    assert (cut.sparse() != whole.sparse()).nnz == 0 < len(cut)
    with pytest.raises(gpurep.InputError, match="--max-pairs"):
        options = {"max_pairs": len(whole) - 1, "ignore_genes": ignore_genes}
        gpurep.neighbors(store, max_mismatches=4, **options, **cut_up)


def test_workers_find_a_store_given_by_a_relative_path(store, client, monkeypatch):
    monkeypatch.chdir(store.path.parent)
    found = gpurep.cluster(store.path.name, scheduler=client, backend="cpu")
    assert found.members.equals(gpurep.cluster(store).members)


def test_reads_are_summed_beyond_32_bits(tmp_path):
    counts = {"a": 2**31 - 1, "b": 2**31 - 2, "c": 2**31 - 3}
    rows = [
        {"sample_id": name, "junction_aa": "CARDYW", "duplicate_count": count}
        for name, count in counts.items()
    ]
    found = gpurep.cluster(make_store(tmp_path / "store.h5", rows))
    assert found.clusters["reads"].tolist() == [sum(counts.values())]


def test_ids_and_rows_go_on_beyond_32_bits():
    def claimed(rows, **columns):
        return Pieces(rows, Pieces.of(pa.table(columns)).make)

    ids = {"cluster_id": np.int32([5])}
    runs = [clusters._Run(1, 5, claimed(2**31 - 1, **ids), claimed(2**31 - 1, **ids))] * 3
    assert clusters._merged(runs).members["cluster_id"].tolist() == [0, 2**31 - 1, 2**32 - 2]
    pair = claimed(1, first=np.int32([7]), second=np.int32([8]))
    found = Neighbors([Found(claimed(2**31 - 1), pair)] * 2)
    assert found.second.tolist() == [8, 2**31 + 7]


def test_the_command_starts_its_own_workers_quietly(store, tmp_path):
    command = [sys.executable, "-m", "gpurep", "cluster", store, "--backend", "cpu"]
    options = ["--workers", "2", "-o", tmp_path / "two"]
    finished = subprocess.run([*command, *options], capture_output=True, text=True, check=True)
    assert finished.stderr == "Starting 2 Dask workers.\n"
    gpurep.cluster(store, output=tmp_path / "one")
    assert filecmp.cmp(tmp_path / "one" / "members.tsv", tmp_path / "two" / "members.tsv", False)
