"""Time and peak memory of whole commands as cohorts grow, budgets shrink and workers are added.

python -m benchmarks.scaling --rows 1e6 1e7 --commands cluster classify -- --memory 4GB

What follows `--` is given to each command.
"""

import argparse
import re
import shutil
import sys
from pathlib import Path

from benchmarks.harness import WORK, report, run_command
from gpurep.backend import available_threads

MOTIF = "(CAR,0),(FDY,end-3)"


def commands(folder: Path) -> dict[str, list[object]]:
    store, case = folder / "store.h5", ("--case", "case")
    return {
        "import": ["import", folder / "cohort" / "manifest.tsv", "-o", store],
        "neighbors": ["neighbors", store, "-o", folder / "pairs.tsv"],
        "cluster": ["cluster", store, "-o", folder / "cluster"],
        "classify": ["classify", store, *case, "-o", folder / "classify"],
        "predict": ["predict", folder / "classify", store, "-o", folder / "predicted.tsv"],
        "explain": ["explain", folder / "classify"],
        "match": ["match", store, MOTIF, "-o", folder / "matches.tsv"],
        "motifs": ["motifs", store, *case, "-o", folder / "motifs"],
    }


def main() -> None:
    own, _, passed = " ".join(sys.argv[1:]).partition(" -- ")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=float, default=[1e5, 1e6])
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--commands", nargs="+", default=list(commands(WORK)))
    parser.add_argument("--work", type=Path, default=WORK)
    args = parser.parse_args(own.split())
    for rows in map(int, args.rows):
        folder = args.work / f"scaling-{rows}-{args.subjects}"
        wanted = dict.fromkeys(["import"] * (not (folder / "store.h5").exists()) + args.commands)
        if "import" in wanted:
            _simulate(folder / "cohort", rows, args.subjects)
        for name in wanted:
            seconds, peak = run_command(*commands(folder)[name], "--force", *_for(name, passed))
            shutil.rmtree(folder / "cohort", ignore_errors=True)
            row = {"command": name, "rows": rows, "seconds": seconds, "peak GB": peak}
            report(f"{args.subjects} subjects {passed}", [row])


def _simulate(folder: Path, rows: int, subjects: int) -> None:
    sizes = ["--cases", subjects // 2, "--controls", subjects - subjects // 2]
    workers = ["--workers", available_threads()] if rows >= 5e7 else []
    run_command("simulate", "-o", folder, *sizes, "--reads", rows // subjects, "--force", *workers)


def _for(name: str, passed: str) -> list[str]:
    """Importing has no backend."""
    return re.sub(r"--backend \w+" if name == "import" else "$", "", passed).split()


if __name__ == "__main__":
    main()
