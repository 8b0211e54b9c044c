"""The `run` command: from a sample sheet to every analysis that applies, and a report."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from gpurep.backend import Backend, resolve, with_limits
from gpurep.checks import check_count
from gpurep.clustering import Clusters, cluster
from gpurep.clustering.linkage import check_threshold
from gpurep.cohort.contrast import Contrast, contrast
from gpurep.errors import CohortError, InputError
from gpurep.explain.explanation import Explanation, Questions, explanation_of
from gpurep.explain.findings import Findings
from gpurep.io.output import (
    PROVENANCE,
    AnyPath,
    checksum_of,
    output_folder,
    write_json,
    write_provenance,
    write_table,
)
from gpurep.learn import classify
from gpurep.learn.classifying import PERMUTATIONS
from gpurep.learn.result import Classification, discard_explanation
from gpurep.motifs import search
from gpurep.motifs.junctions import KnownJunctions
from gpurep.motifs.search import MotifSearch
from gpurep.motifs.settings import LEAST_PERMUTATIONS
from gpurep.progress import log
from gpurep.report.explaining import REPORT
from gpurep.report.pages import write_study
from gpurep.store import Filters, Store, import_, info
from gpurep.store.importing import input_files
from gpurep.workflow.journal import Journal, stamp
from gpurep_kernels.device import Device

STORE, SAMPLES, SUMMARY = "store.h5", "samples.tsv", "summary.json"
CORE_SECONDS_A_ROW = 5e-5
MOST_HOLDOUTS, MOST_PERMUTATIONS = 100_000, 9999


@dataclass(frozen=True)
class Study:
    """The results of `run`. An analysis that did not apply is None, and `skipped` says why."""

    folder: Path
    store: Store
    clusters: Clusters
    classification: Classification | None
    explanation: Explanation | None
    motifs: MotifSearch | None
    skipped: dict[str, str]
    seconds: dict[str, float]


@with_limits
def run(
    sheet: AnyPath,
    case: str,
    output: AnyPath,
    *,
    control: str | None = None,
    species: str = "human",
    filters: Filters | None = None,
    threshold: float = 0.15,
    min_subjects: int = 2,
    holdouts: int | None = None,
    permutations: int | None = None,
    motifs: bool = True,
    known: AnyPath | None = None,
    max_mismatches: int = 1,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> Study:
    """Import a cohort; cluster, classify and explain it; search it for motifs; and report.

    `output` gets `report.html` and its `figures`, `store.h5`, `samples.tsv`, `summary.json`, and a
    folder for each analysis. The other parameters are the analyses' and `import_`'s.

    Steps that an earlier call finished with the same inputs and settings are kept, whether it was
    interrupted or not. `force` allows the others to replace a finished run's results.

    Parameters
    ----------
    filters
        Applied to every analysis; the store keeps all reads.
    permutations
        For the classifier and the motif search, which raises a number below 39, but not 0, to 39.
        By default 199, except that the motif search of a very large cohort rests on a bound.
    motifs
        Whether to search for motifs, which is the slowest step on whole reads.
    """
    _check_settings(threshold, min_subjects, holdouts, permutations)
    junctions = KnownJunctions.read(known, max_mismatches) if known else None
    questions, filters = Questions(known=junctions, seed=seed), filters or Filters()
    resolve("cpu" if backend == "auto" else backend)
    inputs: list[AnyPath] = [sheet, *([known] if known else [])]
    with output_folder(output, force=force, inputs=inputs, resume=True) as folder:
        journal = Journal(folder, Path(output), force)
        store = _imported(journal, sheet, species).select(filters)
        try:
            design = contrast(store, case, control)  # refuse an unknown label before long work
        except InputError as error:  # the user knows the sheet, and not the hidden store
            raise InputError(str(error).replace(str(store.path), str(sheet))) from None
        device = resolve(backend, core_seconds=CORE_SECONDS_A_ROW * store.samples["rows"].sum())
        analyses = _Analyses(journal, store, device)
        clustering: dict = {"threshold": threshold, "min_subjects": min_subjects}
        clusters = analyses.run("cluster", cluster, Clusters.read, clustering)

        shared: dict = {"case": case, "control": control, "seed": seed}
        tests = PERMUTATIONS if permutations is None else permutations
        testing: dict = {"holdouts": holdouts, "permutations": tests}
        classified = analyses.run("classify", classify, Classification.read, shared | testing)
        told = classified and analyses.explain(classified, design, questions, known, max_mismatches)
        shared["permutations"] = permutations and max(permutations, LEAST_PERMUTATIONS)
        found = analyses.run("motifs", search.motifs, MotifSearch.read, shared) if motifs else None

        entries = journal.entries.items()
        skipped = {name: entry.skipped for name, entry in entries if entry.skipped}
        seconds = {name: entry.seconds for name, entry in entries if not entry.skipped}
        study = Study(Path(output), store, clusters, classified, told, found, skipped, seconds)
        settings: dict = {"case": design.case, "control": control, "species": species}
        settings |= {name: value for name, value in asdict(filters).items() if value}
        settings |= clustering | testing | {"motifs": motifs, "seed": seed, "backend": device.name}
        settings |= {"known": known, "max_mismatches": max_mismatches} if known else {}
        _report(journal, study, design, settings, [*inputs, store], device)
        journal.tidy()
        if "classify" in journal.redone:
            discard_explanation(Path(output, "classify"))
    if not analyses.is_fresh["cluster"]:  # its tables are read when asked for, and have moved
        study = replace(study, clusters=Clusters.read(Path(output, "cluster")))
    return replace(study, store=Store(Path(output, STORE)).select(filters))


def _imported(journal: Journal, sheet: AnyPath, species: str) -> Store:
    path = journal.work / STORE
    # A file's change time, unlike its modification time, cannot be set back by a copy.
    files = [(f.absolute(), stamp(f), f.stat().st_ctime_ns) for f in input_files(sheet, species)]

    def do() -> None:
        import_(sheet, path, species=species)

    # The analyses depend on the store's checksum, so touching a file repeats only the import.
    journal.step("import", [files, species], [STORE], do, is_result=False)
    return Store(path)


@dataclass
class _Analyses:
    """Runs each analysis into its own folder, or reads what an earlier run left there."""

    journal: Journal
    store: Store
    device: Device
    is_fresh: dict[str, bool] = field(default_factory=dict)

    def run(
        self,
        name: str,
        analysis: Callable[..., Any],
        read: Callable[[Path], Any],
        settings: dict[str, Any],
        *,
        depends: Any = None,
    ) -> Any:
        """The result, or None if the analysis does not suit the cohort."""
        folder, made = self.journal.work / name, []

        def do() -> str | None:
            try:
                made.append(analysis(self.store, output=folder, backend=self.device, **settings))
            except CohortError as error:
                reason = str(error).replace(str(self.store.path), STORE).removeprefix(f"{STORE}: ")
                return reason[0].upper() + reason[1:]
            return None

        facts = [self.store.checksum, asdict(self.store.filters), settings, depends]
        if reason := self.journal.step(name, facts, [name], do).skipped:
            log.warning("Skipped %s: %s", name, reason)
            return None
        self.is_fresh[name] = bool(made)
        return made[0] if made else read(folder)

    def explain(
        self,
        classified: Classification,
        design: Contrast,
        questions: Questions,
        known: AnyPath | None,
        max_mismatches: int,
    ) -> Explanation:
        def explain(_: Store, output: Path, backend: Device) -> Explanation:
            told = explanation_of(Findings.of(classified, design.store), questions, backend)
            output.mkdir()
            told.write(output)
            return told

        junctions = known and [checksum_of(known), max_mismatches]
        depends = [self.journal.entries["classify"].digest, junctions]
        return self.run("explain", explain, Explanation.read, {}, depends=depends)


def _report(
    journal: Journal,
    study: Study,
    design: Contrast,
    settings: dict[str, Any],
    inputs: list[AnyPath],
    device: Device,
) -> None:
    folder, samples = journal.work, info(study.store)

    def do() -> None:
        started = time.perf_counter()
        write_table(samples, folder / SAMPLES)
        write_study(folder / REPORT, study, design, settings, device)
        study.seconds["report"] = round(time.perf_counter() - started, 2)
        _write_summary(study, folder)
        write_provenance(folder, "run", settings, inputs)

    analyses = {name: each.digest for name, each in journal.entries.items() if name != "import"}
    sheet = [Path(inputs[0]).absolute(), checksum_of(inputs[0])]
    depends = [analyses, samples.to_csv(), sheet, settings | {"backend": None}]
    outputs = [REPORT, "figures", SAMPLES, SUMMARY, PROVENANCE]
    # Where the analyses are the same, only what the report says of the inputs can differ.
    is_result = {*journal.entries, "report"} != journal.published.keys()
    entry = journal.step("report", depends, outputs, do, is_result=is_result)
    study.seconds.setdefault("report", entry.seconds)


def _check_settings(
    threshold: float, min_subjects: int, holdouts: int | None, permutations: int | None
) -> None:
    check_threshold(threshold)
    check_count("min_subjects", min_subjects, 1, 10**6)
    if holdouts is not None:
        check_count("holdouts", holdouts, 1, MOST_HOLDOUTS)
    if permutations is not None:
        check_count("permutations", permutations, 0, MOST_PERMUTATIONS)


def _write_summary(study: Study, folder: Path) -> None:
    summary = {
        **(study.classification.summary if study.classification else {}),
        "clusters": study.clusters.cluster_pieces.rows,
        "significant_motif_families": study.motifs and study.motifs.summary["significant_families"],
        "skipped": study.skipped,
        "seconds": study.seconds,
    }
    write_json(summary, folder / SUMMARY)
