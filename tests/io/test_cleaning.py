"""Which rows stay, and what their genes, counts and reads become."""

import math

import pytest

from gpurep.io.repertoires.genes import gene_call, isotype_name
from gpurep.store import info
from tests.io.tables import airr, as_text, column, dna, import_table, rows

JUNCTION, BEFORE, AFTER = "CARDGYFDYW", "EDTAVYY", "GQGT"
READ = BEFORE + JUNCTION + AFTER


@pytest.mark.parametrize(
    ("text", "species", "call"),
    [
        ("IGHV3-30*03,IGHV3-30-5*01", "human", "IGHV3-30*03"),
        ("Homsap IGHV1-69D*01 (F), or Homsap IGHV1-69*01 F", "human", "IGHV1-69D*01"),
        ("TRBV6-3*00(812.5),TRBV6-2*00(809)", "human", "TRBV6-3"),
        ("ighv4-34*01", "human", "IGHV4-34*01"),
        ("TCRBV05-01*01", "human", "TRBV5-1*01"),
        ("TCRBV10-01", "human", "TRBV10-1"),
        ("TCRBV09-01", "human", "TRBV9"),
        ("TCRBV13-01", "human", "TRBV13"),
        ("TCRBV13-01", "mouse", "TRBV13-1"),
        ("TRBV13-1", "human", "TRBV13-1"),
        ("TCRBV12-03/12-04", "human", "TRBV12-3"),
        ("TCRBV20", "human", ""),
        ("TCRBV20-or09_02", "human", "TRBV20/OR9-2"),
        ("TCRAV14-01", "human", "TRAV14/DV4"),
        ("TCBDD02-01", "mouse", "TRBD2"),
        ("IGHJ04-01", "human", "IGHJ4"),
        ("TRAV38-2DV8*00(915)", "human", "TRAV38-2/DV8"),
        ("TRAV15D-1-DV6D-1", "mouse", "TRAV15D-1/DV6D-1"),
        ("TRDV1*01", "human", "TRDV1*01"),
        ("IGHD1OR15-1a", "human", "IGHD1/OR15-1a"),
        ("IGHV1S1*01", "rabbit", "IGHV1S1*01"),
        ("J558.26.116", "mouse", "J558.26.116"),
        ("unknown", "human", ""),
        ("TCRBV12-X", "human", ""),
        ("TCRBV05-01*unknown", "human", "TRBV5-1"),
        ("IGHV1-69*i01", "human", "IGHV1-69*i01"),
        ("TRBV06-01", "human", "TRBV6-1"),
        ("TRBV12-03", "human", "TRBV12-3"),
        ("IGHJ04", "mouse", "IGHJ4"),
    ],
)
def test_gene_names(text, species, call):
    assert gene_call(text, species) == call
    assert gene_call(call, species) == call


def test_isotype_names():
    texts = ["IgG", "IGHG1*00(121.5),IGHG2*00", "Human-IGHA-InternalC", "Ighg2b", "IGKC", "Bulk"]
    assert list(map(isotype_name, texts)) == ["IGHG", "IGHG1", "IGHA", "IGHG2B", "IGKC", ""]


def test_each_dropped_row_is_counted_under_its_reason(tmp_path):
    broken = dna("CARDYW") + "G"
    dropped = {
        "non_productive": [{"productive": word} for word in ("F", "false", "FALSE")],
        "no_junction": [{"junction_aa": word} for word in ("", "NA", "None", "null", ".")],
        "no_v_gene": [{"v_call": "NA"}],
        "no_j_gene": [{"j_call": ""}, {"j_call": "."}],
        "out_of_frame": [{"junction": broken}, {"junction": broken, "junction_aa": ""}],
        "bad_residue": [{"junction_aa": f"CA{odd}W", "productive": "T"} for odd in "X*_?B~"],
        "zero_count": [{"duplicate_count": 0}],
    }
    kept = [{"junction_aa": "cardyw"}, {"junction": broken, "productive": "true"}]
    store = import_table(tmp_path, airr(*(row for r in dropped.values() for row in r), *kept))
    report = info(store).iloc[0]
    assert {name: report[f"dropped_{name}"] for name in dropped} == {
        name: len(each) for name, each in dropped.items()
    }
    assert (report["rows_read"], report["rows_kept"]) == (22, 2)
    assert column(store, "junction_aa") == ["CARDYW", "CARDYW"]


def test_each_row_finds_its_own_count(tmp_path):
    table = airr(
        {"duplicate_count": "6.0", "umi_count": 3},
        {"duplicate_count": "NA", "umi_count": "1e2"},
        {"consensus_count": 9},
        {"duplicate_count": 8, "cell_id": "AAC-1"},
    )
    store = import_table(tmp_path, table)
    assert column(store, "count") == [6, 100, 1, 1]
    assert column(store, "cell_id") == ["", "", "", "AAC-1"]


NT = dna(JUNCTION)
VENDORS = {
    "AIRR": {"v_call": "TRBV9", "j_call": "TRBJ1-1", "cdr3_aa": JUNCTION[1:-1]}
    | {"junction_aa": JUNCTION, "duplicate_count": 4},
    "Change-O": {"V_CALL": "Homsap TRBV9*01 F", "J_CALL": "TRBJ1-1", "JUNCTION": NT.lower()}
    | {"FUNCTIONAL": "T", "DUPCOUNT": 4},
    "OAS": {"v_call": "TRBV9", "j_call": "TRBJ1-1", "junction_aa": JUNCTION, "Redundancy": 4},
    "MiXCR": {"allVHitsWithScore": "TRBV9*00(9)", "allJHitsWithScore": "TRBJ1-1*00(2)"}
    | {"aaSeqCDR3": JUNCTION, "readCount": "90.0", "uniqueUMICount": 4},
    "MiXCR 3": {"bestVGene": "TRBV9", "bestJHit": "TRBJ1-1*00", "cloneCount": "4.0"}
    | {"aaSeqImputedCDR3": JUNCTION},
    "immunoSEQ": {"amino_acid": JUNCTION, "v_gene": "unresolved", "j_gene": "TCRBJ01-01"}
    | {"v_gene_ties": "TCRBV09-01,TCRBV02-01", "templates": "null", "reads": 4},
    "immunoSEQ v2": {"aminoAcid": JUNCTION, "vGeneName": "TCRBV09-01", "sequenceStatus": "In"}
    | {"jMaxResolved": "TCRBJ01-01*01", "count (reads)": 70, "count (templates)": 4},
    "10x": {"barcode": "A-1", "v_gene": "TRBV9", "j_gene": "TRBJ1-1", "cdr3": JUNCTION, "umis": 4},
    "TRUST4": {"#count": 4, "CDR3aa": JUNCTION, "V": "TRBV9*01", "J": "TRBJ1-1*01", "cid": "a0"},
    "VDJtools": {"count": 4, "cdr3nt": NT, "cdr3aa": JUNCTION, "v": "TRBV9", "j": "TRBJ1-1"},
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_format_gives_the_same_read(tmp_path, vendor):
    store = import_table(tmp_path, as_text([VENDORS[vendor]]))
    (read,) = rows(store)
    found = [read[name] for name in ("v_gene", "j_gene", "junction_aa", "locus", "count")]
    assert found == ["TRBV9", "TRBJ1-1", JUNCTION, "TRB", 1 if vendor == "10x" else 4]
    assert info(store)["format"][0] == vendor.split()[0]


def test_immunoseqs_words_for_blank_are_no_genes_alleles_or_counts(tmp_path):
    row = VENDORS["immunoSEQ"] | {"v_gene": "TCRBV12-X", "v_gene_ties": "TCRBV12-03,TCRBV12-04"}
    row |= {"j_allele": "no data", "d_gene": "TCRBD02-01", "d_allele": "unknown"}
    (read,) = rows(import_table(tmp_path, as_text([row | {"templates": "no data"}])))
    found = [read[name] for name in ("v_call", "d_call", "j_call", "count")]
    assert found == ["TRBV12-3", "TRBD2", "TRBJ1-1", 4]


def test_genes_of_no_locus_are_named(tmp_path, caplog):
    import_table(tmp_path, airr({"v_call": "VH3-23"}, {"v_call": "IGHV1-72"}), species="mouse")
    assert caplog.messages[-1].endswith(": VH3-23")


def test_a_sign_in_a_nucleotide_junction_is_an_unknown_base(tmp_path):
    store = import_table(tmp_path, airr({"junction": "TG?" + dna("ARDYW")}))
    assert column(store, "junction") == ["TGN" + dna("ARDYW")]


def test_oas_metadata_gives_the_isotype(tmp_path):
    metadata = '"{""Subject"": ""other"", ""Isotype"": ""IGHG""}"\n'
    store = import_table(tmp_path, metadata + as_text([VENDORS["OAS"]], ","))
    assert (column(store, "isotype"), store.samples["subject"][0]) == (["IGHG"], "S1")


def test_the_j_gene_decides_between_alpha_and_delta(tmp_path):
    table = airr({"v_call": "TRAV29DV5", "j_call": "TRDJ1"}, {"v_call": "TRDV1", "j_call": "TRAJ5"})
    assert column(import_table(tmp_path, table), "locus") == ["TRD", "TRA"]


def turned_over(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


WITH_INSERTION = "EDTGGAVYY" + JUNCTION
READS = {
    "frame 1": ({"sequence": "G" + dna(READ) + "TT"}, READ, 22),
    "frame 2, small letters": ({"sequence": "ng" + dna(READ).lower()}, READ, 23),
    "other strand": ({"sequence": turned_over(dna(READ)), "rev_comp": "T"}, READ, 21),
    "already turned": ({"sequence": dna(READ), "rev_comp": "T"}, READ, 21),
    "other strand, no junction": ({"sequence": turned_over(dna(READ)), "junction": ""}, READ, 21),
    "stop and unknown": ({"sequence": "TAANNA" + dna(READ)}, "*X" + READ, 27),
    "insertion": (
        {"sequence": dna(WITH_INSERTION), "sequence_alignment": dna(READ)},
        WITH_INSERTION,
        27,
    ),
    "gaps": ({"sequence": "ACGT", "sequence_alignment": "..GAA...--" + NT}, "E" + JUNCTION, 3),
    "amino acids": ({"sequence_alignment_aa": "ED..TAVYY" + JUNCTION + AFTER}, READ, -1),
    "read ends early": ({"sequence": dna(BEFORE + JUNCTION)[:-4]}, BEFORE + JUNCTION, -1),
    "unrelated read": ({"sequence": dna(BEFORE * 3)}, JUNCTION, -1),
    "junction only": ({}, JUNCTION, -1),
}


def test_reads_are_anchored_on_the_junction(tmp_path):
    base = {"junction_aa": JUNCTION, "junction": NT}
    found = rows(import_table(tmp_path, airr(*(base | cells for cells, *_ in READS.values()))))
    for (name, (_, residues, start)), read in zip(READS.items(), found, strict=True):
        assert (name, read["sequence_aa"], read["junction_start"]) == (name, residues, start)
        assert read["junction_start_aa"] == residues.index(JUNCTION)
        assert read["junction"] == NT
        assert start < 0 or read["sequence"][start:].startswith(NT)


@pytest.mark.parametrize(
    ("cells", "residues"),
    [
        ({"targetSequences": f"ACGTAC,{dna(READ)}"}, READ),
        ({"aaSeqCDR1": "GF", "aaSeqFR3": BEFORE, "aaSeqCDR3": JUNCTION, "aaSeqFR4": "GQGT_"}, READ),
        ({"aaSeqImputedFR3": "edtaVYY", "aaSeqImputedFR4": "gqgt_"}, "VYY" + JUNCTION),
    ],
)
def test_mixcr_reads_hold_only_what_was_read_in_one_piece(tmp_path, cells, residues):
    store = import_table(tmp_path, as_text([VENDORS["MiXCR 3"] | cells]))
    assert column(store, "sequence_aa") == [residues]


def test_v_identity_is_a_fraction(tmp_path):
    aligned = {"junction": dna("CARDYW"), "sequence_alignment": "..ACGTACGTAN" + dna("CARDYW")}
    table = airr(
        {"v_identity": 97.5},
        {"v_identity": 0.5},
        aligned | {"germline_alignment": "GGACGTACGTTT" + "A" * 18},
        aligned | {"germline_alignment": "ACGT"},
    )
    for form in (table, table.replace("97.5", "97,5%")):
        found = column(import_table(tmp_path, form), "v_identity")
        assert found == pytest.approx([0.975, 0.5, 8 / 9, math.nan], nan_ok=True)
