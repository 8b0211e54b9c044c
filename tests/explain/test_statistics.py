from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import false_discovery_control, fisher_exact

from gpurep.cohort.contrast import Contrast
from gpurep.explain.calibration import Rankings, adjusted_p
from gpurep.explain.instances import of_clusters
from gpurep.explain.kmers import CONJOINT_CLASSES, enriched_kmers, matched
from gpurep.explain.sets import set_enrichment
from gpurep.explain.stability import ranked
from gpurep_kernels.explaining.running_sum import enrichment_scores


def test_enrichment_scores_are_those_of_a_plain_walk(device):
    random = np.random.default_rng(0)
    orders = np.array([random.permutation(23) for _ in range(7)])
    weights, sets = random.random((7, 23)), np.arange(23) % 4
    found = enrichment_scores(device, orders, weights, sets)
    for row, own in np.ndindex(found.shape):
        inside = sets[orders[row]] == own
        steps = np.where(inside, weights[row] / weights[row][inside].sum(), -1 / (~inside).sum())
        walk = steps.cumsum()
        assert found[row, own] == pytest.approx(walk[np.abs(walk).argmax()])


def test_set_enrichment_agrees_with_gseapy(cpu):
    gseapy = pytest.importorskip("gseapy")
    random = np.random.default_rng(0)
    genes = pd.Series(random.integers(25, size=600)).map("V{}".format)
    importance = random.normal(size=600) + 0.9 * genes.eq("V1") - 0.7 * genes.eq("V2")
    names = genes.index.map("C{}".format)
    members = {gene: names[genes == gene].tolist() for gene in genes.unique()}
    theirs = gseapy.prerank(importance.set_axis(names), members, min_size=5, permutation_num=4000)
    ours = set_enrichment(importance.to_numpy(), genes.to_frame("v_gene"), 4000, 0, cpu)
    theirs = theirs.res2d.set_index("Term").loc[ours["set"]]
    for own, other, tolerance in (
        ("es", "ES", 1e-9),
        ("nes", "NES", 0.05),
        ("p_value", "NOM p-val", 0.05),
        ("fdr", "FDR q-val", 0.15),  # it jumps where two sets swap places
    ):
        np.testing.assert_allclose(ours[own], theirs[other].astype(float), atol=tolerance)
    low = ours["fdr"].to_numpy() < 0.3
    np.testing.assert_allclose(ours["fdr"][low], theirs["FDR q-val"][low].astype(float), atol=0.03)
    assert "V1" in ours["set"][ours["fdr"] < 0.05].tolist()


def test_kmer_counts_and_tests_are_the_plain_ones():
    random = np.random.default_rng(0)
    middles = sorted({"".join(random.choice(list("AGYDRC"), 7)) for _ in range(60)})
    weights = np.resize([1.0, -1.0], 60) * np.arange(1, 61)
    clusters = pd.DataFrame({"consensus": [f"C{m}W" for m in middles], "weight_sum": weights})
    clusters = clusters.assign(selected=1, length=9, chain="heavy")
    nucleotides = np.array(["".join(random.choice(list("ACGT"), 27)) for _ in middles], object)
    z = np.array([random.permutation(weights) for _ in range(20)])
    table = enriched_kmers(clusters, nucleotides, Rankings(np.arange(60), z, np.argsort(-z)))

    symbols = {r: f"[{c}]" if len(c) > 1 else c for c in CONJOINT_CLASSES for r in c}
    spelled = {
        "amino acids": middles,
        "conjoint": [[symbols[residue] for residue in middle] for middle in middles],
        "nucleotides": [bases[3:-3] for bases in nucleotides],
    }
    assert len(table.groupby(["alphabet", "k"])) == 12
    for (alphabet, k), own in table.groupby(["alphabet", "k"]):
        cases, controls = (
            Counter("".join(s[i : i + k]) for s in side for i in range(len(s) - k + 1))
            for side in (spelled[alphabet][::2], spelled[alphabet][1::2])
        )
        found = dict(zip(own["kmer"], zip(own["cases"], own["controls"], strict=True), strict=True))
        assert found == {kmer: (cases[kmer], controls[kmer]) for kmer in cases | controls}
        for row in own[:: 1 + len(own) // 8].itertuples():
            counts = [[n, cases.total() - n] for n in (row.cases, row.controls)]
            assert row.p_value == pytest.approx(fisher_exact(counts).pvalue)
        np.testing.assert_allclose(own["fdr"], false_discovery_control(own["p_value"]))


def test_heavy_against_light_is_no_finding():
    lean = np.repeat([1.0, -1.0], 12)
    consensuses = [f"C{'DYGM' if w > 0 else 'QQYN'}{'A' * (i % 12)}W" for i, w in enumerate(lean)]
    clusters = pd.DataFrame({"consensus": consensuses, "weight_sum": lean, "selected": 1})
    clusters["length"] = clusters["consensus"].str.len()
    rankings = Rankings(np.arange(24), np.array([lean, -lean]), np.argsort([-lean, lean]))
    for chains, is_compared in (("heavy", True), (np.repeat(["heavy", "light"], 12), False)):
        own = clusters.assign(chain=chains)
        assert (len(enriched_kmers(own, np.full(24, "", object), rankings)) > 0) == is_compared
        assert (of_clusters(own, rankings) is not None) == is_compared


def test_matching_by_length_keeps_the_better_ranked():
    lengths = np.array([10, 12, 10, 10, 15, 10, 12, 12, 10])
    cases, controls = matched(np.array([3, 1, 0, 2, 4]), np.array([8, 7, 6, 5]), lengths)
    assert (sorted(cases), sorted(controls)) == ([0, 1, 3], [5, 7, 8])


def test_features_rank_by_selections_and_then_by_weight():
    features = pd.DataFrame({"selected": [4, 5, 4, 0], "weight_sum": [1, 0.1, -2, 0]})
    table = ranked(features, holdouts=10)
    assert table.index.tolist() == [1, 2, 0, 3]
    assert table["stable"].tolist() == [True, False, False, False]
    assert table["direction"].tolist() == ["case", "control", "case", ""]


def test_a_tie_with_a_permutation_counts_against_a_finding():
    assert adjusted_p(np.array([3.0, 2, 0]), np.array([3.0, 2, 2, 1])).tolist() == [0.25, 0.75, 1]


def test_rankings_follow_the_correlation_with_the_label():
    values, is_case = np.random.default_rng(0).random((10, 6)), np.arange(10) < 4
    design = Contrast(None, "a", ("b",), is_case, np.arange(10), np.zeros(10, int))
    rankings = Rankings.of(sparse.csr_array(values), design, seed=0)
    expected = np.corrcoef(is_case, np.sqrt(values).T)[0, 1:] * np.sqrt(10)
    np.testing.assert_allclose(rankings.z[0], expected, rtol=1e-5)
