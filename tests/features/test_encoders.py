"""Each encoder against a few lines of plain Python."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpurep
from gpurep.features import (
    AnnotationEncoder,
    AtchleyEncoder,
    ClusterEncoder,
    EqualDepth,
    KmerEncoder,
    PlacedKmerEncoder,
    Repertoires,
)
from gpurep.features.kmers import ATCHLEY_FACTORS
from gpurep.features.lots import Lot
from tests.support.stores import make_store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Junctions of two letters, so that many are near, and some longer than one packed word."""
    random, rows = np.random.default_rng(0), []
    for number in range(160):
        locus, length = ("IGH", "IGK")[number % 5 == 0], random.choice([6, 7, 70])
        inner = "G" * (length - 6) + "".join(random.choice(list("AY"), 6))
        rows.append(
            {
                "sample_id": f"s{number % 4}",
                "v_call": f"{locus}V{random.choice(['1-8*01', '1-8*02', '3-7'])}",
                "j_call": f"{locus}J4*01",
                "junction_aa": f"C{inner}W",
                "duplicate_count": random.integers(1, 4 + 5 * (number % 4)),
            }
        )
    return make_store(tmp_path_factory.mktemp("features") / "store.h5", rows)


@pytest.fixture
def X(store):
    return Repertoires.load(store)


def encoded(encoder, X):
    return pd.DataFrame(encoder.fit_transform(X).toarray(), columns=encoder.get_feature_names_out())


def kmers_of(reads, k):
    counts = Counter()
    for junction, count in zip(reads["junction_aa"], reads["count"], strict=True):
        for start in range(1, len(junction) - k):
            counts[junction[start : start + k]] += count
    return pd.Series(counts) / counts.total()


def test_indexing_takes_samples_in_the_order_asked(X):
    some = X[[3, 1]]
    assert some.samples["sample"].tolist() == ["s3", "s1"]
    assert some.totals().tolist() == X.totals()[[3, 1]].tolist()
    assert some[1].reads["junction_aa"].to_pylist() == X[1].reads["junction_aa"].to_pylist()


def test_a_drawn_view_can_be_indexed_and_sent_to_another_process(X):
    drawn = EqualDepth(20).fit_transform(X)
    again = pickle.loads(pickle.dumps(drawn[[2, 0, 2]]))
    expected = [drawn[sample].reads["count"].to_pylist() for sample in (2, 0, 2)]
    assert again.reads.to_pandas().groupby("sample")["count"].agg(list).tolist() == expected


@pytest.mark.parametrize("draw", [False, True])
def test_lots_on_threads_give_what_one_lot_gives(X, cpu, device, draw, monkeypatch):
    def matrices(backend):
        encoders = [
            AnnotationEncoder(unit="rows"),
            KmerEncoder(2, chain="light"),
            PlacedKmerEncoder(chain="light"),
            ClusterEncoder(0.3, 2, presence=True, unit="rows", chain="light"),
        ]
        even = EqualDepth(9, draw=draw, backend=backend).fit_transform(X[[3, 0, 1]])
        return [encoded(each.set_params(backend=backend), even) for each in encoders]

    whole = matrices(cpu)
    monkeypatch.setattr("gpurep.features.repertoires.LOT_ROWS", {"cpu": 1, "gpu": 1})
    with gpurep.limits(threads=2):
        for ours, expected in zip(matrices(device), whole, strict=True):
            assert expected.to_numpy().any()
            pd.testing.assert_frame_equal(ours, expected)


def test_counts_beyond_32_bits_add_up(tmp_path):
    counts = {"CAAAW": 3 * 10**9, "CAAYW": 5 * 10**9, "CYYYYW": 2 * 10**9}
    rows = [{"sample_id": "s", "junction_aa": j, "duplicate_count": n} for j, n in counts.items()]
    X = Repertoires.load(make_store(tmp_path / "s.h5", rows))
    assert X.totals().tolist() == [10**10]
    assert encoded(KmerEncoder(1), X)["A"][0] == 19 / 32
    assert sorted(encoded(ClusterEncoder(0.2, 1), X).iloc[0]) == [0.2, 0.8]


def test_annotations(X):
    reads = X[2].reads.to_pandas().query("locus == 'IGH'")
    ours = encoded(AnnotationEncoder(chain="heavy"), X).iloc[2]
    for name, rows in {
        "v_gene IGHV1-8": reads["v_gene"] == "IGHV1-8",
        "allele IGHV1-8*02": reads["v_call"] == "IGHV1-8*02",
        "vj IGHV3-7 IGHJ4": reads["v_gene"] == "IGHV3-7",
        "length 9": reads["junction_aa"].str.len() == 9,
    }.items():
        assert ours[name] == pytest.approx(reads["count"][rows].sum() / reads["count"].sum())
    assert not ours.index.str.contains("IGK|d_gene|isotype|allele IGHV3-7").any()


def test_an_annotation_that_a_file_lacks_is_no_difference(tmp_path):
    isotypes = {"a": ["IGHM", "IGHG"], "d": ["IGHM", "IGHM"], "e": ["", ""]}
    rows = [
        {"sample_id": sample, "junction_aa": f"CAR{sample.upper()}W", "c_call": isotype}
        for sample in isotypes
        for isotype in isotypes[sample]
    ]
    X, encoder = (
        Repertoires.load(make_store(tmp_path / "s.h5", rows)),
        AnnotationEncoder(("isotype",)),
    )
    assert encoder.fit(X).features_.empty
    assert encoder.fit(X[:2]).transform(X).toarray().tolist() == [[0.5, 0.5], [0, 1], [0.25, 0.75]]


@pytest.mark.parametrize("k", [1, 3])
def test_kmers(X, device, k):
    ours = encoded(KmerEncoder(k, backend=device), X).iloc[1]
    assert ours[ours > 0].to_dict() == pytest.approx(kmers_of(X[1].reads.to_pandas(), k).to_dict())


def test_atchley_factors(X):
    ours, kmers = encoded(AtchleyEncoder(), X).iloc[0], kmers_of(X[0].reads.to_pandas(), 3)
    factors = np.array([[ATCHLEY_FACTORS[residue] for residue in kmer] for kmer in kmers.index])
    assert ours["charge 2"] == pytest.approx(kmers @ factors[:, 1, 4])
    assert ours["size 1 x charge 3"] == pytest.approx(kmers @ (factors[:, 0, 2] * factors[:, 2, 4]))


def test_the_clusters_are_those_of_the_cluster_command(X, store):
    ours = ClusterEncoder(0.3, 3).fit(X).features_
    theirs = gpurep.cluster(store, threshold=0.3, min_subjects=3).clusters
    assert ours["consensus"].tolist() == theirs["consensus"].tolist() != []


@pytest.mark.parametrize(
    ("threshold", "ignore_genes", "region"), [(0.25, False, "junction"), (0.03, True, "cdr3")]
)
def test_assignment_equals_brute_force(X, device, threshold, ignore_genes, region):
    encoder = ClusterEncoder(threshold, 1, ignore_genes=ignore_genes, region=region)
    clusters, reads = encoder.fit(X[[0]]).features_, X.reads
    expected, trim = [], region == "cdr3"
    for v, j, junction in reads.to_pandas()[["v_gene", "j_gene", "junction_aa"]].to_numpy():
        v, j = ("", "") if ignore_genes else (v, j)
        near = [
            (sum(a != b for a, b in zip(junction, other, strict=True)), row)
            for row, (_, other_v, other_j, other) in enumerate(clusters.itertuples(index=False))
            if (v, j, len(junction)) == (other_v, other_j, len(other))
        ]
        distance, row = min(near, default=(999, -1))
        expected.append(row if distance <= threshold * (len(junction) - 2 * trim) else -1)
    assert -1 in expected
    assert encoder.assignment(device).of(Lot(reads, len(X))).tolist() == expected


@pytest.mark.parametrize("shared_only", [False, True])
def test_cluster_frequencies(X, shared_only):
    ours = encoded(ClusterEncoder(0, 2, ignore_genes=True, shared_only=shared_only), X)
    counts = X.reads.to_pandas().pivot_table("count", "sample", "junction_aa", "sum", fill_value=0)
    shared = counts.div(counts.sum(axis=1), axis=0).loc[:, (counts > 0).sum() >= 2]
    np.testing.assert_allclose(ours[shared.columns + " 0"], shared)
    assert ours.shape == shared.shape


def test_equal_depth_draws_each_chain_without_replacement(X):
    drawn = EqualDepth().fit_transform(X)
    for chain in ("heavy", "light"):
        assert set(drawn.chain(chain).totals()) == {X.chain(chain).totals().min()}
    before, after = (
        each.reads.to_pandas().groupby(["sample", "junction_aa"])["count"].sum()
        for each in (X, drawn)
    )
    assert (after <= before[after.index]).all()
    assert EqualDepth(10**6).fit_transform(X).totals().tolist() == X.totals().tolist()


def test_expected_frequencies_are_those_of_many_draws(X):
    X = X.chain("heavy")
    encoder = ClusterEncoder(0.3, 3, presence=True, unit="rows").fit(X)
    expected = EqualDepth(30, draw=False).fit_transform(X)
    draws = [encoder.transform(EqualDepth(30, seed=seed).fit_transform(X)) for seed in range(100)]
    np.testing.assert_allclose(
        encoder.transform(expected).toarray(), sum(draws).toarray() / 100, atol=0.01
    )
    lot = Lot(expected.reads, len(X))
    missed = stats.hypergeom.pmf(0, X.totals()[lot.sample_of_read], lot.counts, 30)
    np.testing.assert_allclose(lot.weights("rows"), 1 - missed, atol=0.02)


@pytest.mark.parametrize("depth", [0, -5, 2.5, {"IGH": 100}, {"heavy": 0}], ids=str)
def test_a_depth_that_would_equalise_nothing_is_refused(tmp_path, depth):
    X = Repertoires.load(
        make_store(tmp_path / "store.h5", [{"sample_id": "a", "junction_aa": "CARDYW"}])
    )
    with pytest.raises(gpurep.InputError, match="depth"):
        EqualDepth(depth).fit(X)
