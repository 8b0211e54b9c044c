"""Reads what is known of people's DQA1 and DQB1: from tables, SNP2HLA's markers or tag SNPs.

Each reader gives `fid`, `iid` and the copies of the alleles in `COUNTS`, or NaN.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs.alleles import OTHER_STRAND
from gpurep.grs.genotypes import Genotypes
from gpurep.grs.people import read_people, rows_of
from gpurep.io.names import listed
from gpurep.io.tables import TableSource, name_of, numbers
from gpurep.progress import log

GENES = ("dqa1", "dqb1")
COUNTS = {
    "a02": ("dqa1", "02"),
    "a03": ("dqa1", "03"),
    "a05": ("dqa1", "05"),
    "b02": ("dqb1", "02"),
    "b0301": ("dqb1", "03:01"),
    "b0302": ("dqb1", "03:02"),
}
# Monsuur 2008: each tag's allele and the other, on the forward strand.
TAGS = {
    "rs2187668": "TC",  # DQ2.5
    "rs7454108": "CT",  # DQ8
    "rs4639334": "AG",  # DQ7
    "rs7775228": "CT",  # DQ2.2 and DQ4
    "rs2395182": "TG",  # DQ2.2, among others
    "rs4713586": "GA",  # DQ4
}
MARKER = re.compile(r"HLA_(DQ[AB]1)[_*](\d\d):?(\d{2,3})?", re.IGNORECASE)
ALLELE = re.compile(
    r"(?:(?:HLA-)?(DQ[AB]1)[*_ ]?|\*)?(\d{1,2})(?::?(\d\d|xx)|:(\d{1,3}))?(?::\d+)*[GP]?",
    re.IGNORECASE,
)


def from_tables(sources: Sequence[TableSource], min_probability: float) -> pd.DataFrame:
    """A laboratory's table of both genes, or HIBAG's table for each."""
    genes: dict[str, pd.DataFrame] = {}
    for source in sources:
        for gene, table in _genes_of(source, min_probability).items():
            if gene in genes:
                raise InputError(
                    f"{name_of(source)} gives {gene.upper()} again. Give one table for each gene."
                )
            genes[gene] = table
    if lacking := [gene.upper() for gene in GENES if gene not in genes]:
        raise InputError(
            f"{listed(map(name_of, sources))}: there are no types of {listed(lacking)}. "
            "Give the columns DQA1_1, DQA1_2, DQB1_1 and DQB1_2, or HIBAG's two files with "
            "the gene in each one's name."
        )
    alpha, beta = genes["dqa1"], genes["dqb1"]
    places = rows_of(beta, alpha, "The table of DQA1")
    beta.loc[places >= 0, ["fid", "iid"]] = alpha[["fid", "iid"]].to_numpy()[places[places >= 0]]
    table = alpha.merge(beta, "left").pipe(
        lambda left: pd.concat([left, beta[places < 0]], ignore_index=True)
    )
    for name, (gene, allele) in COUNTS.items():
        pair = [table[f"{gene}_{copy}"].fillna("") for copy in (1, 2)]
        # "03" may or may not be 03:02, and "" may be anything.
        unsure = [each.isin(["", allele[:2]]) & (each != allele) for each in pair]
        copies = sum((each + ":").str.startswith(allele + ":").astype(float) for each in pair)
        table[name] = np.where(unsure[0] | unsure[1], np.nan, copies)
    return table


def _genes_of(source: TableSource, min_probability: float) -> dict[str, pd.DataFrame]:
    table, name, found = read_people(source), name_of(source), {}
    for gene in GENES:
        columns = [key for key in table if re.fullmatch(rf"(hla)?{gene}(allele)?[12ab]?", key)]
        last = re.findall("dq[ab]1", name.lower())[-1:]
        if not columns and last == [gene]:
            columns = [key for key in ("allele1", "allele2") if key in table]
        if not columns:
            continue
        cells = table[columns]
        if len(columns) == 1:
            cells = cells[columns[0]].str.split(r"\s*[/,;+]\s*|\s+", regex=True, expand=True, n=1)
        pair = cells.set_axis(range(cells.shape[1]), axis=1).reindex(columns=[0, 1]).fillna("")
        if "prob" in table:
            pair.loc[~(numbers(table["prob"]) >= min_probability)] = ""
        alleles = {
            f"{gene}_{copy + 1}": [
                _allele(cell, gene, f"{name}, row {row}") for row, cell in pair[copy].items()
            ]
            for copy in (0, 1)
        }
        found[gene] = table[["fid", "iid"]].assign(**alleles)
    return found


def _allele(cell: str, gene: str, place: str) -> str:
    """An allele's first two fields. A spreadsheet may have made 05:01 into 501 or 05:01:00."""
    if cell in ("", "0", "-9"):
        return ""
    parts = ALLELE.fullmatch(cell)
    if not parts or (parts[1] or gene).lower() != gene or not 1 <= int(parts[2]) <= 6:
        raise InputError(
            f'{place}: "{cell}" is no allele of {gene.upper()}. Write it like 05:01, or blank it.'
        )
    second = parts[3] or parts[4] or "xx"
    return parts[2].zfill(2) + ("" if second.lower() == "xx" else f":{second.zfill(2)}")


def from_markers(cohort: Genotypes) -> pd.DataFrame | None:
    """SNP2HLA's markers of presence, if the genotypes have them for both genes."""
    ids = cohort.variants["id"]
    found = {
        row: MARKER.fullmatch(ids[row])
        for row in np.flatnonzero(ids.str.upper().str.startswith("HLA_DQ"))
    }
    markers = {row: parts for row, parts in found.items() if parts}
    if {parts[1].lower() for parts in markers.values()} != {*GENES}:
        return None
    chosen = cohort.with_variants(np.array(list(markers)))
    present = np.where(chosen.variants[["allele1", "allele2"]].eq("P").any(axis=None), "P", "T")
    first, second = (chosen.variants[f"allele{side}"] for side in (1, 2))
    # PLINK writes 0 for an allele that nobody has.
    is_first = ((first == present) | (first == "0") & (second != present)).to_numpy(bool)[:, None]
    copies = np.where(is_first, chosen.dosages(), 2 - chosen.dosages())
    genes, firsts, seconds = np.array(
        [(m[1].lower(), m[2], m[3] or "") for m in markers.values()]
    ).T
    table = cohort.people[["fid", "iid"]].copy()
    for name, (gene, allele) in COUNTS.items():
        is_short = len(allele) == 2 and ((genes == gene) & (seconds == "")).any()
        level = (genes == gene) & ((seconds == "") == is_short)
        own = level & (firsts == allele[:2]) & ((seconds == allele[3:]) | (len(allele) == 2))
        # Unless the gene's markers add up to two alleles, one of them is not known.
        table[name] = np.where(copies[level].sum(axis=0) == 2, copies[own].sum(axis=0), np.nan)
    return table


def tag_copies(cohort: Genotypes) -> dict[str, np.ndarray]:
    """Each person's copies of each tag allele, on either strand; NaN without a call."""
    tags = cohort.with_variants(cohort.variants["id"].isin(list(TAGS)).to_numpy())
    if tags.variants.empty:
        raise InputError(
            f"{cohort.name} has neither SNP2HLA's markers nor any of the tag SNPs {listed(TAGS)}. "
            "Impute the types with HIBAG or SNP2HLA, and give its output."
        )
    copies = dict.fromkeys(TAGS, np.full(len(cohort.people), np.nan))
    for tag, dosages in zip(tags.variants.itertuples(), tags.dosages(), strict=True):
        forward = TAGS[tag.id]
        for own, other in map(tuple, (forward, forward.translate(OTHER_STRAND))):
            if {tag.allele1, tag.allele2} <= {own, other, "0"}:
                copies[tag.id] = (
                    dosages if tag.allele1 == own or tag.allele2 == other else 2 - dosages
                )
    if lacking := [name for name, values in copies.items() if np.isnan(values).all()]:
        log.warning("Tag SNPs not found, so some types are unknown: %s", listed(lacking))
    return copies
