"""How the results were made, in words that a paper can borrow."""

import platform
from importlib import metadata
from typing import Any

import pandas as pd

from gpurep.explain.calibration import RELABELLINGS
from gpurep.report.page import Block, Section, Table
from gpurep.version import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "matplotlib")
MODELS = {
    "default": "a logistic blend of gene usage, CDR3 k-mers, Atchley factors (Atchley 2005), "
    "shared clusters and their burden (Emerson 2017)",
    "shemesh": "L2 logistic regression on cluster frequencies, chosen by random forests and "
    "recursive elimination (Shemesh 2021)",
    "mil": "multiple-instance logistic regression on the Atchley factors (Atchley 2005) of CDR3 "
    "3-mers (Ostmeyer 2017)",
}


def of_clusters(threshold: float, count: int, subjects: int) -> str:
    return (
        "Junctions of one V gene, J gene and length were clustered by complete linkage at "
        f"{threshold:.0%} mismatches (Shemesh 2021); {count:,} clusters occur in at least "
        f"{subjects} subjects."
    )


def of_classifier(summary: dict[str, Any], shuffles: int) -> str:
    depth = "as sequenced" if summary["depth"] == "raw" else "at equal depth"
    tested = (
        f", and tested against {summary['permutations']:,} permutations of the labels that kept "
        "subjects and batches intact (Phipson and Smyth 2010)"
    )
    joined = ", together with covariates" if summary["covariates"] else ""
    return (
        f"Samples were classified {depth} by {MODELS[summary['preset']]}{joined}. "
        "The model was measured "
        f"on {summary['holdouts']:,} stratified holdouts of whole subjects"
        f"{tested if summary['permutations'] else ''}. Features were ranked by how often they were "
        "selected (Shemesh 2021). Genes and lengths were tested by set enrichment with "
        f"{shuffles:,} permutations (Subramanian 2005), and k-mers of nucleotides, amino acids and "
        "conjoint classes (Shen 2007) by Fisher's exact test (Benjamini and Hochberg 1995 for the "
        f"FDR); both were checked against {RELABELLINGS} permutations of the labels (Westfall and "
        "Young 1993). Multiple-instance learning followed Ostmeyer 2017."
    )


MOTIFS = (
    "Position-specific gapped motifs (Apeltsin 2017) were searched for exhaustively, with "
    "p-values adjusted for the whole search."
)


def methods(
    sentences: list[str], settings: dict[str, Any], seconds: dict[str, float] | None = None
) -> Section:
    versions = {"gpurep": __version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in LIBRARIES}
    stated = {name: str(value) for name, value in settings.items() if value is not None}
    blocks: list[Block] = [
        " ".join([f"Repertoires were analysed with gpurep {__version__}.", *sentences]),
        Table("Settings", _pairs(stated, "setting", "value"), "provenance.json", half=True),
        Table("Versions", _pairs(versions, "software", "version"), half=True),
    ]
    if seconds:
        blocks.append(Table("Timings", _pairs(seconds, "step", "seconds"), half=True))
    return Section("Methods", blocks)


def _pairs(values: dict[str, Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(values.items(), columns=list(columns))
