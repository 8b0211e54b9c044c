"""The kernels against brute force and SciPy, on every device."""

from collections import Counter
from contextlib import contextmanager
from itertools import combinations, product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpurep_kernels.clustering import chains, pairs, settling, sieve
from gpurep_kernels.clustering.consensus import consensus
from gpurep_kernels.clustering.linkage import complete_linkage
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.distinct import distinct
from gpurep_kernels.hamming import Ragged, pack
from tests.clustering.naive import family, hamming, partition, scipy_clusters


def ragged(device, texts):
    letters = np.array(list("".join(texts).encode()), np.uint8)
    return Ragged(device.put(letters), device.put(np.cumsum([0, *map(len, texts)])))


def texts_of(device, sequences):
    letters, offsets = map(device.get, sequences)
    return [part.tobytes().decode() for part in np.split(letters, offsets[1:-1])]


def packed_groups(device, groups, trim=0):
    texts = [text for group in groups for text in group]
    packed = pack(device, ragged(device, texts), max(map(len, texts)), trim)
    return texts, packed, np.cumsum([0, *map(len, groups)])


def check_linkage(device, groups, limits, trim=0, **options):
    texts, packed, offsets = packed_groups(device, groups, trim)
    labels = complete_linkage(
        device, packed, offsets, np.array(limits), least_distance=1 - trim, **options
    )
    labels = np.split(device.get(labels), offsets[1:-1])
    for group, limit, found in zip(groups, limits, labels, strict=True):
        assert partition(group, found) == scipy_clusters(group, limit, trim)
    assert sum(len(set(found)) for found in labels) == max(map(max, labels)) + 1 <= len(texts)


def check_neighbors(device, groups, radius):
    texts, packed, offsets = packed_groups(device, groups)
    expected = [
        (i, j, apart)
        for start, stop in zip(offsets, offsets[1:], strict=False)  # noqa: RUF007
        for i, j in combinations(range(start, stop), 2)
        if (apart := hamming(texts[i], texts[j])) <= radius
    ]
    for most in (len(expected), len(expected) // 3):
        lots = pairs.neighbors(device, packed, offsets, radius, most)
        assert [pair for lot in lots for pair in zip(*lot, strict=True)] == expected


@st.composite
def random_groups(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    lengths = draw(st.lists(st.sampled_from([3, 8, 17, 32, 33, 65, 128]), min_size=1, max_size=3))
    alphabet = draw(st.sampled_from(["AC", "AQWY", "ACDEFGHIKLMNPQRSTVWY"]))
    rate = draw(st.sampled_from([0.02, 0.1, 0.5]))
    return [family(random, random.integers(1, 90), n, alphabet, rate) for n in lengths]


@settings(max_examples=150)
@given(random_groups(), st.floats(0, 1), st.integers(0, 1), st.sampled_from([None, 40]))
def test_linkage_equals_scipy(cpu, groups, threshold, trim, max_edges):
    limits = [int(threshold * (len(group[0]) - 2 * trim)) for group in groups]
    check_linkage(cpu, groups, limits, trim, max_edges=max_edges)


@settings(max_examples=40)
@given(random_groups(), st.integers(0, 128))
def test_neighbors_equal_brute_force(cpu, groups, radius):
    check_neighbors(cpu, groups, radius)


@pytest.mark.parametrize(("trim", "max_edges"), [(0, None), (1, 12)])
def test_linkage_on_every_device(device, monkeypatch, trim, max_edges):
    monkeypatch.setitem(chains.TUNINGS, device.name, chains.Tuning(5, 10**6, 10**6))
    random = np.random.default_rng(trim)
    groups = [family(random, 40, 9, "AQWY", 0.15), ["CARW"], family(random, 14, 40, rate=0.03)]
    check_linkage(device, groups, [4, 1, 3], trim, max_edges=max_edges)


@contextmanager
def all_clusters_large(device, pairs_an_edge):
    with (
        patch.dict(chains.TUNINGS, {device.name: chains.Tuning(2, 8, pairs_an_edge)}),
        patch.multiple(settling, TASK_ROWS=3, TASK_COLUMNS=5),
        patch.multiple(pairs, TASK_ROWS=8, TASK_COLUMNS=40, SLOTS_A_CLAIM={device.name: 1}),
    ):
        yield


@settings(max_examples=60)
@given(random_groups(), st.floats(0, 1), st.sampled_from([0, 3, 10**9]), st.sampled_from([None, 9]))
def test_the_ways_of_measuring_large_clusters_equal_scipy(cpu, groups, threshold, heavy, max_edges):
    limits = [int(threshold * len(group[0])) for group in groups]
    with all_clusters_large(cpu, heavy):
        check_linkage(cpu, groups, limits, max_edges=max_edges)


def test_large_clusters_on_every_device(device):
    random = np.random.default_rng(6)
    with all_clusters_large(device, 2):
        check_linkage(device, [family(random, 25, 9, "AQWY", 0.15)], [5])


def test_a_lineage_of_near_identical_junctions_equals_scipy(cpu):
    group = family(np.random.default_rng(7), 1500, 20, rate=0.08)
    for limit in (3, 6, 12):
        check_linkage(cpu, [group], [limit])


def test_neighbors_on_every_device(device, monkeypatch):
    monkeypatch.setattr(pairs, "TASK_ROWS", 14)
    monkeypatch.setattr(pairs, "TASK_COLUMNS", 37)
    random = np.random.default_rng(0)
    check_neighbors(
        device, [family(random, 70, 12), ["CARW"], family(random, 12, 70, rate=0.02)], 3
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_groups_that_cross_tiles_and_tasks(threads, monkeypatch):
    monkeypatch.setattr(pairs, "TASK_COLUMNS", 700)
    group = family(np.random.default_rng(1), 1500, 14, rate=0.2)
    assert len(group) > 2 * pairs.TILE
    check_linkage(CpuDevice(threads), [group], [8])
    check_neighbors(CpuDevice(threads), [group[:800]], 3)


@contextmanager
def always_sieving(extra):
    """Sieve every group of over ten, however little it gains."""

    def plan(device, planes, roots, offsets, radius):
        return sieve.masks_for(radius, extra), (np.diff(offsets) > 10) & (radius < 6)

    with patch.object(sieve, "_plan", plan):
        yield


@settings(max_examples=40)
@given(random_groups(), st.integers(0, 5), st.integers(1, 3), st.integers(0, 1))
def test_the_sieve_loses_no_pair_and_doubles_none(cpu, groups, radius, extra, trim):
    with always_sieving(extra):
        check_neighbors(cpu, groups, radius)
        check_linkage(cpu, groups, [radius] * len(groups), trim)


def test_the_sieve_on_every_device(device):
    random = np.random.default_rng(4)
    groups = [family(random, 30, 12, rate=0.1), ["CARW"], family(random, 14, 40, rate=0.02)]
    with always_sieving(1):
        check_neighbors(device, groups, 1)


def test_a_large_group_is_sieved_with_the_result_of_comparing_all_pairs(cpu):
    random = np.random.default_rng(5)
    middles = random.choice(list("ACDEFGHIKLMNPQRSTVWY"), (60_000, 6)).view("U6").ravel()
    _, packed, offsets = packed_groups(cpu, [sorted({f"CASS{each}EQYF" for each in middles})])
    with patch.object(sieve, "sorted_bands", wraps=sieve.sorted_bands) as sorting:
        sieved = complete_linkage(cpu, packed, offsets, np.array([2]))
    assert sorting.called
    with patch.dict(sieve.LEAST_GAIN, cpu=np.inf):
        assert np.array_equal(sieved, complete_linkage(cpu, packed, offsets, np.array([2])))
    assert sieved.max() < 0.9 * len(sieved)


def test_a_long_chain_equals_scipy(cpu):
    """Each junction is one residue from the last, and the walk never turns back."""
    letters, chain = list("A" * 40), []
    for step in range(600):
        letters[step % 40] = "CDEFGHIKLMNPQRSTVWY"[step // 40]
        chain.append("".join(letters))
    for limit in (1, 6, 39):
        check_linkage(cpu, [chain], [limit])


def test_a_level_too_dense_to_hold_is_taken_in_steps(cpu):
    grid = ["CAR" + "".join(letters) + "W" for letters in product("ACDEFGHIKLMN", repeat=3)]
    check_linkage(cpu, [grid], [2], max_edges=2000)


@pytest.mark.parametrize("hash_bits", [1, 56])
def test_distinct_is_exact_and_ignores_row_order_even_if_hashes_collide(device, hash_bits):
    random = np.random.default_rng(2)
    rows = [(random.integers(3), "".join(random.choice(list("AC"), 3))) for _ in range(50)]
    results = []
    for order in (rows, rows[::-1]):
        groups, texts = zip(*order, strict=True)
        found = distinct(device, ragged(device, texts), device.put(np.array(groups)), 3, hash_bits)
        kept = list(zip(device.get(found.groups), texts_of(device, found.sequences), strict=True))
        assert sorted(kept) == sorted(set(rows))
        assert [kept[index] for index in device.get(found.of_row)] == order
        results.append(kept)
    assert results[0] == results[1]


def test_consensus_takes_the_commonest_letter_and_then_the_earliest(device):
    random = np.random.default_rng(3)
    clusters = [family(random, size, 6, "ACDWY", 0.6) for size in (1, 2, 2, 3, 4, 5, 9, 20)]
    texts = [text for cluster in clusters for text in cluster]
    members = device.put(np.arange(len(texts), dtype=np.int32))
    offsets = device.put(np.cumsum([0, *map(len, clusters)]))
    expected = [
        "".join(
            Counter(sorted(column)).most_common(1)[0][0] for column in zip(*cluster, strict=True)
        )
        for cluster in clusters
    ]
    assert texts_of(device, consensus(device, ragged(device, texts), members, offsets)) == expected
