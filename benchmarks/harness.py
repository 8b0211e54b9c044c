"""What the benchmarks share: options, simulated stores, timers and the result table."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import gpurep
from gpurep.backend import available_threads, find_gpu
from gpurep.store import Store

WORK = Path(tempfile.gettempdir(), "gpurep-benchmarks")
# The finding of Apeltsin 2017, in whole reads.
PAPER = {"whole": True, "frameshift": True, "motif_cases": 35, "motif_reads": 104, "clusters": 0}


def options(description: str | None, rows: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=int(rows))
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--work",
        type=Path,
        default=WORK,
        help="where simulated stores are kept between runs",
    )
    return parser


def simulated_store(work: Path, rows: int, **settings: Any) -> Store:
    """A store of about `rows` rows, from 51 cases and 46 controls unless told otherwise."""
    settings = {"cases": 51, "controls": 46} | settings
    name = "_".join(f"{key}-{value}" for key, value in {"rows": rows, **settings}.items())
    path = work / f"{name}.h5"
    if not path.exists():
        reads = rows // (settings["cases"] + settings["controls"])
        cohort = gpurep.simulate(work / name, reads=reads, force=True, **settings)
        gpurep.import_(cohort.sheet, path)
        shutil.rmtree(work / name)
    return Store(path)


def best_time(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least wall time of several runs, so that compiling is left out, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times), result


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak gigabytes of a whole `gpurep` command, start-up included."""
    # A child's peak starts at its parent's size, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "gpurep", *map(str, arguments)]
    seconds, finished = best_time(lambda: subprocess.run(command, capture_output=True), 1)
    if finished.returncode:
        sys.exit(finished.stderr.decode())
    return seconds, int(finished.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(title: str, rows: list[dict[str, Any]], backend: str = "cpu") -> None:
    where = f"{available_threads()} cores of {platform.machine()}, load {os.getloadavg()[0]:.1f}"
    if backend == "gpu":
        where += f"; {find_gpu().description}"
    print(f"\n{title} ({where})")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format), flush=True)
