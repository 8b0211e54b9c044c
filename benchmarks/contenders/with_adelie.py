# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["adelie>=1.1", "threadpoolctl"]
# ///
"""adelie's lasso paths, a fold on each core."""

from pathlib import Path

import adelie
import numpy as np
from protocol import on_all_cores, serve, timed
from threadpoolctl import threadpool_limits

TOLERANCE = 1e-10  # breaches the optimality conditions about as much as gpurep's default


def lasso(out: Path, problem: str, loss: str) -> None:
    def fit(rows: np.ndarray) -> np.ndarray:
        y = is_case[rows].astype(x.dtype)
        state = adelie.grpnet(
            x.compress(rows, axis=1).T,
            adelie.glm.gaussian(2 * y - 1) if loss == "squared" else adelie.glm.binomial(y),
            lmda_path=penalties.astype(x.dtype),
            tol=TOLERANCE,
            early_exit=False,
            progress_bar=False,
        )
        return state.betas[-1].toarray()[0]

    given = np.load(problem)
    x, is_case, penalties = given["x"], given["is_case"], given["penalties"]
    with threadpool_limits(1), timed():
        betas = on_all_cores(fit, given["training"])
    np.save(out / "answer.npy", betas)


if __name__ == "__main__":
    serve(f"adelie {adelie.__version__}", lasso)
