"""The `run` command: from a sample sheet to every analysis that applies."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpurep.backend import Backend, resolve
from gpurep.clustering import Clusters, cluster
from gpurep.clustering.linkage import check_threshold
from gpurep.cohort.contrast import contrast
from gpurep.errors import InputError
from gpurep.io.output import AnyPath, output_folder, write_provenance, write_table
from gpurep.learn import classify
from gpurep.learn.result import Classification
from gpurep.motifs import search
from gpurep.progress import log
from gpurep.store import Filters, Store, import_, info

STORE = "store.h5"
CORE_SECONDS_A_ROW = 5e-5


@dataclass(frozen=True)
class Study:
    """The results of `run`. An analysis that did not apply is None, and `skipped` says why."""

    store: Store
    clusters: Clusters
    classification: Classification | None
    motifs: search.MotifSearch | None
    skipped: dict[str, str] = field(default_factory=dict)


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
    permutations: int = 199,
    motifs: bool = True,
    seed: int = 0,
    backend: Backend = "auto",
    threads: int | None = None,
    force: bool = False,
) -> Study:
    """Import a cohort, then cluster it, classify it and search it for motifs.

    `output` gets `store.h5`, `samples.tsv`, `summary.json`, and the folders that `cluster`,
    `classify` and `motifs` write. The other parameters are theirs and `import_`'s.

    Parameters
    ----------
    filters
        Applied to every analysis; the store keeps all reads.
    motifs
        Whether to search for motifs, which is the slowest step on whole reads.
    """
    check_threshold(threshold)
    with output_folder(output, force=force, inputs=[sheet]) as folder:
        log.info("Importing %s", sheet)
        store = import_(sheet, folder / STORE, species=species, threads=threads)
        store = store.select(filters or Filters())
        contrast(store, case, control)  # refuse an unknown label before any long work
        write_table(info(store), folder / "samples.tsv")
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum()
        device, skipped = resolve(backend, threads, core_seconds=cost), {}

        def attempt(name: str, analysis: Callable[..., Any], **options: Any) -> Any:
            log.info("Running %s", name)
            try:
                shared = {"control": control, "seed": seed, "backend": device, "threads": threads}
                return analysis(store, case, output=folder / name, **shared, **options)
            except InputError as error:
                skipped[name] = str(error).replace(str(store.path), str(Path(output, STORE)))
                log.warning("Skipped %s: %s", name, skipped[name])
                return None

        log.info("Running cluster")
        clusters = cluster(
            store,
            threshold=threshold,
            min_subjects=min_subjects,
            output=folder / "cluster",
            backend=device,
        )
        classification = attempt("classify", classify, holdouts=holdouts, permutations=permutations)
        found = attempt("motifs", search.motifs, permutations=permutations) if motifs else None
        study = Study(store, clusters, classification, found, skipped)
        _write_summary(study, folder)
        settings = {"case": case, "control": control, "species": species, "seed": seed}
        write_provenance(folder, "run", settings, [sheet, store])
    return replace(study, store=Store(Path(output, STORE)).select(store.filters))


def _write_summary(study: Study, folder: Path) -> None:
    summary = {
        **(study.classification.summary if study.classification else {}),
        "clusters": len(study.clusters.cluster_table),
        "significant_motif_families": study.motifs and study.motifs.summary["significant_families"],
        "skipped": study.skipped,
    }
    text = json.dumps(summary, indent=2, ensure_ascii=False)
    (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
