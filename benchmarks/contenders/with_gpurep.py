"""gpurep's API. A first, untimed call loads its modules and kernels, as a peer's imports do."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from protocol import serve, timed

import gpurep
from gpurep.backend import resolve
from gpurep.io.output import write_table


def warm(call: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    call(*arguments, **settings)
    with timed():
        return call(*arguments, **settings)


def neighbors(out: Path, store: str, radius: int, genes: bool, backend: str) -> None:
    warm(gpurep.neighbors, store, max_mismatches=radius, ignore_genes=not genes, backend=backend)


def linkage(out: Path, store: str, threshold: float, backend: str) -> None:
    warm(gpurep.cluster, store, threshold=threshold, backend=backend)


def load(out: Path, sheet: str) -> None:
    warm(gpurep.import_, sheet, out / "store.h5", force=True)


def classify(out: Path, sheet: str, folds: int, backend: str) -> None:
    def study() -> None:
        store = gpurep.import_(sheet, out / "store.h5", force=True)
        gpurep.classify(store, "case", holdouts=folds, permutations=0, backend=backend)

    warm(study)


def holdouts(out: Path, problem: str, backend: str) -> None:
    from scipy import sparse

    from gpurep.learn.elimination import EliminationLearner, Selection
    from gpurep.learn.evaluation import describe

    def scores() -> np.ndarray:
        unfiltered = np.zeros(x.shape[1], np.int64), np.zeros(x.shape[1])
        matrix, subjects = sparse.csc_array(x), np.arange(len(x))
        learner = EliminationLearner(matrix, subjects, *unfiltered, Selection(), resolve(backend))
        return describe(learner, np.where(trained, is_case, -1).astype(np.int8)).scores

    x, is_case, trained = np.load(problem).values()
    np.save(out / "answer.npy", warm(scores))


def enrichment(out: Path, problem: str, backend: str) -> None:
    import pandas as pd

    from gpurep.explain.sets import set_enrichment

    table = pd.DataFrame(dict(np.load(problem)))
    found = warm(
        set_enrichment, table.pop("importance").to_numpy(), table, 1000, 0, resolve(backend)
    )
    np.save(out / "answer.npy", found["es"].to_numpy(float))


def match(out: Path, store: str, motifs: list[str], backend: str) -> None:
    warm(gpurep.match, store, motifs, backend=backend)


def motifs(out: Path, store: str, backend: str) -> None:
    warm(gpurep.motifs, store, "case", preset="haystack", direction="case", backend=backend)


def qc(out: Path, prefix: str, filters: dict[str, float], backend: str) -> None:
    warm(gpurep.grs.qc, prefix, output=out / "result", force=True, backend=backend, **filters)


def score(out: Path, prefix: str, weights: str, backend: str) -> None:
    warm(gpurep.grs.score, prefix, weights, output=out / "result.tsv", force=True, backend=backend)


def related(out: Path, prefix: str, backend: str) -> None:
    pairs = warm(gpurep.grs.related, prefix, max_ibd=0.2, thin=None, backend=backend)
    write_table(pairs, out / "result.tsv")


def pca(out: Path, prefix: str, backend: str) -> None:
    found = warm(gpurep.grs.pca, prefix, thin=None, backend=backend)
    write_table(found.components, out / "result.tsv")


def lasso(out: Path, problem: str, loss: str, backend: str) -> None:
    from gpurep_kernels.genotypes.path import Path as LassoPath

    def betas() -> np.ndarray:
        words = device.put(given["words"])
        fits = LassoPath(device, words, given["tables"], given["is_case"], given["training"], loss)
        for penalty in given["penalties"]:
            fits.solve(float(penalty))
        return device.get(fits.betas)

    device, saved = resolve(backend), np.load(problem)
    given = {name: saved[name] for name in saved if name != "x"}
    np.save(out / "answer.npy", warm(betas))


if __name__ == "__main__":
    repertoires = neighbors, linkage, load, classify, holdouts, enrichment, match, motifs
    serve(f"gpurep {gpurep.__version__}", *repertoires, qc, score, related, pca, lasso)
