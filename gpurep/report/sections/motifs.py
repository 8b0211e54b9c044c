"""The motif families that are significant. The others are no findings, and are only counted."""

import pandas as pd

from gpurep.explain.calibration import ALPHA
from gpurep.motifs.notation import Motif
from gpurep.motifs.search import MotifSearch
from gpurep.report.page import Block, Note, Section, Table
from gpurep.report.sections import chart, counted

MOST_DRAWN = 10
COLUMNS = [
    *("family", "motif", "cases", "controls", "reads", "p_adjusted", "depth_p", "gene_usage_p"),
    "follows_batch",
]


def in_brief(found: MotifSearch) -> str:
    significant = _significant(found)
    if significant.empty:
        return "No motif is significant."
    best = significant.iloc[0]
    return (
        f"{counted(len(significant), 'motif family is', 'motif families are')} significant. "
        f"The best, {best['motif']}, is in {counted(best['cases'], 'case')} and "
        f"{counted(best['controls'], 'control')} (adjusted p = {best['p_adjusted']:.2g})."
    )


def motifs(found: MotifSearch) -> Section:
    significant = _significant(found)
    blocks: list[Block] = [in_brief(found)]
    if others := len(found.families) - len(significant):
        blocks = [
            f"{in_brief(found)} The search also met {counted(others, 'family', 'families')} that "
            "chance could produce; motifs/families.tsv lists them, but they are no findings."
        ]
    if significant.empty:
        return Section("Motifs", blocks)
    for row in significant[:MOST_DRAWN].itertuples():
        if pd.notna(row.follows_batch):
            text = f'The carriers of family {row.family} follow batch "{row.follows_batch}".'
            blocks.append(Note(text, "warning"))
        if row.depth_p < ALPHA:
            text = f"The carriers of family {row.family} differ in depth (p = {row.depth_p:.2g})."
            blocks.append(Note(text, "warning"))
    drawn = significant[:MOST_DRAWN]
    sites = [
        (row.family, "end" if site.from_end else "start", site.offset, site.letters)
        for row in drawn.itertuples()
        for site in Motif.parse(row.motif).sites
    ]
    shown = significant.reindex(columns=COLUMNS).dropna(axis=1, how="all")
    blocks += [
        Table("Significant families", shown, "motifs/families.tsv"),
        chart(
            "motifs",
            "Along the sequence",
            "Each family's best motif. The junction is shaded.",
            pd.DataFrame(sites, columns=["family", "anchor", "offset", "residues"]),
        ),
        chart(
            "motif_depth",
            "Carriers against depth",
            "A mark is a subject. If filled marks gather on the right, depth may explain them.",
            found.carriers[found.carriers["family"].isin(drawn["family"])],
        ),
    ]
    return Section("Motifs", blocks)


def _significant(found: MotifSearch) -> pd.DataFrame:
    return found.families[found.families["significant"].astype(bool)]
