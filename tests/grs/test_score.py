from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpurep import InputError, grs
from tests.grs.naive import genotypes_of

COHORT = genotypes_of([[0, 1, 2], [2, np.nan, 1], [1, 0, 0], [2, 0, 1]], ["AG", "CT", "AC", "AT"])
PGS = "rsID\tchr_name\tchr_position\teffect_allele\tother_allele\teffect_weight"
EXPECTED = [2120, 15 + 1, 1012]


def scored(tmp_path, content, **options):
    (tmp_path / "weights").write_text(content, encoding="utf-8")
    return grs.score(COHORT, tmp_path / "weights", **options)


@pytest.mark.parametrize(
    "content",
    [
        "rs0 A 1\nrs1  C 10\n\nrs2 A 100\nrs3 A 1e3",
        "\ufeffOur score\nSNP;Allele;Weight\r\nrs0;a;1,0\r\nrs1;c;10\r\n"
        ";;\r\nrs2;a;100\r\nrs3;a;1000\r\n",
        "Celiac weights 2015\nrs0,A,1,\nrs1,C,10,\nrs2,A,100,\nrs3,A,1000,\n",
        "Effect allele weights\nSNP A1 BETA\nrs0 A 1\nrs1 C 10\nrs2 A 100\nrs3 A 1000\n",
        "rs0\tT\t1\nrs1\tG\t10\nrs2\tT\t100\nrs3\tT\t1000\n",  # all on the other strand
        f"#x=y\n{PGS}\n\tchr1\t100\tA\tG\t1\n\t1\t200\tC\tT\t10\n"
        "rs2\t\t\tA\t\t100\nold\t1\t400\tA\tT\t1000\n",
    ],
)
def test_ways_to_write_one_score(tmp_path, content):
    result = scored(tmp_path, content)
    assert list(result.scores["score"]) == EXPECTED and result.found == 1


def test_swapped_alleles_and_mixed_strands(tmp_path):
    content = "rs0 G 1\nrs1 A 10\nrs2 A 100\nrs3 A 1\nrs9 A 1"
    result = scored(tmp_path, content)
    outcomes = ["swapped", "flipped and swapped", "same", "ambiguous strand", "absent"]
    assert list(result.variants["outcome"]) == outcomes and result.found == 111 / 113
    assert list(result.scores["score"]) == [102, 6, 10]
    assert list(scored(tmp_path, content, ambiguous="keep").scores["score"]) == [104, 6, 11]


def test_a_typeset_minus_in_the_first_row(tmp_path):
    assert list(scored(tmp_path, "rs0 A \u22121\nrs2 A 10\n").scores["score"]) == [10, -1, -2]


@pytest.mark.parametrize("match", ["auto", "id"])
def test_an_id_names_every_alt_allele_of_its_site(match):
    cohort = genotypes_of([[1, 0, 0], [0, 1, 2]], ["CA", "GA"], ["rs2", "rs2:G"])
    cohort = replace(cohort, variants=cohort.variants.assign(position=100))
    weights = pd.DataFrame({"id": "rs2", "allele": ["G", "C"], "weight": [1, 10]})
    assert list(grs.score(cohort, weights[:1], match=match).scores["score"]) == [0, 1, 2]
    assert list(grs.score(cohort, weights, match=match).scores["score"]) == [10, 1, 2]


def test_a_marker_is_not_taken_for_another_at_its_position():
    cohort = genotypes_of([[0, 1, 2]], ["PA"], ["HLA_DQB1_0201"])
    weights = cohort.variants.assign(id="HLA_DQB1_0302", weight=1)
    with pytest.raises(InputError, match="1 absent"):
        grs.score(cohort, weights)


def test_a_stated_build_cannot_overrule_the_files():
    with pytest.raises(InputError, match="on GRCh38, not GRCh37"):
        grs.score(replace(COHORT, build="GRCh38"), COHORT.variants.assign(weight=1), build="hg19")


def test_dominant_recessive_and_dosage_weights(tmp_path):
    head = "rsID,effect_allele,effect_weight,is_dominant,is_recessive,"
    head += "dosage_0_weight,dosage_1_weight,dosage_2_weight\n"
    rows = "rs0,A,1,True,False,,,\nrs1,C,10,FALSE,TRUE,,,\nrs2,C,,,,100,200,700\n"
    assert list(scored(tmp_path, head + rows).scores["score"]) == [210, 706, 701]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("rs0 A 1\nrs9 A 3\n", {}, r"Only 25\.0% of the weight.*1 absent"),
        ("rs0 A 1\nrs1 C high\n", {}, 'row 2: the weight is "high"'),
        ("rs0 A 1\nrs1 C 1\nrs0 A 2\n", {}, "row 3.*row 1"),
        ("rs0 A 1\nrs1 C 1 7\n", {}, "cannot be read"),
        ("rs0 A NA\nrs1 C 1\n", {}, 'row 1: the weight is "NA"'),
        ("rs0 A 1 note\nrs1 C 1\n", {}, "cannot be read"),
        ("hello\n", {}, "not a table of weights"),
        (f"{PGS}\nrs0\t1\t5000\tA\tG\t1\n", {}, "different genome builds"),
        (f"#genome_build=hg19\n{PGS}\n\t1\t100\tA\tG\t1\n", {"build": "38"}, "GRCh37 and GRCh38"),
        (f"{PGS}\tis_diplotype\nrs0\t\t\tA\t\t9\t\n\t\t\tDR3/X\t\t1\tTRUE\n", {}, "row 3.*diplo"),
    ],
)
def test_refusals(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        scored(tmp_path, content, output=tmp_path / "out.tsv", **options)
    assert not (tmp_path / "out.tsv").exists()


def test_real_catalog_files(real):
    pytest.importorskip("cyvcf2")
    cohort = grs.load(real / "1000g.vcf.gz")
    outcomes = grs.score(cohort, real / "PGS001229-1000g-sites.txt.gz").variants["outcome"]
    # Eight sites have several records, of which a later one fits; three are on the other strand.
    assert outcomes.value_counts(sort=False)[:4].tolist() == [978, 5, 2, 1]
    for name in ("PGS000001_hmPOS_GRCh38", "PGS000802_hmPOS_GRCh37", "PGS000021-no-header"):
        with pytest.raises(InputError, match=r"Only 0\.0%|haplotypes"):
            grs.score(cohort, real / f"{name}.txt.gz")
