"""`cluster` and `neighbors`, from a store to their tables."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from gpurep.cli import app
from gpurep.io import parallel
from gpurep.store import Filters
from gpurep_kernels.cpu import CpuDevice
from tests.clustering.naive import family, hamming, partition, scipy_clusters
from tests.support.stores import make_store


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    junctions = [*family(random, 25, 20, rate=0.06), *family(random, 8, 128, rate=0.02)]
    return [
        {
            "sample_id": f"s{(sample := random.integers(6))}",
            "subject_id": f"p{sample // 2}",
            "label": ["before", "after"][sample % 2],
            "v_call": random.choice(["IGHV3-23*01", "IGHV3-23*04", "IGHV1-2*02"]),
            "junction_aa": random.choice(junctions),
            "duplicate_count": random.integers(1, 9),
        }
        for _ in range(90)
    ]


@pytest.fixture(scope="module")
def store(rows, tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store") / "store.h5", rows)


def check_against_scipy(members, percent, trim=0):
    lengths = members["junction_aa"].str.len()
    for (_, _, length), group in members.groupby(["v_gene", "j_gene", lengths], observed=True):
        junctions = group["junction_aa"].tolist()
        expected = scipy_clusters(junctions, percent * (length - 2 * trim) // 100, trim)
        assert partition(junctions, group["cluster_id"]) == expected


@pytest.mark.parametrize(("percent", "region"), [(0, "junction"), (15, "junction"), (60, "cdr3")])
def test_clusters_equal_scipy(store, percent, region):
    found = gpurep.cluster(store, threshold=percent / 100, region=region)
    check_against_scipy(found.members, percent, trim=int(region == "cdr3"))


def test_cluster_tables_count_subjects_and_reads(store, rows, tmp_path):
    gpurep.cluster(store, threshold=0.15, min_subjects=2, output=tmp_path)
    members, clusters = (
        pd.read_table(tmp_path / f"{name}.tsv") for name in ("members", "clusters")
    )
    reads = pd.DataFrame(rows).assign(v_gene=lambda frame: frame["v_call"].str[:-3])
    by_cluster = reads.merge(members).groupby("cluster_id")
    assert clusters["subjects"].tolist() == by_cluster["subject_id"].nunique().tolist()
    assert clusters["reads"].tolist() == by_cluster["duplicate_count"].sum().tolist()
    assert clusters["v_gene"].tolist() == by_cluster["v_gene"].first().tolist()
    after = [group.query("label == 'after'")["subject_id"].nunique() for _, group in by_cluster]
    assert clusters["subjects_after"].tolist() == after
    everything = gpurep.cluster(store, threshold=0.15).clusters
    assert 0 < len(clusters) == (everything["subjects"] >= 2).sum() < len(everything)
    assert clusters["subjects"].is_monotonic_decreasing
    record = json.loads((tmp_path / "provenance.json").read_text())
    assert record["inputs"][0]["checksum"] == store.checksum


def test_no_cluster_shared_widely_enough_gives_empty_tables(store, tmp_path):
    gpurep.cluster(store, min_subjects=99, output=tmp_path)
    assert (tmp_path / "members.tsv").read_text() == "v_gene\tj_gene\tjunction_aa\tcluster_id\n"


def test_clusters_ignore_row_order_batches_and_backend(store, rows, device, tmp_path):
    expected = gpurep.cluster(store, threshold=0.05, backend="cpu", threads=1)
    small_batches = CpuDevice(3)
    small_batches.batch_rows = 5
    shuffled = make_store(tmp_path / "shuffled.h5", rows[::-1])
    for backend in (device, small_batches):
        found = gpurep.cluster(shuffled, threshold=0.05, backend=backend)
        assert found.member_table.equals(expected.member_table)
        assert found.cluster_table.equals(expected.cluster_table)


@pytest.mark.parametrize("ignore_genes", [False, True])
def test_neighbors_equal_brute_force(store, rows, device, ignore_genes):
    clonotypes = {("" if ignore_genes else row["v_call"][:-3], row["junction_aa"]) for row in rows}
    expected = [
        (gene, a, b, hamming(a, b))
        for (gene, a), (other, b) in combinations(sorted(clonotypes), 2)
        if gene == other and len(a) == len(b) and hamming(a, b) <= 3
    ]
    found = gpurep.neighbors(store, max_mismatches=3, ignore_genes=ignore_genes, backend=device)
    assert expected == sorted(
        (
            row.get("v_gene", ""),
            *sorted([row["junction_aa_1"], row["junction_aa_2"]]),
            row["distance"],
        )
        for row in found.pairs.to_dict("records")
    )


def test_matrices_agree_with_their_clonotypes(store):
    found = gpurep.neighbors(store, max_mismatches=500, ignore_genes=True)
    junctions = found.clonotypes["junction_aa"]
    expected = np.array(
        [[hamming(a, b) if len(a) == len(b) else -1 for a in junctions] for b in junctions]
    )
    assert (found.dense() == expected).all()
    assert (found.sparse().toarray() == expected.clip(0)).all()


def test_too_many_pairs_are_refused_and_nothing_is_written(store, tmp_path):
    with pytest.raises(gpurep.InputError, match="More than 5 pairs"):
        gpurep.neighbors(store, max_mismatches=9, max_pairs=5, output=tmp_path / "pairs.tsv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 15},
        {"threshold": np.nan},
        {"min_subjects": 0},
        {"region": "v"},
        {"backend": "tpu"},
    ],
)
def test_bad_settings_are_named(store, settings):
    with pytest.raises(gpurep.InputError, match=next(iter(settings))):
        gpurep.cluster(store, **settings)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def text_of(table):
    return table.astype(str).to_dict("list")


def test_the_neighbors_command_passes_on_its_options(store, tmp_path):
    path, options = tmp_path / "pairs.tsv", "--max-mismatches 3 --ignore-genes --region cdr3"
    said = run("neighbors", store.path, "-o", path, *options.split())
    pairs = gpurep.neighbors(store, max_mismatches=3, ignore_genes=True, region="cdr3").pairs
    assert text_of(pd.read_table(path)) == text_of(pairs)
    assert said.startswith(f"{len(pairs)} pairs among")
    with pytest.raises(gpurep.InputError, match="--force"):
        run("neighbors", store.path, "-o", path)
    run("neighbors", store.path, "-o", path, "--force")
    assert text_of(pd.read_table(path)) == text_of(gpurep.neighbors(store).pairs)


def test_the_cluster_command_passes_on_its_options(store, tmp_path):
    options = "--threshold 0.1 --min-subjects 2 --region cdr3 --where label=after"
    run("cluster", store.path, "-o", tmp_path, *options.split())
    after = store.select(Filters(where={"label": ["after"]}))
    expected = gpurep.cluster(after, threshold=0.1, min_subjects=2, region="cdr3")
    assert len(expected.clusters) > 1
    for name in ("members", "clusters"):
        assert text_of(pd.read_table(tmp_path / f"{name}.tsv")) == text_of(getattr(expected, name))


@pytest.mark.parametrize("command", [["cluster"], ["neighbors"], ["match", "(C,0)"]])
def test_tables_are_written_on_the_threads_given(store, tmp_path, monkeypatch, command):
    pools = []
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(
        parallel, "ThreadPoolExecutor", lambda size: pools.append(size) or ThreadPoolExecutor(size)
    )
    run(command[0], store.path, *command[1:], "-o", tmp_path / "out", "--threads", 2)
    assert set(pools) == {2}


@pytest.mark.parametrize("percent", [15, 60])
def test_dengue_clusters_equal_scipy(dengue, percent):
    check_against_scipy(gpurep.cluster(dengue, threshold=percent / 100).members, percent)


def test_dengue_has_its_known_convergent_junction(dengue):
    found = gpurep.neighbors(dengue, max_mismatches=1, ignore_genes=True).pairs
    found = found[found.isin(["CARQIGNWFDPW"]).any(axis=1)]
    near = {*found["junction_aa_1"], *found["junction_aa_2"]}
    reads = dengue.read(["sample", "v_gene", "j_gene", "junction_aa"]).to_pandas()
    hits = reads[reads["junction_aa"].isin(near)].query(
        "v_gene == 'IGHV4-39' and j_gene == 'IGHJ5'"
    )
    labels = dengue.samples["label"][hits["sample"].unique()].value_counts().to_dict()
    assert labels == {"presumed_acute": 13, "presumed_postconvalescent": 1}
