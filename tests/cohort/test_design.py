import numpy as np
import pytest

import gpurep
from gpurep.cohort.contrast import contrast
from gpurep.cohort.permutation import permuted_labels
from tests.support.stores import make_store


def store_of(path, samples):
    """`samples` is text such as "p1:ill:b1 p2:well:b1"."""
    rows = [
        dict(zip(["subject_id", "label", "sheet_batch"], sample.split(":"), strict=True))
        | {"sample_id": f"s{number:02d}", "junction_aa": f"CAR{'A' * number}W"}
        for number, sample in enumerate(samples.split())
    ]
    return make_store(path / "store.h5", rows)


def test_a_contrast_keeps_only_its_two_labels(tmp_path):
    store = store_of(tmp_path, "a:Ill:1 b:well:1 c:other:1 d::1")
    assert contrast(store, "ill").store.samples["subject"].tolist() == ["a", "b", "c"]
    narrow = contrast(store, "well", "ILL")
    assert (narrow.controls, narrow.is_case.tolist()) == (("Ill",), [False, True])
    for labels in (("sick",), ("well", "sick"), ("well", "well")):
        with pytest.raises(gpurep.InputError, match=r'"other" \(1 subject'):
            contrast(store, *labels)


def test_labels_may_be_numbers(tmp_path):
    design = contrast(store_of(tmp_path, "a:1:x b:0:x c:2:x"), 1, np.int64(0))
    assert (design.case, design.controls, design.is_case.tolist()) == ("1", ("0",), [True, False])


def test_permutations_keep_subjects_pairs_and_batches(tmp_path):
    unpaired = "a:ill:1 a:ill:1 b:well:1 c:well:1 d:ill:2 e:ill:2 f:well:2"
    design = contrast(store_of(tmp_path, f"{unpaired} g:ill:1 g:well:1 h:ill:1 h:well:2"), "ill")
    labels = permuted_labels(design, 600, seed=0)
    assert (labels[:, 0] == labels[:, 1]).all()
    for samples, cases in (([1, 2, 3], 1), ([4, 5, 6], 2), ([7, 8], 1), ([9], 1), ([10], 0)):
        assert (labels[:, samples].sum(axis=1) == cases).all()
    _, frequencies = np.unique(labels, axis=0, return_counts=True)
    assert len(frequencies) == 3 * 3 * 2
    assert frequencies.min() > 15
