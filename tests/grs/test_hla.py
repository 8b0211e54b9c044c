import numpy as np
import pandas as pd
import pytest

from gpurep import InputError, grs
from tests.grs.naive import genotypes_of

COLUMNS = ["dq2.5", "phase", "dq2.2", "dq8", "risk"]


def rows(table):
    return [
        " ".join(str(cell or (cell == 0 and "0") or "-") for cell in row)
        for row in table[COLUMNS].astype(object).fillna("?").to_numpy()
    ]


@pytest.mark.parametrize(
    ("alleles", "expected"),
    [
        ("05:01 05:01 02:01 02:01", "2 cis 0 0 high"),
        ("05:01 02:01 02:01 02:02", "1 cis 1 0 high"),
        ("05:05 02:01 03:01 02:02", "1 trans 1 0 medium"),
        ("05:01 02:01 02:01 03:03", "1 cis 0 0 medium"),
        ("05:01 05:05 02:01 03:01", "1 cis 0 0 medium"),
        ("HLA-DQA1*05:01:01G 301 DQB1*0201 3:02:00", "1 cis 0 1 medium"),
        ("01:02 05:05 06:02 03:01", "0 - 0 0 low"),
        ("01:02 03 06:02 03", "0 - 0 ? unknown"),
        ("01:02 05:01 NA NA", "? - 0 0 unknown"),
        ("01:02 NA 06:02 NA", "? - ? ? unknown"),
    ],
)
def test_types_give_heterodimers(alleles, expected):
    table = pd.DataFrame(
        [["p", *alleles.split()]], columns=["ID", "DQA1.1", "DQA1.2", "DQB1 a", "DQB1 b"]
    )
    assert rows(grs.hla(table)) == [expected]


def test_both_alleles_in_a_cell_and_a_wrong_one():
    table = pd.DataFrame({"subject": ["p"], "HLA-DQA1": "05:01/03:01", "HLA-DQB1": "02:01, 03:02"})
    assert rows(grs.hla(table)) == ["1 cis 0 1 medium"]
    with pytest.raises(InputError, match='row 2: "DQ2" is no allele of DQB1'):
        grs.hla(table.assign(**{"HLA-DQB1": "DQ2/DQ8"}))


def test_hibag_calls_of_low_probability_are_unknown(tmp_path):
    head = "sample.id\tallele1\tallele2\tprob\n"
    (tmp_path / "DQA1.tsv").write_text(head + "a\t05:01\t01:02\t0.9\nb\t01:01\t01:02\t0.3\n")
    (tmp_path / "DQB1.tsv").write_text(
        head + "b\t02:01\t06:02\t1\na\t02:01\t06:02\t1\nc\t02:01\t02:01\t1\n"
    )
    found = grs.hla([tmp_path / "DQB1.tsv", tmp_path / "DQA1.tsv"])
    assert dict(zip(found["iid"], found["risk"], strict=True)) == {
        "a": "medium",
        "b": "unknown",
        "c": "unknown",
    }


def test_snp2hla_markers():
    ids = ["HLA_DQA1_0501", "HLA_DQA1_0102", "HLA_DQB1_02:01", "HLA_DQB1_06:02"]
    copies = [[2, 0, 0], [2, 0, 2], [2, 0, 0], [0, 2, 0]]  # the second marker counts absence
    found = grs.hla(genotypes_of(copies, ["PA", "AP", "PA", "PA"], ids))
    assert list(found["risk"]) == ["high", "low", "unknown"]


def test_a_marker_that_nobody_has():
    ids = ["HLA_DQA1_05", "HLA_DQA1_03", "HLA_DQB1_0201", "HLA_DQB1_0302"]
    found = grs.hla(genotypes_of([[0], [0], [2], [0]], ["0P", "0A", "PA", "0A"], ids))
    assert rows(found) == ["2 cis 0 0 high"]


def test_tags_agree_with_the_simulated_types_and_choose_subgroups(simulated):
    made = simulated[0]
    typed = grs.hla(made.truth)
    pd.testing.assert_frame_equal(grs.hla(made.genotypes), typed, check_dtype=False)
    assert set(typed["phase"]) == {"", "cis", "trans"}
    carriers = grs.load(made.genotypes, hla=typed, subgroup="dq2.5").people["iid"]
    assert list(carriers) == list(typed["iid"][typed["dq2.5"] > 0])
    fewer = grs.hla(
        made.genotypes.with_variants(np.array(made.genotypes.variants["id"] != "rs7454108"))
    )
    assert ((fewer["risk"] == typed["risk"]) | (fewer["risk"] == "unknown")).all()


def test_real_types_markers_and_tags_agree(real):
    sources = ("hla-types.tsv", "hla-markers", "mhc")
    typed, marked, tagged = (
        grs.hla(real / f"hapmap-ceu-{name}").set_index("iid") for name in sources
    )
    pd.testing.assert_frame_equal(typed, marked, check_dtype=False, check_index_type=False)
    assert (typed["dq2.5"] > 0).sum() == 12 and rows(typed.loc[["NA11830"]]) == [
        "1 trans 1 0 medium"
    ]
    assert "low" not in set(tagged["risk"])  # the file has no tag for DQ8
