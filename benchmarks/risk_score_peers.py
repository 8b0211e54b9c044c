"""Fits cross-validated paths with adelie or skglm, for `benchmarks.risk_scores`.

It imports nothing of gpurep, since adelie may need an environment of its own.
"""

import sys
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config


def fit(
    peer: str, loss: str, folder: Path, fold: int, tolerance: float
) -> tuple[float, np.ndarray]:
    """The seconds of one fold's path, without loading or compiling, and its last betas."""
    given = np.load(folder / "problem.npz")
    rows, penalties = given["training"][fold], given["penalties"]
    x = np.asfortranarray(np.load(folder / "x.npy", mmap_mode="r")[:, rows].T)
    y = given["labels"][rows].astype(x.dtype)
    if peer == "adelie":
        import adelie

        glm = adelie.glm.gaussian(y) if loss == "squared" else adelie.glm.binomial((y + 1) / 2)
        started = time.perf_counter()
        state = adelie.grpnet(
            x,
            glm,
            lmda_path=penalties.astype(x.dtype),
            tol=tolerance,
            early_exit=False,
            progress_bar=False,
        )
        return time.perf_counter() - started, state.betas[-1].toarray()[0]
    from skglm import Lasso, SparseLogisticRegression

    model = (Lasso if loss == "squared" else SparseLogisticRegression)(warm_start=True)
    x, y = x.astype(float, order="F"), y.astype(float)
    model.set_params(alpha=penalties[0]).fit(x, y)
    started = time.perf_counter()
    for penalty in penalties:
        model.set_params(alpha=penalty, tol=tolerance * penalty).fit(x, y)
    return time.perf_counter() - started, model.coef_.ravel()


if __name__ == "__main__":
    peer, loss, folder, cores, tolerance = sys.argv[1:]
    with parallel_config("loky", inner_max_num_threads=1):
        jobs = (
            delayed(fit)(peer, loss, Path(folder), fold, float(tolerance))
            for fold in range(int(cores))
        )
        seconds, betas = zip(*Parallel(int(cores))(jobs), strict=True)
    np.savez(Path(folder, "peer.npz"), seconds=np.mean(seconds), betas=betas[0])
