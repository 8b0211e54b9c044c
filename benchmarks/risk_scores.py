"""Time risk scores beside adelie, skglm and PLINK, on simulated genotypes."""

import shutil
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import brentq

from benchmarks.harness import best_time, options, report, run_command
from gpurep import grs
from gpurep.backend import available_threads, resolve
from gpurep.grs.training import standardized
from gpurep.io.output import write_table
from gpurep_kernels.genotypes import path as paths
from gpurep_kernels.genotypes.packing import count_calls, slots_of, unpack

FOLDS = 10
# Each tool's tolerance, for about the same breach: gpurep's default, then adelie's.
TOLERANCES = (
    {"gpurep": paths.TOLERANCE, "adelie": 1e-10, "skglm": paths.TOLERANCE},
    {"gpurep": 0.03, "adelie": 1e-7},
)
FILTERS = ["--autosome", "--mind", 0.1, "--geno", 0.1, "--hwe", 5e-6, "--maf", 0.01, "--make-bed"]


def cohort(given: Any) -> Path:
    prefix = given.work / f"genotypes-{given.people}-{given.rows}-{given.seed}"
    if not Path(f"{prefix}.bed").exists():
        size = {
            "people": given.people,
            "variants": given.rows,
            "causal": min(200, given.rows // 500),
        }
        grs.simulate(prefix, populations=2, seed=given.seed, backend=given.backend, **size)
    return prefix


def violation(x: np.ndarray, y: np.ndarray, betas: np.ndarray, loss: str, l1: float) -> float:
    """The largest breach of the optimality conditions, as a share of the penalty."""
    scores = betas[betas != 0] @ x[betas != 0].astype(float)

    def slopes(intercept: float) -> np.ndarray:
        return paths._loss(np, loss, y, scores + intercept)[1]

    gradient = x @ slopes(brentq(lambda b: slopes(b).sum(), -20, 20)).astype(x.dtype) / len(y)
    return float(
        np.where(betas == 0, abs(gradient) - l1, abs(gradient - l1 * np.sign(betas))).max() / l1
    )


def path(given: Any, prefix: Path) -> None:
    """Peers run one fold on each core, and that time is scaled up to all folds."""
    device, genotypes, cores = resolve("cpu"), grs.load(prefix), available_threads()
    words, is_case = genotypes.words(device), genotypes.people["status"].to_numpy() == 2
    tables = standardized(count_calls(device, words, np.ones((1, len(is_case)), bool))[0])[0]
    training = np.arange(len(is_case)) % FOLDS != np.arange(FOLDS)[:, None]
    x = unpack(device, words, tables.astype(np.float32))[:, slots_of(len(is_case))]
    np.save(given.work / "x.npy", x)
    x, labels, rows = x[:, training[0]], 2.0 * is_case - 1, []

    def solve(loss: str, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        fits = paths.Path(device, words, tables, is_case, training, loss, tolerance=tolerance)
        penalties = fits.largest * np.geomspace(1, 0.01, 31)[1:]
        for l1 in penalties:
            fits.solve(float(l1))
        return penalties, fits.betas[0]

    for tolerances, loss in product(TOLERANCES, paths.LOSSES):
        (_, own_tolerance), *peers = tolerances.items()
        seconds, (penalties, betas) = best_time(partial(solve, loss, own_tolerance), 2)
        found = {"gpurep": (seconds, betas)}
        np.savez(given.work / "problem.npz", training=training, labels=labels, penalties=penalties)
        for peer, tolerance in peers if loss != "hinge" else ():
            script = Path(__file__).with_name("risk_score_peers.py")
            command = [given.peers, script, peer, loss, given.work, min(cores, FOLDS), tolerance]
            if (done := subprocess.run(list(map(str, command)), capture_output=True)).returncode:
                print(f"{peer} did not run: {done.stderr.decode().splitlines()[-1]}")
                continue
            theirs = np.load(given.work / "peer.npz")
            found[peer] = theirs["seconds"] * max(1, FOLDS / cores), theirs["betas"]
        for tool, (own, betas) in found.items():
            breach = violation(x, labels[training[0]], betas, loss, penalties[-1])
            rows.append(
                {
                    "loss": loss,
                    "tool": tool,
                    "seconds": own,
                    "ratio": own / seconds,
                    "breach": breach,
                }
            )
    report(f"{FOLDS} folds x 30 penalties, {genotypes}", rows)


def plink(program: str, prefix: Path, *flags: object) -> float:
    if not shutil.which(program):
        return np.nan
    kept = ["--allow-no-sex", "--keep-allele-order"] * (program == "plink1.9")
    command = [program, "--bfile", prefix, *kept, *flags, "--threads", available_threads()]
    command = list(map(str, [*command, "--out", f"{prefix}-plink"]))
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 1)[0]


def commands(given: Any, prefix: Path) -> None:
    weights, out, rows = given.work / "weights.tsv", given.work / "out", []
    table = grs.load(prefix).variants[["id", "allele1"]]
    write_table(table.assign(weight=np.random.default_rng(0).normal(size=len(table))), weights)
    same = {"rounds": 0, "max_ibd": 1, "differential": 0}  # what PLINK's one command does
    for job, settings, flags in (
        ("qc", same, FILTERS),
        ("score", {"weights": weights}, ["--score", weights, 1, 2, 3, "header"]),
    ):
        call = partial(getattr(grs, job), prefix, output=out, force=True, backend="cpu", **settings)
        row = {"job": job, "API": best_time(call, 2)[0]}
        typed = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        row["command"], row["peak GB"] = run_command(
            "grs", job, prefix, "-o", out, "--force", *typed
        )
        rows.append(row | {name: plink(name, prefix, *flags) for name in ("plink1.9", "plink2")})
    report(f"Seconds, for a bed file of {Path(f'{prefix}.bed').stat().st_size / 1e9:.2f} GB", rows)


def pairs(given: Any, prefix: Path) -> None:
    """With --plink-share, PLINK gets that share of the variants, then thrice it: a line to all."""
    on = {"thin": None, "backend": given.backend}
    small = grs.simulate(people=300, variants=100, backend="cpu").genotypes
    grs.related(small, max_ibd=0.5, **on), grs.pca(small, **on)  # compile
    ours = {
        "IBD": best_time(lambda: grs.related(prefix, max_ibd=0.2, **on), 1)[0],
        "50 components": best_time(lambda: grs.pca(prefix, components=50, **on), 1)[0],
    }
    report(f"All variants of {grs.load(prefix)}", [ours], given.backend)
    jobs = {
        "IBD": ("plink1.9", "--genome", "--min", 0.4),
        "relationship matrix alone": ("plink2", "--make-rel", "triangle", "bin4"),
    }
    if (share := given.plink_share) == 1:
        jobs["50 components"] = ("plink2", "--pca", 50)
    for job, (program, *flags) in jobs.items():
        if share == 1:
            report(f"{program}: {job}", [{"seconds": plink(program, prefix, *flags)}])
            continue
        one, three = (plink(program, prefix, "--thin", n * share, *flags) for n in (1, 3))
        whole = one + (three - one) * (1 - share) / (2 * share)
        report(f"{program}: {job}", [{"the share": one, "three times it": three, "all": whole}])


def train(given: Any, prefix: Path) -> None:
    out = given.work / "trained"
    seconds, peak = run_command(
        "grs", "train", prefix, "-o", out, "--force", "--backend", given.backend
    )
    steps = len((out / "path.tsv").read_text().splitlines()) - 1
    row = {"seconds": seconds, "peak GB": peak, "penalties": steps}
    report(f"grs train with defaults, {grs.load(prefix)}", [row], given.backend)


def main() -> None:
    parts = {part.__name__: part for part in (path, commands, pairs, train)}
    parser = options(__doc__, rows=20_000)
    parser.add_argument("--people", type=int, default=2000, help="--rows are the variants")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--peers", default=sys.executable, help="a Python with adelie and skglm")
    parser.add_argument("--plink-share", type=float, default=1.0)
    given = parser.parse_args()
    prefix = cohort(given)
    for name in given.only:
        parts[name](given, prefix)


if __name__ == "__main__":
    main()
