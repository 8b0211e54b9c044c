"""The searches against brute force and a naive reading of the paper."""

import numpy as np
import pytest

from gpurep.cohort.contrast import contrast
from gpurep.motifs import stored
from gpurep.motifs.alphabet import residue_classes
from gpurep.motifs.space import SearchSpace
from gpurep_kernels.motifs import exhaustive, index, presence, walk
from gpurep_kernels.motifs.heuristic import Heuristic, Thresholds
from gpurep_kernels.motifs.lots import reads_by_triplets
from gpurep_kernels.motifs.triplets import NO_ITEM, SearchTooLargeError
from tests.motifs import naive
from tests.support.stores import make_store


@pytest.fixture(params=[False, True], ids=["held", "streamed"])
def shortage(request, monkeypatch):
    """Leaves a device so little memory that reads are gathered or streamed, and triangles split."""

    def limit(device, spare):
        if request.param:
            monkeypatch.setattr(stored, "HELD_SHARE", 0)
            monkeypatch.setattr(stored, "LOT_SHARE", 0.4)
            monkeypatch.setattr(device, "spare_memory", lambda: spare)

    return limit


def cohort(folder, device, seed, subjects, rows, letters="AGY", least_reads=1, longest=6):
    """A random cohort as a search space, and as plain reads with the set of case units."""
    random = np.random.default_rng(seed)

    def text(alphabet, least, most):
        return "".join(random.choice(list(alphabet), random.integers(least, most + 1)))

    table = [
        {
            "sample_id": f"s{number % subjects:03d}",
            "label": "ill" if number % subjects % 2 else "well",
            "junction_aa": (junction := f"C{text(letters, 2, longest)}W"),
            "sequence_aa": text(letters * 3 + "X", 0, 2) + junction + text(letters, 0, 1),
            "duplicate_count": random.integers(1, 3),
        }
        for number in range(rows)
    ]
    store = make_store(folder / "store.h5", table)
    space = SearchSpace(contrast(store, "ill"), residue_classes("exact"), least_reads, device)
    reads = store.read(["sample", "count", "sequence_aa", "junction_aa", "junction_start_aa"])
    reads = [read | {"unit": read["sample"]} for read in reads.to_pylist()]
    return space, reads, set(range(1, subjects, 2))


def triplets_of(space, items):
    parts = (space.motif(item[None]).sites for item in items[items != NO_ITEM])
    return frozenset((*part[0][:2], "".join(site.letters for site in part)) for part in parts)


def find(space, least_cases, most_controls, max_hits=100_000, may_raise=False):
    items, least = exhaustive.find_motifs(
        *(space.lots, space.units.is_case),
        *(least_cases, most_controls),
        max_hits=max_hits,
        may_raise=may_raise,
    )
    assert len(np.unique(items, axis=0)) == len(items)
    return {triplets_of(space, row) for row in items}, least


def check_labellings(space, carriers_of, count, least, most_controls):
    labels = np.random.default_rng(0).permuted(np.tile(space.units.is_case, (count, 1)), axis=1)
    expected = np.zeros((count, most_controls + 1), int)
    for units in {frozenset(units) for units in carriers_of.values() if len(units) >= least}:
        cases = labels[:, list(units)].sum(axis=1)
        for row in np.flatnonzero(len(units) - cases <= most_controls):
            place = row, len(units) - cases[row]
            expected[place] = max(expected[place], cases[row])
    threshold = max(least, sorted(expected[:, 0])[-2])
    expected[:, 1:] *= expected[:, 1:] > expected[:, :1]
    expected[expected < threshold] = 0
    found, reached = exhaustive.best_by_labelling(
        space.lots, labels, least, most_controls, leaders=2
    )
    assert expected.any()
    assert (found.tolist(), reached) == (expected.tolist(), threshold)


@pytest.mark.parametrize(
    "subjects, rows, letters, least_reads, least_cases, most_controls, shortage",
    [
        (8, 150, "AGY", 1, 1, 0, False),
        (8, 150, "AGY", 1, 1, 0, True),
        (12, 400, "AGY", 1, 3, 1, False),
        (10, 500, "AY", 3, 2, 0, True),
        (6, 1500, "AGY", 2, 2, 2, False),
        (150, 900, "AGY", 1, 4, 1, True),
        (150, 2500, "AY", 1, 66, 70, False),
    ],
    indirect=["shortage"],
)
def test_exhaustive_search_equals_brute_force(
    tmp_path,
    cpu,
    monkeypatch,
    shortage,
    subjects,
    rows,
    letters,
    least_reads,
    least_cases,
    most_controls,
):
    monkeypatch.setattr(index, "LISTED_ROWS", 3000)
    shortage(cpu, 20 * rows)
    monkeypatch.setattr(presence, "ROWS_A_TASK", 16)
    monkeypatch.setattr(cpu, "batch_rows", 2000)
    space, reads, cases = cohort(tmp_path, cpu, rows, subjects, rows, letters, least_reads)
    carriers_of = naive.all_carriers(reads, least_reads)
    expected = naive.exhaustive(carriers_of, cases, least_cases, most_controls)
    assert expected
    assert find(space, least_cases, most_controls) == (expected, least_cases)
    check_labellings(space, carriers_of, 20, least_cases, most_controls)


def test_wide_triangles_are_split_and_common_roots_sifted_in_lots(tmp_path, cpu, monkeypatch):
    space, _, _ = cohort(tmp_path, cpu, 0, 8, 200, "AY", longest=30)
    expected = find(space, 4, 0)
    monkeypatch.setattr(stored, "HELD_SHARE", 0)
    monkeypatch.setattr(cpu, "spare_memory", lambda: 10_000)
    monkeypatch.setattr(index, "GATHERED_SHARE", 0.1)
    monkeypatch.setattr(walk.Walk, "_takes_all", lambda _, ranks: ranks % 2 == 0)
    space = SearchSpace(contrast(space.store, "ill"), space.classes, 1, cpu)
    assert find(space, 4, 0) == expected
    assert expected[0]


def test_exhaustive_search_on_every_device(tmp_path, device, shortage):
    shortage(device, 1000)
    space, reads, cases = cohort(tmp_path, device, 0, 6, 20, "AY", least_reads=2, longest=3)
    carriers_of = naive.all_carriers(reads, 2)
    assert find(space, 2, 1, max_hits=500)[0] == naive.exhaustive(carriers_of, cases, 2, 1) != set()
    check_labellings(space, carriers_of, 3, 2, 1)


def test_too_many_hits_raise_the_threshold_or_are_refused(tmp_path, cpu, shortage):
    shortage(cpu, 20_000)
    space, reads, cases = cohort(tmp_path, cpu, 0, 16, 500)
    found, least = find(space, 1, 0, max_hits=100, may_raise=True)
    assert least > 1
    assert found == naive.exhaustive(naive.all_carriers(reads, 1), cases, least, 0) != set()
    with pytest.raises(SearchTooLargeError):
        find(space, least - 1, 0, max_hits=100)


def test_triplet_counts_are_never_too_low_for_the_bound(tmp_path, cpu):
    space, reads, _ = cohort(tmp_path, cpu, 0, 4, 100, longest=60)
    plain = [read | {"sequence_aa": read["sequence_aa"].replace("X", "A")} for read in reads]
    expected = np.bincount([len(naive.pieces(read, 3)) for read in plain])
    assert reads_by_triplets(space.lots).tolist() == expected.tolist()


def check_heuristic(space, reads, cases, least_cases, separation, gaps):
    thresholds = Thresholds(least_cases, 0, separation, gaps)
    items = Heuristic(space.lots, space.units.is_case, thresholds).search()
    found = {frozenset(space.motif(row).sites) for row in items}
    assert found == naive.haystack(reads, cases, least_cases, separation, gaps) != set()


@pytest.mark.parametrize(
    ("seed", "least_cases", "separation", "gaps", "shortage"),
    [(0, 3, 2, 2, False), (1, 4, 3, 1, True), (2, 2, 3, 2, True), (3, 3, 1, 0, False)],
    indirect=["shortage"],
)
def test_heuristic_equals_a_naive_reading(
    tmp_path, cpu, shortage, seed, least_cases, separation, gaps
):
    shortage(cpu, 2500)
    check_heuristic(*cohort(tmp_path, cpu, seed, 14, 130), least_cases, separation, gaps)


def test_heuristic_on_every_device(tmp_path, device, shortage):
    shortage(device, 1000)
    check_heuristic(*cohort(tmp_path, device, 1, 6, 20, "AY", longest=4), 2, 1, 1)
