from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gpurep.germline import alleles
from gpurep.motifs.indels import align_to_germline
from gpurep.motifs.statistics import ExactTest, fisher, follows_batch, mev, ratio_bound
from gpurep.motifs.thinning import matched_depths


@pytest.mark.parametrize(("carriers", "published"), [(30, 3.98e-6), (35, 7.49e-9)])
def test_mev_is_the_papers(carriers, published):
    assert mev(2_743_571, carriers, 51, 46) == pytest.approx(published, rel=2e-3)


def test_fisher_equals_scipy():
    a, b = np.array(list(product(range(13), range(10)))).T
    tables = ([[i, 12 - i], [j, 9 - j]] for i, j in zip(a, b, strict=True))
    expected = [stats.fisher_exact(table, "greater").pvalue for table in tables]
    assert fisher(a, b, 12, 9) == pytest.approx(expected)


def test_exact_test_equals_enumeration():
    """Two pairs, and two batches of single samples."""
    is_case = np.array([1, 0, 1, 0, 1, 1, 0, 1, 0, 0], bool)
    subjects, batches = np.array([0, 0, 1, 1, 2, 3, 4, 5, 6, 7]), np.array([0] * 7 + [1] * 3)
    test = ExactTest(SimpleNamespace(is_case=is_case, subjects=subjects, batches=batches))
    labels = np.array(list(product([0, 1], repeat=10)))
    for block in ([0, 1], [2, 3], [4, 5, 6], [7, 8, 9]):
        labels = labels[labels[:, block].sum(axis=1) == is_case[block].sum()]
    for carriers in (
        np.flatnonzero(row) for row in np.random.default_rng(0).random((40, 10)) < 0.5
    ):
        expected = (labels[:, carriers].sum(axis=1) >= is_case[carriers].sum()).mean()
        assert test(carriers) == pytest.approx(expected)


def test_ratio_bound_is_built_from_exact_intervals():
    upper = stats.binomtest(1, 46).proportion_ci().high
    lower = stats.binomtest(35, 51).proportion_ci().low
    assert ratio_bound(np.array([35]), np.array([1]), 51, 46) == pytest.approx(upper / lower)


def test_depths_are_matched_by_quantile_within_batches():
    depths, is_case = (
        np.array([50, 500, 10, 100, 70, 60, 999]),
        np.array([1, 1, 0, 0, 1, 0, 1], bool),
    )
    found = matched_depths(depths, is_case, np.array([0, 0, 0, 0, 1, 1, 2]))
    assert found.tolist() == [10, 100, 10, 100, 60, 60, 999]


def test_carriers_that_follow_a_batch_are_noticed():
    is_case, batches = np.arange(60) < 30, np.arange(60) % 2
    assert follows_batch(is_case & (batches == 1), is_case, batches) == 1
    assert follows_batch(np.arange(60) < 20, is_case, batches) is None
    assert follows_batch(np.arange(60) < 20, is_case, 1 * ~is_case) == 0


def test_indels_are_placed_alike_in_long_and_partial_reads():
    allele = next(allele for allele in alleles("IGHV") if allele.name == "IGHV3-23*01")
    bases = allele.bases
    inserted = bases[:150] + "CCC" + bases[150:]
    sequences = [
        "ATGGAGTTTGGGCTGAGCTGGCTT" + inserted,
        inserted[90:],
        bases,
        bases[:200] + bases[206:],
    ]
    reads = pd.DataFrame(
        {"sequence": sequences, "sample": "s", "sequence_id": "r", "v_call": "IGHV3-23"}
    )
    reads["junction_start"] = reads["sequence"].str.len() - (len(bases) - allele.anchor)
    alignments, indels = align_to_germline(pd.concat([reads, reads.assign(v_call="TRBV9")]))
    assert alignments["indels"].str[:9].tolist() == ["insertion", "insertion", "", "deletion "]
    assert indels.iloc[0].tolist() == ["insertion of CCC at -135", 2, 4, 0.5]
