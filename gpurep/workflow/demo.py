"""The `demo` command: `run` on a small simulated cohort, beside the planted answers."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gpurep.backend import Backend
from gpurep.io.output import AnyPath
from gpurep.motifs.matching import match
from gpurep.simulate import simulate
from gpurep.workflow.study import Study, run

COHORT = {
    "cases": 18,
    "controls": 18,
    "reads": 2000,
    "clusters": 6,
    "motif": "(WHM,-3),(KMN,end-4)",
    "motif_cases": 16,
}


@dataclass(frozen=True)
class Demo:
    """`answers` has a row for each planted signal, with what the study `found` for it."""

    study: Study
    answers: pd.DataFrame


def demo(
    output: AnyPath = "gpurep-demo",
    *,
    seed: int = 0,
    backend: Backend = "auto",
    threads: int | None = None,
    force: bool = False,
) -> Demo:
    """Simulate a cohort into `output`/cohort, and analyse it into `output`/results."""
    cohort = simulate(Path(output, "cohort"), seed=seed, threads=threads, force=force, **COHORT)
    study = run(
        cohort.sheet,
        "case",
        Path(output, "results"),
        seed=seed,
        backend=backend,
        threads=threads,
        force=force,
    )
    shared = study.clusters.members.merge(study.clusters.clusters[["cluster_id", "subjects"]])
    shared = shared.set_index(["v_gene", "j_gene", "junction_aa"])
    rows = []
    for planted in cohort.truth["clusters"]:
        key = planted["v_gene"], planted["j_gene"], planted["junction_aa"]
        found = (
            "cluster {}, in {} subjects".format(*shared.loc[key]) if key in shared.index else "no"
        )
        rows.append((planted["junction_aa"], len(planted["samples"]), found))

    motif = cohort.truth["motif"]
    planted_rows, found = set(match(study.store, motif["motif"], backend="cpu").rows), "no"
    for family in study.motifs.families.query("significant").itertuples() if study.motifs else ():
        if planted_rows.intersection(match(study.store, family.motif, backend="cpu").rows):
            found = f"{family.motif}, in {family.cases} cases, p = {family.p_adjusted:.2g}"
            break
    rows.append((motif["motif"], len(motif["reads"]), found))
    return Demo(study, pd.DataFrame(rows, columns=["planted", "cases", "found"]))
