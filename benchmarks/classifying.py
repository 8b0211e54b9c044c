"""The paper's holdout beside scikit-learn, and `classify` from sheet to summary."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import gpurep
from benchmarks.harness import best_time, options, report, run_command
from gpurep.backend import available_threads, resolve
from gpurep.learn.elimination import EliminationLearner, Selection
from gpurep.learn.evaluation import describe
from gpurep.learn.metrics import auc

FEATURES = 20_000


def frequencies(is_case: np.ndarray, density: float, random: np.random.Generator) -> np.ndarray:
    """Counts over uneven depths, with a weak signal in one feature in fifty."""
    rates = density * random.lognormal(-0.5, 1, FEATURES)
    folds = np.where(is_case[:, None] & (np.arange(FEATURES) % 50 == 0), 1.6, 1)
    return random.poisson(rates * folds) / random.uniform(1, 3, (len(is_case), 1))


def peer_holdout(
    x: np.ndarray, is_case: np.ndarray, trained: np.ndarray
) -> tuple[float, np.ndarray]:
    def run() -> np.ndarray:
        z, y = StandardScaler().fit(x[trained]).transform(x), is_case[trained]
        training = z[trained]
        importances = sum(
            RandomForestClassifier(100).fit(training[rows], y[rows]).feature_importances_
            for rows, _ in StratifiedKFold(10).split(training, y)
        )
        top = np.argsort(importances)[-1000:]
        model = RFE(LogisticRegression(), n_features_to_select=300).fit(training[:, top], y)
        return model.decision_function(z[:, top])

    return best_time(run, 1)


def paper_holdouts(samples: int, density: float, holdouts: int, backend: str, seed: int) -> dict:
    random, cores = np.random.default_rng(seed), available_threads()
    is_case = np.arange(samples) % 2 == 0
    x = frequencies(is_case, density, random)
    trained = random.permuted(np.tile(np.arange(samples) < 0.8 * samples, (holdouts, 1)), axis=1)
    roles = np.where(trained, is_case, -1).astype(np.int8)

    # One holdout on each core at once, timed inside the workers.
    peers = Parallel(cores)(delayed(peer_holdout)(x, is_case, rows) for rows in trained[:cores])
    peer = np.mean([seconds for seconds, _ in peers]) * holdouts / len(peers)

    def ours(roles: np.ndarray) -> np.ndarray:
        unfiltered = np.zeros(FEATURES, np.int64), np.zeros(FEATURES)
        matrix, subjects = sparse.csc_array(x), np.arange(samples)
        learner = EliminationLearner(matrix, subjects, *unfiltered, Selection(), resolve(backend))
        return describe(learner, roles).scores

    ours(roles[:1])
    seconds, scores = best_time(partial(ours, roles), 1)
    held = ~trained[:cores]
    return {
        "samples": samples,
        "nonzero": np.mean(x > 0),
        "holdouts": holdouts,
        "gpurep s": seconds,
        "scikit-learn s": peer,
        "ratio": peer / seconds,
        "gpurep AUC": auc(scores[:cores], is_case, held).mean(),
        "peer AUC": auc(np.array([own for _, own in peers]), is_case, held).mean(),
    }


def whole_job(subjects: int, reads: int, backend: str, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as work:
        sizes = {"cases": subjects // 2, "controls": subjects - subjects // 2, "reads": reads}
        sheet, store = (
            gpurep.simulate(Path(work, "c"), seed=seed, **sizes).sheet,
            Path(work, "s.h5"),
        )
        importing, _ = run_command("import", sheet, "-o", store)
        command = "classify", store, "--case", "case", "--backend", backend, "--force"
        run_command(*command, "-o", Path(work, "out"), "--holdouts", 1, "--permutations", 0)
        seconds, peak = run_command(*command, "-o", Path(work, "out"))
    return sizes | {"import s": importing, "classify s": seconds, "peak GB": peak}


def main() -> None:
    parser = options(__doc__, rows=92 * 2000)
    parser.add_argument("--subjects", type=int, default=92, help="of the whole job")
    parser.add_argument("--holdouts", type=int, default=40)
    parser.add_argument("--large", action="store_true", help="also 600 samples, and a dense matrix")
    parser.add_argument("--only", choices=["holdouts", "job"])
    args = parser.parse_args()
    if args.only != "job":
        jobs = [(92, 0.3, args.holdouts)]
        if args.large:
            jobs += [(92, 20.0, args.holdouts), (600, 0.3, max(2, args.holdouts // 5))]
        rows = [paper_holdouts(*job, args.backend, args.seed) for job in jobs]
        report(f"The paper's holdout on {FEATURES:,} features", rows, args.backend)
    if args.only != "holdouts":
        row = whole_job(args.subjects, args.rows // args.subjects, args.backend, args.seed)
        report("Sheet to summary, with defaults", [row], args.backend)


if __name__ == "__main__":
    main()
