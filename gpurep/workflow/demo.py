"""The `demo` command: `run` on a small simulated cohort, beside the planted answers."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gpurep.backend import Backend, with_limits
from gpurep.io.output import PROVENANCE, AnyPath, recorded_paths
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


@with_limits
def demo(
    output: AnyPath = "gpurep-demo",
    *,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> Demo:
    """Simulate a cohort into `output`/cohort, and analyse it into `output`/results.

    An earlier demo in `output` is replaced; anything else there needs `force`.
    """
    force = force or _holds_a_demo(Path(output))
    cohort = simulate(Path(output, "cohort"), seed=seed, force=force, **COHORT)
    study = run(
        cohort.sheet,
        "case",
        Path(output, "results"),
        seed=seed,
        backend=backend,
        force=force,
    )
    assert study.explanation is not None  # the cohort is large enough to classify
    members = study.explanation.members.merge(study.explanation.clusters)
    rows = []
    for planted in cohort.truth["clusters"]:
        found = "no"
        for cluster in members[members["junction_aa"] == planted["junction_aa"]][:1].itertuples():
            found = f"the model's cluster {cluster.rank}, in {cluster.cases} cases"
        rows.append((planted["junction_aa"], len(planted["samples"]), found))

    motif = cohort.truth["motif"]
    planted_rows, found = set(match(study.store, motif["motif"], backend="cpu").rows), "no"
    for family in study.motifs.families.query("significant").itertuples() if study.motifs else ():
        if planted_rows.intersection(match(study.store, family.motif, backend="cpu").rows):
            found = f"{family.motif}, in {family.cases} cases, p = {family.p_adjusted:.2g}"
            break
    rows.append((motif["motif"], len(motif["reads"]), found))
    return Demo(study, pd.DataFrame(rows, columns=["planted", "cases", "found"]))


def _holds_a_demo(output: Path) -> bool:
    """Whether the cohort there has the demo's settings, and the results are of that cohort."""
    cohort, results = output / "cohort", output / "results"
    try:
        settings = json.loads((cohort / PROVENANCE).read_bytes())["settings"]
        if results.exists():
            sheet = json.loads((results / PROVENANCE).read_bytes())["inputs"][0]
            if recorded_paths(results, sheet)[0].resolve().parent != cohort.resolve():
                return False
    except (OSError, ValueError, KeyError):
        return False
    return COHORT.items() <= settings.items()
