"""The cases in ../shared, where that folder is present."""

import json
from collections import Counter
from pathlib import Path

import pytest

from gpurep import InputError
from gpurep.store import import_

CASES = sorted((Path(__file__).parents[3] / "shared" / "cases").glob("*/expected.json"))


@pytest.mark.parametrize("answer", CASES, ids=lambda path: path.parent.name)
def test_case(answer, tmp_path):
    expected = json.loads(answer.read_text())
    sheet = next(answer.parent.glob("manifest.*"))
    if expected["outcome"] == "error":
        with pytest.raises(InputError) as refusal:
            import_(sheet, tmp_path / "store.h5")
        assert [text for text in expected["mentions"] if text not in str(refusal.value)] == []
        return
    store = import_(sheet, tmp_path / "store.h5")
    found = Counter()
    for row in store.read(["sample", "v_gene", "j_gene", "junction_aa", "count"]).to_pylist():
        subject = store.samples["subject"][row["sample"]]
        found[subject, row["v_gene"], row["j_gene"], row["junction_aa"]] += row["count"]
    assert found == {tuple(read[:4]): read[4] for read in expected["reads"]}
