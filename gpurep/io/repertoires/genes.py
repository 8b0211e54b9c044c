"""Vendors' gene calls as IMGT names."""

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache

from gpurep.io.names import column_key, listed
from gpurep.progress import log

LOCI = ("IGH", "IGI", "IGK", "IGL", "TRA", "TRB", "TRD", "TRG")
_LOCUS_SPELLINGS = {
    spelling: locus
    for locus in LOCI
    for spelling in (locus, locus[2], "V" + locus[2], locus.replace("TR", "TCR"))
}
_SPECIES_SPELLINGS = {"homosapiens": "human", "hs": "human", "hsa": "human"} | {
    "musmusculus": "mouse",
    "mm": "mouse",
    "mmu": "mouse",
}
_TIDYTCELLS_SPECIES = {"human": "homosapiens", "mouse": "musmusculus"}

# An allele has a digit; immunoSEQ writes words, such as "unknown", in its place.
_ALLELE = r"(?:\*([A-Za-z]*\d[\w.-]*))?"
# Of "Homsap IGHV3-23*01 F, or ...", this finds IGHV3-23 and 01.
_CALL = re.compile(
    r"((?:IG[HIKL]|TC?R[ABDG]|TCBD)[VDJ](?:\([IV]+\))?[\w./-]*)" + _ALLELE, re.IGNORECASE
)
# A name from a custom germline set, such as J558.26.116.
_OTHER_CALL = re.compile(r"([A-Za-z][\w./-]*\d[\w./-]*|\d+[A-Za-z][\w./-]*)" + _ALLELE)
_HEAVY_CLASS = re.compile(r"(?<![A-Z])IGH?([MDGAE])(\d[A-C]?|P)?(?![A-Z])")
_OTHER_CONSTANT = re.compile(r"(?:IG[KL]|TR[ABDG])C\d?")


def species_name(text: str) -> str:
    """Return one spelling for a species."""
    key = column_key(text)
    return _SPECIES_SPELLINGS.get(key, key)


@cache
def imgt_genes(species: str) -> frozenset[str]:
    """Return the genes that are known for a species: IG and TR for human, TR for mouse."""
    if species not in _TIDYTCELLS_SPECIES:
        return frozenset()
    import tidytcells

    modules = (tidytcells.tr, tidytcells.ig) if species == "human" else (tidytcells.tr,)
    latin = _TIDYTCELLS_SPECIES[species]
    return frozenset().union(*(module.query(latin, precision="gene") for module in modules))


@lru_cache(maxsize=1 << 16)
def gene_call(text: str, species: str) -> str:
    """Return the first gene in a cell, with its allele if known, or "" if there is none."""
    found = _CALL.search(text) or _OTHER_CALL.match(text)
    if not found:
        return ""
    gene, allele = found.groups()
    if found.re is _CALL:
        gene = _imgt_name(gene.upper(), species)
    if not gene or allele in (None, "0", "00"):  # MiXCR writes *00 for an unknown allele
        return gene
    return f"{gene}*{allele.zfill(2)}"


def gene_of(call: str) -> str:
    """Return a call without its allele."""
    return call.partition("*")[0]


def _imgt_name(gene: str, species: str) -> str:
    gene = re.sub(r"/(?!DV|OR).*", "", gene)  # a tie, as in TCRBV12-03/12-04
    if gene.startswith("TC") or re.search(r"[VDJ-]0\d", gene):
        gene = _from_immunoseq(gene, species)
    gene = re.sub(r"(?<=[\dDN])[-/_]?(DV|OR)(?=\d)", r"/\1", gene)
    # IMGT ends some orphons' names in a small letter.
    gene = re.sub(r"(?<=/OR15-\d)[AB]$", lambda letter: letter[0].lower(), gene)
    return _alpha_delta_genes(species).get(gene, gene)


def _from_immunoseq(gene: str, species: str) -> str:
    """Undo immunoSEQ's padding with zeros, and the -01 that it gives to a family's only gene."""
    gene = gene.replace("TCBD", "TRB").replace("TCR", "TR").replace("_", "-")
    gene = re.sub(r"(?<!\d)0+(?=\d)", "", gene).removesuffix("-X")  # X: any gene of the family
    stems = {name.partition("/DV")[0] for name in imgt_genes(species) if name[:3] == gene[:3]}
    if gene.removesuffix("-1") in stems:
        return gene.removesuffix("-1")
    # A family must not be taken for its first gene.
    return gene if "-" in gene or not stems else ""


@cache
def _alpha_delta_genes(species: str) -> dict[str, str]:
    return {name.partition("/DV")[0]: name for name in imgt_genes(species) if "/DV" in name}


def locus_name(text: str) -> str:
    """Return the locus that a cell names (IGH for H, VH or igh), or ""."""
    return _LOCUS_SPELLINGS.get(text.strip().upper(), "")


@lru_cache(maxsize=1 << 16)
def isotype_name(text: str) -> str:
    """Return the first constant gene or class in a cell (IGHG for IgG), or ""."""
    text = text.upper()
    if heavy := _HEAVY_CLASS.search(text):
        return f"IGH{heavy[1]}{heavy[2] or ''}"
    other = _OTHER_CONSTANT.search(text)
    return other[0] if other else ""


def warn_of_unknown_genes(calls: Iterable[str], species: Collection[str]) -> None:
    """Name the genes that IMGT lacks, which are often a sign of the wrong species."""
    if unlisted := sorted(name for name in species if not imgt_genes(name)):
        log.warning("gpurep has no gene list for %s, so names are not checked.", listed(unlisted))
        return
    known = frozenset().union(*map(imgt_genes, species))
    unlisted_loci = set(LOCI) - {gene[:3] for gene in known}
    genes = {gene for gene in map(gene_of, calls) if gene[:3] not in unlisted_loci}
    if unknown := sorted(genes - known):
        log.warning(
            "These genes are kept, but are not in the IMGT list for %s (see --species): %s",
            listed(sorted(species)),
            listed(unknown),
        )
