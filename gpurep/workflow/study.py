"""The `run` command: from a sample sheet to every analysis that applies, and a report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gpurep.backend import Backend, resolve, with_limits
from gpurep.clustering import Clusters, cluster
from gpurep.clustering.linkage import check_threshold
from gpurep.cohort.contrast import contrast
from gpurep.errors import InputError
from gpurep.explain.explanation import Explanation, Questions, explanation_of
from gpurep.explain.findings import Findings
from gpurep.io.output import AnyPath, output_folder, write_json, write_provenance, write_table
from gpurep.learn import classify
from gpurep.learn.classifying import PERMUTATIONS
from gpurep.learn.counts import check_count
from gpurep.learn.result import Classification, discard_explanation
from gpurep.motifs import search
from gpurep.motifs.junctions import KnownJunctions
from gpurep.motifs.settings import LEAST_PERMUTATIONS
from gpurep.progress import log
from gpurep.report.explaining import REPORT
from gpurep.report.pages import write_study
from gpurep.store import Filters, Store, import_, info

STORE = "store.h5"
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
    motifs: search.MotifSearch | None
    skipped: dict[str, str]
    seconds: dict[str, float]


@dataclass
class _Steps:
    """Times each step, and notes those that do not apply to the cohort."""

    seconds: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def step(self, name: str, optional_for: Store | None = None) -> Iterator[None]:
        log.info("Running %s", name)
        started = time.perf_counter()
        try:
            yield
        except InputError as error:
            # Settings were checked first, so what is left is the cohort's doing, or the disk's.
            if optional_for is None or isinstance(error.__cause__, OSError):
                raise
            reason = str(error).replace(str(optional_for.path), STORE).removeprefix(f"{STORE}: ")
            self.skipped[name] = reason[0].upper() + reason[1:]
            log.warning("Skipped %s: %s", name, reason)
        else:
            self.seconds[name] = round(time.perf_counter() - started, 2)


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
    inputs, steps = [sheet, *([known] if known else [])], _Steps()
    with output_folder(output, force=force, inputs=inputs) as folder:
        with steps.step("import"):
            store = import_(sheet, folder / STORE, species=species).select(filters)
            design = contrast(store, case, control)  # refuse an unknown label before long work
            write_table(info(store), folder / "samples.tsv")
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum()
        device = resolve(backend, core_seconds=cost)
        shared: dict = {"control": control, "seed": seed, "backend": device}
        classified = told = found = None
        with steps.step("cluster"):
            clustering: dict = {"threshold": threshold, "min_subjects": min_subjects}
            clusters = cluster(store, output=folder / "cluster", backend=device, **clustering)
        with steps.step("classify", optional_for=store):
            tests = PERMUTATIONS if permutations is None else permutations
            testing: dict = {"holdouts": holdouts, "permutations": tests}
            classified = classify(store, case, output=folder / "classify", **testing, **shared)
        if classified:
            with steps.step("explain"):
                told = explanation_of(Findings.of(classified, design.store), questions, device)
                (folder / "explain").mkdir()
                told.write(folder / "explain")
        if motifs:
            with steps.step("motifs", optional_for=store):
                shared["permutations"] = permutations and max(permutations, LEAST_PERMUTATIONS)
                found = search.motifs(store, case, output=folder / "motifs", **shared)

        study = Study(Path(output), store, clusters, classified, told, found, **vars(steps))
        settings: dict = {"case": design.case, "control": control, "species": species}
        settings |= {name: value for name, value in asdict(filters).items() if value}
        settings |= clustering | testing | {"motifs": motifs, "seed": seed, "backend": device.name}
        settings |= {"known": known, "max_mismatches": max_mismatches} if known else {}
        with steps.step("report"):
            write_study(folder / REPORT, study, design, settings, device)
        _write_summary(study, folder)
        write_provenance(folder, "run", settings, [*inputs, store])
    discard_explanation(Path(output, "classify"))
    return replace(study, store=Store(Path(output, STORE)).select(filters))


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
    write_json(summary, folder / "summary.json")
