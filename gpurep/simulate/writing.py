"""The `simulate` command: writes a cohort's tables, sample sheet and truth."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.backend import available_threads, with_limits
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.progress import stage
from gpurep.simulate.cohort import Cohort, Sample
from gpurep.simulate.settings import Scenario

SHEET = "manifest.tsv"


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort: its sample sheet, for `import_`, and what `truth.json` holds."""

    sheet: Path
    truth: dict[str, Any]


@with_limits
def simulate(output: AnyPath, *, force: bool = False, **settings: Any) -> Simulation:
    """Write a cohort of human B-cell repertoires, labelled `case` and `control`, as AIRR tables.

    Parameters
    ----------
    output
        The folder to write; `force` replaces an earlier cohort there.
    settings
        Any of `Scenario`'s. Ten clusters are planted by default; `clusters=0` gives no signal.
    """
    scenario = Scenario(**settings)
    with output_folder(output, force=force) as folder:
        cohort, context = Cohort(scenario), copy_context()  # threads do not inherit the limits
        (folder / "tables").mkdir()

        def write(sample: Sample) -> dict[str, Any]:
            file = f"tables/{sample.name}.tsv"
            context.copy().run(write_table, cohort.tables(sample), folder / file)
            advance(sample.rows)
            label = "case" if sample.is_case else "control"
            batch = {"batch": sample.batch} if scenario.batches > 1 else {}
            return {
                "sample": sample.name,
                "subject": sample.subject,
                "label": label,
                "file": file,
            } | batch

        with (
            stage("Simulating", sum(sample.rows for sample in cohort.samples)) as advance,
            ThreadPoolExecutor(available_threads()) as pool,
        ):
            sheet = pd.DataFrame(pool.map(write, cohort.samples))
        write_table(sheet, folder / SHEET)
        write_json(cohort.truth, folder / "truth.json")
        write_provenance(folder, "simulate", asdict(scenario), [])
    return Simulation(Path(output, SHEET), cohort.truth)
