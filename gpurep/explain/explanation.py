"""All that explains one classification, as tables."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.checks import settle_numbers
from gpurep.cohort.contrast import Contrast, contrast
from gpurep.errors import InputError
from gpurep.explain import instances
from gpurep.explain.calibration import ALPHA, Rankings
from gpurep.explain.clusters import ModelClusters
from gpurep.explain.findings import Findings
from gpurep.explain.kmers import enriched_kmers
from gpurep.explain.sets import enriched_sets
from gpurep.explain.stability import ranked, usage
from gpurep.features import Repertoires
from gpurep.io.output import AnyPath, write_json, write_table
from gpurep.io.results import read_results
from gpurep.learn.classifying import CONFOUNDED
from gpurep.learn.result import TEXT
from gpurep.motifs.junctions import KnownJunctions
from gpurep.progress import stage
from gpurep_kernels.device import Device

BAGS = ("clusters", "repertoires")
MOST_PERMUTATIONS = 100_000
MORE_TEXT = (
    *("direction", "attribute", "value", "set", "alphabet", "kmer", "residue", "factor"),
    *("junction_aa", "class", "known_junction"),
)


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `explain`. Each frame is also a TSV file; docs/explaining.md has the columns.

    Attributes
    ----------
    summary
        `caution`, which is None only if the model beats chance; counts of findings; and `mil`.
    features, clusters
        Ranked by how often they are selected.
    usage, sets, kmers, mil
        Genes and lengths of the stable clusters; the two enrichments; the MIL model's weights.
    members, carriers
        The junctions of the top clusters, and their reads in each subject.
    """

    summary: dict[str, Any]
    features: pd.DataFrame
    clusters: pd.DataFrame
    usage: pd.DataFrame
    sets: pd.DataFrame
    kmers: pd.DataFrame
    mil: pd.DataFrame
    members: pd.DataFrame
    carriers: pd.DataFrame

    def __repr__(self) -> str:
        return f"Explanation({self.summary['stable_features']:,} stable features)"

    @classmethod
    def read(cls, folder: AnyPath) -> "Explanation":
        """The result that `explain` wrote to a folder."""
        names = [field.name for field in fields(cls)[1:]]
        summary, tables = read_results(folder, names, TEXT + MORE_TEXT, "explain")
        if "known_junction" in (clusters := tables["clusters"]):
            clusters["known_junction"] = (
                clusters["known_junction"].astype("string").replace("", None)
            )
            clusters["mismatches"] = clusters["mismatches"].astype("Int64")
        return cls(summary, **tables)

    def write(self, folder: Path) -> None:
        write_json(self.summary, folder / "summary.json")
        for field in fields(self)[1:]:
            write_table(getattr(self, field.name), folder / f"{field.name}.tsv")


@dataclass(frozen=True)
class Questions:
    """The settings of `explain`."""

    permutations: int = 1000
    bags: str | None = None
    known: KnownJunctions | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        settle_numbers(self, {"permutations": (1, MOST_PERMUTATIONS), "seed": (0, 2**128)})
        if self.bags not in (None, *BAGS):
            raise InputError(f'bags is "{self.bags}"; give clusters or repertoires.')


def is_tested(summary: dict[str, Any]) -> bool:
    """Whether `classify` ran enough permutations to be able to show a signal."""
    return 1 / (summary["permutations"] + 1) <= ALPHA


def beats_chance(summary: dict[str, Any]) -> bool:
    return is_tested(summary) and summary["p_value"] <= ALPHA and summary["auc"] > 0.5


def caution(summary: dict[str, Any]) -> str | None:
    """What to say first, unless `classify`'s summary shows that the model beats chance."""
    auc, p_value = f"AUC {summary['auc']:.2f}", summary["p_value"]
    if beats_chance(summary):
        if not (added := summary.get("covariates")):
            return None
        return (
            f"The p-value includes the covariates. The repertoire alone (AUC "
            f"{added['repertoire_auc']:.2f}) was not tested, so its features may mean little."
        )
    if summary["batch_decides_label"]:
        return f"{CONFOUNDED} The model's features ({auc}) may be those of the batches."
    if not is_tested(summary):
        return (
            f"The model ({auc}) was tested on too few permutations to tell it from chance, so "
            "its features may mean little."
        )
    return (
        f"The model is no better than chance ({auc}, p = {p_value:.2g}), so its features mean "
        "little: noise also has a top of the list."
    )


def explanation_of(findings: Findings, questions: Questions, device: Device) -> Explanation:
    seed, preparation = questions.seed, findings.model.preparation
    design = contrast(findings.store, findings.summary["case"])
    with stage("Explaining", 4) as advance:
        X = preparation.select(Repertoires.load(findings.store))
        found = ModelClusters.of(findings, X, device)
        clusters, rankings = found.table, Rankings.of(found.values, design, seed)
        advance(1)
        sets = enriched_sets(clusters, rankings, questions.permutations, seed, device)
        advance(1)
        kmers = enriched_kmers(clusters, found.nucleotides, rankings)
        advance(1)
        mil: instances.Result | None
        if questions.bags == "repertoires" or (clusters.empty and not questions.bags):
            # Pooling is not linear, so only a real draw hides depth from it.
            drawn = X.then(preparation.depth(device, draw=True))
            mil = instances.of_repertoires(drawn, design, seed, device)
        else:
            mil = instances.of_clusters(clusters, rankings)
        advance(1)

    features = ranked(findings.features, findings.summary["holdouts"]).reset_index(drop=True)
    if questions.known:
        near = questions.known.nearest(pa.array(clusters["consensus"], pa.large_string()), device)
        clusters = clusters.join(questions.known.described(*near))
    summary = {
        "caution": caution(findings.summary),
        "stable_features": int(features["stable"].sum()),
        "stable_clusters": int(clusters["stable"].sum()),
        "significant_sets": int(sets["significant"].sum()),
        "significant_kmers": int(kmers["significant"].sum()),
        "known_clusters": int(clusters["known_junction"].count()) if questions.known else None,
        "permutations": int(questions.permutations),
        "mil": mil[0] if mil else None,
    }
    clusters = clusters.sort_values("rank")
    members = found.members.merge(found.top["rank"], left_on="cluster", right_index=True)
    return Explanation(
        summary,
        features,
        clusters.reset_index(drop=True),
        usage(clusters, X, device),
        sets,
        kmers,
        mil[1] if mil else pd.DataFrame(columns=["residue", "factor", "weight"]),
        members[["rank", "junction_aa"]].sort_values(["rank", "junction_aa"], ignore_index=True),
        _carriers(found, design),
    )


def _carriers(found: ModelClusters, design: Contrast) -> pd.DataFrame:
    classes = pd.Series(np.where(design.is_case, "case", "control"), name="class")
    reads = pd.DataFrame(found.reads, columns=found.top["rank"])
    by_subject = reads.groupby([classes, design.store.samples["subject"]]).sum()
    long = by_subject.melt(value_name="reads", ignore_index=False).reset_index()
    return long[["rank", "class", "subject", "reads"]]
