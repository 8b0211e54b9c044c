"""The table formats: each is a declaration of which columns hold what.

A field lists its candidate columns; in each row, the first that is not blank counts.
Columns joined by "+" are read together: a gene and its allele, or the regions of a read.
Letter case and punctuation in headings do not matter.
"""

from dataclasses import dataclass, replace

Candidates = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Format:
    """A table is of this format if it has V, J and junction columns, and any of `marks`."""

    name: str
    marks: Candidates = ()
    v_call: Candidates
    j_call: Candidates
    d_call: Candidates = ()
    junction_aa: Candidates
    junction: Candidates = ()
    productive: Candidates = ()
    count: Candidates = ()
    locus: Candidates = ()
    isotype: Candidates = ()
    cell_id: Candidates = ()
    sequence_id: Candidates = ()
    v_identity: Candidates = ()
    # The whole read: the first of these that holds the junction is kept.
    sequence: Candidates = ()
    sequence_aa: Candidates = ()
    # Aligned to each other; they give v_identity where that is blank.
    alignment: Candidates = ()
    germline: Candidates = ()


# Read ahead of a format's own candidates, in any table that has them.
IN_ANY_FORMAT = {"count": ("duplicate_count", "umi_count"), "cell_id": ("cell_id",)}


def _regions(template: str, names: str = "FR1 CDR1 FR2 CDR2 FR3 CDR3 FR4") -> str:
    return "+".join(map(template.format, names.split()))


def _mixcr_calls(gene: str) -> Candidates:
    forms = "all{}HitsWithScore all{}Hits best{}Hit best{}Gene all{}Genes all{}GenesWithScore"
    return tuple(form.format(gene) for form in forms.split())


def _immunoseq_calls(gene: str) -> Candidates:
    version_1 = "{0}_gene+{0}_allele {0}_gene_ties {0}_resolved"
    version_2 = "{0}GeneName+{0}GeneAllele {0}GeneNameTies {0}MaxResolved"
    return tuple(f"{version_1} {version_2}".format(gene).split())


_10X_REGIONS = "fwr1 cdr1 fwr2 cdr2 fwr3 cdr3 fwr4"

_AIRR = Format(
    name="AIRR",
    v_call=("v_call",),
    d_call=("d_call",),
    j_call=("j_call",),
    junction_aa=("junction_aa",),
    junction=("junction",),
    productive=("productive", "FUNCTIONAL"),
    locus=("locus",),
    isotype=("c_call", "isotype", "cregion", "prcons"),
    sequence_id=("sequence_id",),
    v_identity=("v_identity",),
    sequence=("sequence", "SEQUENCE_INPUT", "sequence_alignment", "SEQUENCE_IMGT", "SEQUENCE_VDJ"),
    sequence_aa=("sequence_aa", "sequence_alignment_aa"),
    alignment=("sequence_alignment", "SEQUENCE_IMGT"),
    germline=(
        "germline_alignment",
        "germline_alignment_d_mask",
        "GERMLINE_IMGT",
        "GERMLINE_IMGT_D_MASK",
    ),
    # Tables converted to AIRR often keep these under their old names.
    count=("DUPCOUNT", "Redundancy"),
)
_VDJTOOLS = Format(
    name="VDJtools",
    v_call=("v",),
    d_call=("d",),
    j_call=("j",),
    isotype=("c",),
    junction_aa=("cdr3aa",),
    junction=("cdr3nt",),
    count=("count",),
)

FORMATS = (
    replace(_AIRR, name="OAS", marks=("Redundancy", "ANARCI_status")),
    replace(
        _AIRR, name="Change-O", marks=("FUNCTIONAL", "SEQUENCE_INPUT", "SEQUENCE_IMGT", "DUPCOUNT")
    ),
    _AIRR,
    Format(
        name="MiXCR",
        v_call=_mixcr_calls("V"),
        d_call=_mixcr_calls("D"),
        j_call=_mixcr_calls("J"),
        isotype=_mixcr_calls("C"),
        junction_aa=("aaSeqCDR3", "aaSeqImputedCDR3"),
        junction=("nSeqCDR3", "nSeqImputedCDR3"),
        count=("uniqueMoleculeCount", "uniqueUMICount", "readCount", "cloneCount"),
        cell_id=("tagValueCELL",),
        sequence_id=("cloneId",),
        v_identity=("vBestIdentityPercent",),
        sequence=("targetSequences", _regions("nSeq{}"), _regions("nSeqImputed{}")),
        sequence_aa=(_regions("aaSeq{}"), _regions("aaSeqImputed{}")),
    ),
    Format(
        name="immunoSEQ",
        v_call=_immunoseq_calls("v"),
        d_call=_immunoseq_calls("d"),
        j_call=_immunoseq_calls("j"),
        junction_aa=("amino_acid", "cdr3_amino_acid"),
        productive=("frame_type", "sequenceStatus"),
        count=(
            "templates",
            "count (templates)",
            "count (templates/reads)",
            "count (reads)",
            "reads",
            "seq_reads",
            "count",
        ),
        sequence=("rearrangement", "nucleotide"),
    ),
    Format(
        name="10x",
        marks=("barcode",),
        v_call=("v_gene",),
        d_call=("d_gene",),
        j_call=("j_gene",),
        isotype=("c_gene",),
        locus=("chain",),
        junction_aa=("cdr3",),
        junction=("cdr3_nt",),
        productive=("productive",),
        cell_id=("barcode",),
        sequence_id=("contig_id",),
        sequence=(_regions("{}_nt", _10X_REGIONS),),
        sequence_aa=(_regions("{}", _10X_REGIONS),),
    ),
    replace(_VDJTOOLS, name="TRUST4", marks=("cid",), sequence_id=("cid",)),
    _VDJTOOLS,
)
