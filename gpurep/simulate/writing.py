"""The `simulate` command: writes a cohort's tables, sample sheet and truth."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.backend import available_threads, spread, threads_that_fit, with_limits, worker_count
from gpurep.backend.threads import side_by_side
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.progress import stage
from gpurep.simulate.cohort import Cohort, Sample
from gpurep.simulate.settings import Scenario

SHEET = "manifest.tsv"
BYTES_A_THREAD = 150_000_000
SAMPLES_A_THREAD = 8  # in each lot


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
        cohort = Cohort(scenario)
        (folder / "tables").mkdir()
        samples, size = cohort.samples, SAMPLES_A_THREAD * available_threads()
        size = min(size, -(-len(samples) // worker_count() ** 2))
        lots = [samples[first : first + size] for first in range(0, len(samples), size)]
        with stage("Simulating", sum(sample.rows for sample in samples)) as advance:
            for rows in spread(partial(_write_tables, cohort, folder.absolute()), lots):
                advance(rows)
        sheet = pd.DataFrame(_sheet_row(sample, scenario) for sample in samples)
        write_table(sheet, folder / SHEET)
        write_json(cohort.truth, folder / "truth.json")
        write_provenance(folder, "simulate", asdict(scenario), [])
    return Simulation(Path(output, SHEET), cohort.truth)


def _write_tables(cohort: Cohort, folder: Path, samples: list[Sample]) -> int:
    def write(sample: Sample) -> int:
        write_table(cohort.tables(sample), folder / _file(sample))
        return sample.rows

    return sum(side_by_side(write, samples, threads_that_fit(BYTES_A_THREAD)))


def _file(sample: Sample) -> str:
    return f"tables/{sample.name}.tsv"


def _sheet_row(sample: Sample, scenario: Scenario) -> dict[str, Any]:
    label = "case" if sample.is_case else "control"
    row = {"sample": sample.name, "subject": sample.subject, "label": label, "file": _file(sample)}
    return row | ({"batch": sample.batch} if scenario.batches > 1 else {})
