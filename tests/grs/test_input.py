import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpurep import InputError, grs
from gpurep_kernels.genotypes.packing import pack
from tests.grs.naive import genotypes_of, random_dosages

VCF = """##fileformat=VCFv4.2
##contig=<ID=chr1,length=248956422>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
chr1 5 rs1 A G . . . GT 0/1 1|1 ./.
chr1 9 rs2 C T,G . . . GT 1/2 0/0 2/2
chrX 7 . C CA . . . GT 1 0/1 0
""".replace(" ", "\t")


@pytest.fixture
def copy(simulated, tmp_path):
    for suffix in (".bed", ".bim", ".fam"):
        shutil.copy(f"{simulated[1]}{suffix}", tmp_path / f"c{suffix}")
    return tmp_path / "c"


def test_bed_reader_reads_what_was_written(simulated):
    theirs = pytest.importorskip("bed_reader").open_bed(f"{simulated[1]}.bed")
    np.testing.assert_array_equal(theirs.read().T, grs.load(simulated[1]).dosages())
    np.testing.assert_array_equal(theirs.read().T, simulated[0].genotypes.dosages())


def test_a_bed_file_in_order_of_people(copy):
    dosages = grs.load(copy).dosages()
    words = pack(np.array([3, 2, 0, 1], np.uint8)[np.nan_to_num(dosages, nan=3).astype(int)].T)
    copy.with_suffix(".bed").write_bytes(b"\x6c\x1b\x00" + words.view(np.uint8)[:, :150].tobytes())
    np.testing.assert_array_equal(grs.load(copy).dosages(), dosages)


def lines(change):
    return lambda data: b"".join(change(data.splitlines(keepends=True)))


@pytest.mark.parametrize(
    ("suffix", "spoil", "message"),
    [
        (".bed", lambda data: data[:-9], "cut short"),
        (".bed", lambda data: b"text" + data, "not a PLINK bed file"),
        (".bim", lines(lambda rows: rows[1:]), "599 variants"),
        (".bim", lines(lambda rows: [rows[1], *rows[1:]]), '"sim2" is repeated'),
        (".bim", lines(lambda rows: [rows[0], b"1 x 0\n", *rows[2:]]), "row 2 has 3 columns"),
        (".fam", lines(lambda rows: rows[9:]), "592 people"),
        (".fam", lines(lambda rows: [*rows, b"x x 0 0 0 1\n"]), "lists more people"),
        (".fam", lines(lambda rows: [*rows[:-1], rows[0]]), "person 1 and person 601"),
        (".fam", lambda data: b"", "empty"),
    ],
)
def test_damaged_files_are_refused(copy, suffix, spoil, message):
    path = copy.with_suffix(suffix)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        grs.load(copy)


def test_a_fam_file_that_lacks_one_person_is_refused(tmp_path):
    grs.simulate(tmp_path / "c", people=40, variants=100)
    fam = tmp_path / "c.fam"
    fam.write_bytes(lines(lambda rows: rows[1:])(fam.read_bytes()))
    with pytest.raises(InputError, match="lists fewer people"):
        grs.load(tmp_path / "c")


def test_vcf(tmp_path):
    pytest.importorskip("cyvcf2")
    (path := tmp_path / "a.vcf").write_text(VCF)
    cohort = grs.load(path)
    np.testing.assert_array_equal(
        cohort.dosages(), [[1, 2, np.nan], [1, 0, 0], [1, 0, 2], [2, 1, 0]]
    )
    assert list(cohort.variants["chromosome"] + cohort.variants["id"]) == [
        "1rs1",
        "1rs2",
        "1rs2:G",
        "X.",
    ]
    assert cohort.build == "GRCh38"
    path.write_text(VCF[:-6])
    with pytest.raises(InputError, match="after 3 variants"):
        grs.load(path)


def test_pgen(tmp_path):
    pgenlib, dosages = pytest.importorskip("pgenlib"), random_dosages(3, 21)
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 21, 3, False) as writer:
        writer.append_biallelic_batch(np.nan_to_num(dosages, nan=-9).astype(np.int8))
    sites = "".join(f"1\t{i + 1}\trs{i}\tA\tG\n" for i in range(3))
    (tmp_path / "a.pvar").write_text("##a note\n#CHROM\tPOS\tID\tREF\tALT\n" + sites)
    people = "".join(f"p{i}\tF\t{1 + i % 2}\n" for i in range(21))
    (tmp_path / "a.psam").write_text("#IID\tSEX\tPHENO1\n" + people)
    cohort = grs.load(tmp_path / "a.pgen")
    cloudpickle = pytest.importorskip("cloudpickle")
    cohort = cloudpickle.loads(cloudpickle.dumps(cohort))  # as a worker gets it
    np.testing.assert_array_equal(cohort.dosages(), dosages)
    assert list(cohort.people["status"][:2]) == [1, 2] and set(cohort.variants["allele1"]) == {"G"}
    assert set(cohort.people["sex"]) == {"2"}
    (tmp_path / "a.psam").write_text("#IID\tSEX\tPHENO1\np0\t1\t1\n")
    with pytest.raises(InputError, match="does not belong with"):
        grs.load(tmp_path / "a")


@pytest.mark.parametrize(
    ("content", "case"),
    [
        ("FID IID PHENO\n0 p2 2\n0 p0 1\n0 p1 -9\n", None),
        ("Our study\nSubject;Status\np2;CASE\n;\np0;control\np1;NA\n", None),
        ("sample,label,age\np0,healthy,3\np2,Celiac ,4\n", "celiac"),
        ("iid,status\np0,1.0\np1,-9.0\np2,2.0\n", None),
        ("iid,status\np0,1\np1,0\np2,2\n", "2"),
        ("iid\tcad\np0\t0\np2\t1\n", None),
    ],
)
def test_phenotypes_from_a_sheet(tmp_path, content, case):
    (path := tmp_path / "status.txt").write_text(content)
    cohort = grs.load(genotypes_of([[0, 1, 2]]), phenotypes=path, case=case)
    assert list(cohort.people["status"]) == [1, 0, 2]


def test_labels_that_would_be_misread_are_refused(copy):
    sheet = pd.DataFrame({"iid": ["p0", "p1", "p2"], "status": ["celiac", "coeliac", "healthy"]})
    with pytest.raises(InputError, match="labels celiac, coeliac, healthy"):
        grs.load(genotypes_of([[0, 1, 2]]), phenotypes=sheet, case="celiac")
    with pytest.raises(InputError, match="Leave out --case"):
        grs.load(copy, phenotypes=copy, case="1")


def test_numbered_people_are_not_taken_for_numbered_families():
    cohort = genotypes_of([[0, 1, 2]])
    cohort = replace(cohort, people=cohort.people.assign(fid=list("123"), iid=list("345")))
    assert list(grs.load(cohort, keep=pd.DataFrame({"iid": [1, 2, 3]})).people["iid"]) == ["3"]


def test_lists_in_a_workbook_and_gzipped(tmp_path):
    pd.DataFrame({"IID": ["p0", "p2"]}).to_excel(tmp_path / "list.xlsx", index=False)
    (tmp_path / "list.gz").write_bytes(gzip.compress(b"0;p0\n0;p2\n"))
    for name in ("list.xlsx", "list.gz"):
        assert list(grs.load(genotypes_of([[0, 1, 2]]), remove=tmp_path / name).people["iid"]) == [
            "p1"
        ]


@pytest.mark.parametrize("content", ["p2\np0\n", "0 p0\r\n0 p2\r\n", "IID,age\np0,3\np2,4\n"])
def test_lists_of_people(tmp_path, content):
    (path := tmp_path / "list").write_text(content)
    assert grs.load(genotypes_of([[0, 1, 2]]), keep=path).dosages().tolist() == [[0, 2]]
    assert grs.load(genotypes_of([[0, 1, 2]]), remove=path).dosages().tolist() == [[1]]


def test_merging_aligns_alleles_and_strands(tmp_path):
    a, b = random_dosages(5, 19), random_dosages(4, 5, seed=1)
    first = genotypes_of(a, ["AG", "AC", "CT", "AT", "AG"], name="a")
    second = genotypes_of(b, ["GA", "TG", "CT", "AT"], name="b")
    grs.merge([first, second], output=tmp_path / "m")
    b[0] = 2 - b[0]  # rs3 is A/T, in cohorts that mix strands
    np.testing.assert_array_equal(grs.load(tmp_path / "m").dosages(), np.hstack([a[:3], b[:3]]))
    assert (
        list(pd.read_csv(tmp_path / "m.cohorts.tsv", sep="\t")["cohort"]) == ["a"] * 19 + ["b"] * 5
    )
    with pytest.raises(InputError, match="repeated from an earlier cohort"):
        grs.merge([first, first])


def test_merging_names_an_unseen_allele_on_the_first_strand():
    first, second = genotypes_of([[0]], ["0A"], name="a"), genotypes_of([[1]], ["CT"], name="b")
    merged = grs.merge([first, second])
    assert list(merged.variants.loc[0, ["allele1", "allele2"]]) == ["G", "A"]


def test_markers_join_by_person():
    markers = genotypes_of([[0, 1, 2], [2, 2, 2]], ["PA", "AG"], ["HLA_DQB1_02", "rs0"])
    joined = grs.load(
        genotypes_of([[1, 1, 0, 2]]), markers=markers.with_people(np.array([2, 0, 1]))
    )
    assert joined.dosages().tolist() == [[1, 1, 0], [0, 1, 2]]


@pytest.mark.parametrize("phenotype", ["1.75", "celiac"])
def test_inputs_are_never_replaced_and_another_phenotype_is_kept(copy, phenotype):
    with pytest.raises(InputError, match="is an input"):
        grs.qc(copy, output=copy, force=True)
    fam = copy.with_suffix(".fam")
    fam.write_text(fam.read_text().replace("\t2\n", f"\t{phenotype}\n"))
    grs.qc(copy, output=f"{copy}2", rounds=0, max_ibd=1)
    assert Path(f"{copy}2.fam").read_text() == fam.read_text()
