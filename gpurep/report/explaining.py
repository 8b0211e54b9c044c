"""The `explain` command."""

from gpurep.backend import Backend, resolve, with_limits
from gpurep.explain.explanation import Explanation, Questions, explanation_of
from gpurep.explain.findings import Findings, classify_folder
from gpurep.io.output import AnyPath, output_folder, write_provenance
from gpurep.learn import Classification
from gpurep.learn.result import MODEL_FILE
from gpurep.motifs.junctions import KnownJunctions
from gpurep.store import Store

CORE_SECONDS_A_ROW = 1e-6
REPORT = "report.html"


@with_limits
def explain(
    result: Classification | AnyPath,
    *,
    store: Store | AnyPath | None = None,
    output: AnyPath | None = None,
    known: AnyPath | None = None,
    max_mismatches: int = 1,
    bags: str | None = None,
    permutations: int = 1000,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> Explanation:
    """Find what a classifier's features have in common (Shemesh 2021, 2.5 to 2.10).

    Parameters
    ----------
    result
        A folder that `classify` or `run` wrote, or what `classify` returned.
    store
        The store that was classified. A folder records it, unless it has moved since.
    output
        A folder for the tables, figures and `report.html`; `force` replaces earlier results there.
    known, max_mismatches
        A file of known junctions, and how far from one a cluster's consensus may be.
    bags
        For multiple-instance learning: ``"clusters"``, if the model has any, or ``"repertoires"``.
    permutations
        Shuffles of the ranked list, for set enrichment.
    seed, backend
        One seed gives one result, wherever it is computed.
    """
    junctions = KnownJunctions.read(known, max_mismatches) if known else None
    questions = Questions(permutations, bags and bags.strip().lower(), junctions, seed)
    findings = Findings.of(result, store)
    inputs: list[AnyPath] = [findings.store, *([known] if known else [])]
    if not isinstance(result, Classification):
        inputs.append(classify_folder(result) / MODEL_FILE)
    with output_folder(output, force=force, inputs=inputs) as folder:
        cost = CORE_SECONDS_A_ROW * findings.store.samples["rows"].sum()
        told = explanation_of(findings, questions, resolve(backend, core_seconds=cost))
        if folder:
            from gpurep.report.pages import write_explanation  # Matplotlib is slow to import

            told.write(folder)
            settings: dict = {"permutations": permutations, "bags": bags, "seed": seed}
            settings |= {"known": known, "max_mismatches": max_mismatches} if known else {}
            write_explanation(folder / REPORT, findings, told, settings)
            write_provenance(folder, "explain", settings, inputs)
    return told
