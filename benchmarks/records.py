"""The committed results: a file for each machine, with the latest run of each job and size."""

import json
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import psutil

from gpurep.backend import available_threads, find_gpu

FOLDER = Path(__file__).with_name("results")


def hardware(backend: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = re.sub(r"\((R|TM)\)", "", named[1]) if named else platform.machine()
    cores = f"{available_threads()} cores of {processor}"
    return f"{find_gpu().description.split(',')[0]} and {cores}" if backend == "gpu" else cores


def save(backend: str, job: str, size: str, cases: dict[str, list[dict[str, Any]]]) -> None:
    name = hardware(backend)
    path = FOLDER / f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')}.json"
    runs = json.loads(path.read_text())["runs"] if path.exists() else {}
    runs.setdefault(job, {})[size] = {
        "command": " ".join(["python -m benchmarks", *sys.argv[1:]]),
        "python": platform.python_version(),
        "load": round(os.getloadavg()[0], 1),
        "cases": cases,
    }
    memory = round(psutil.virtual_memory().total / 2**30)
    text = json.dumps({"hardware": name, "memory_gb": memory, "runs": runs}, indent=1)
    text = re.sub(r"(?<=: )\d+\.\d{4,}", lambda number: f"{float(number[0]):.3g}", text)
    FOLDER.mkdir(exist_ok=True)
    path.write_text(
        re.sub(r'\{\s+"tool"[^}]*\}', lambda row: " ".join(row[0].split()), text) + "\n"
    )


def machines() -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]
