"""The `demo grs` command: every step of a risk score, on a simulated cohort."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpurep import grs
from gpurep.backend import Backend, resolve, with_limits
from gpurep.grs.evaluation import Evaluation
from gpurep.grs.training import Trained
from gpurep.io.output import PROVENANCE, AnyPath, output_folder, write_provenance, write_table
from gpurep.report import grs as pages
from gpurep.report.page import write_page

COHORT = {"people": 3000, "variants": 6000, "populations": 2, "relatives": 10}
COMMAND = "demo grs"
CORE_SECONDS = 20


@dataclass(frozen=True)
class GrsDemo:
    """A `trained` score, and its test in `everyone` held out and in DQ2.5 `carriers`."""

    trained: Trained
    everyone: Evaluation
    carriers: Evaluation
    report: Path


@with_limits
def grs_demo(
    output: AnyPath = "gpurep-demo-grs",
    *,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> GrsDemo:
    """Simulate, clean and type a cohort; train on two thirds of it, and test on the rest.

    An earlier demo in `output` is replaced; anything else there needs `force`.
    """
    with output_folder(output, force=force or _holds_a_demo(Path(output))) as folder:
        on: dict[str, Any] = {"backend": resolve(backend, core_seconds=CORE_SECONDS)}
        made = grs.simulate(folder / "cohort", seed=seed, **COHORT, **on)
        cleaned = grs.qc(made.genotypes, output=folder / "clean", components=10, **on)
        cohort, status = cleaned.genotypes, folder / "clean.fam"
        groups = made.truth.assign(population="population " + made.truth["population"].astype(str))
        ancestry = grs.pca(cohort, groups=groups, **on)
        types = grs.hla(cohort, output=folder / "hla.tsv")

        is_held = np.arange(len(cohort.people)) % 3 == 0
        training, held = cohort.with_people(~is_held), cohort.with_people(is_held)
        settings = {"seed": seed, "repeats": 3, "penalties": 20, "smallest": 0.03, **on}
        trained, scores = {}, {}
        for name, people in {
            "GRS": training,
            "GRS-DQ2.5": grs.load(training, hla=types, subgroup="DQ2.5"),
        }.items():
            trained[name] = grs.train(people, **settings)
            write_table(trained[name].weights, folder / f"{name}.weights.tsv")
            scored = grs.score(held, trained[name].weights, output=folder / f"{name}.tsv", **on)
            scores[name] = scored.scores
        everyone = grs.evaluate({"GRS": scores["GRS"]}, status, hla=types, seed=seed)
        carriers = grs.evaluate(scores, status, hla=types, subgroup="DQ2.5", seed=seed)
        sections = [
            pages.evaluation_section(carriers, "Held-out DQ2.5 carriers", "carriers-"),
            pages.evaluation_section(everyone, "Everyone held out"),
            pages.training_section(trained["GRS"]),
            pages.ancestry_section(ancestry),
            pages.quality_section(cleaned),
        ]
        write_page(folder / pages.PAGE, "A genomic risk score", "On simulated genotypes", sections)
        write_provenance(folder, COMMAND, {"seed": seed}, [])
    return GrsDemo(trained["GRS"], everyone, carriers, Path(output, pages.PAGE))


def _holds_a_demo(output: Path) -> bool:
    try:
        return json.loads((output / PROVENANCE).read_bytes())["command"] == COMMAND
    except (OSError, ValueError, KeyError):
        return False
