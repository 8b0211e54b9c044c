"""What the benchmarks share: options, timers and the result table."""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.backend import available_threads, find_gpu

WORK = Path(tempfile.gettempdir(), "gpurep-benchmarks")


class CommandFailed(Exception):
    """A timed command ended with an error."""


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


def best_time(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least wall time of several runs, so that compiling is left out, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times), result


def watched(
    command: Sequence[object], seconds: float = math.inf, gigabytes: float = math.inf
) -> dict[str, Any]:
    """A command's `seconds` and peak `gigabytes`, and why it was `stopped` if it passed a limit."""
    stopwatch = [sys.executable, Path(__file__).with_name("stopwatch.py"), seconds, gigabytes]
    finished = subprocess.run(list(map(str, [*stopwatch, *command])), capture_output=True)
    if finished.returncode:
        raise CommandFailed(f"{' '.join(map(str, command))}\n{finished.stderr.decode()[-3000:]}")
    return json.loads(finished.stdout)


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak gigabytes of a whole `gpurep` command, start-up included."""
    used = watched([sys.executable, "-m", "gpurep", *arguments])
    return used["seconds"], used["gigabytes"]


def report(title: str, rows: list[dict[str, Any]], backend: str = "cpu") -> None:
    where = f"{available_threads()} cores of {platform.machine()}, load {os.getloadavg()[0]:.1f}"
    if backend == "gpu":
        where += f"; {find_gpu().description}"
    print(f"\n{title} ({where})")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format), flush=True)
