"""Kills `gpurep run` at random moments, and checks that it ends as an unbroken run does."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gpurep
from benchmarks.harness import options, report


def results(folder: Path) -> dict[Path, object]:
    """Each result file's content, less timings, and less the dates in HDF5 files."""
    found: dict[Path, object] = {}
    for file in folder.rglob("[!.]*.*"):
        name = file.relative_to(folder)
        if file.name == "provenance.json":
            found[name] = json.loads(file.read_bytes())["settings"]
        elif file.name == "store.h5":
            found[name] = gpurep.Store(file).checksum
        elif file.name == "model.h5":
            found[name] = gpurep.predict(file, folder / "store.h5").to_csv()
        else:
            timings = rb'(?s)Timings.*?</table>|"seconds": \{.*?\}'
            found[name] = re.sub(timings, b"", file.read_bytes())
    return found


def main() -> None:
    parser = options(__doc__, rows=1e5)
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    work, chance = args.work / "kills", random.Random(args.seed)
    shutil.rmtree(work, ignore_errors=True)
    sheet = gpurep.simulate(work / "cohort", reads=args.rows // 30, seed=args.seed).sheet
    command = [sys.executable, "-m", "gpurep", "run", sheet, "--case", "case"]
    command += ["--backend", args.backend, "-o"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    subprocess.run([*command, work / "compiling"], check=True, **quiet)
    started = time.perf_counter()
    subprocess.run([*command, work / "unbroken"], check=True, **quiet)
    whole, expected = time.perf_counter() - started, results(work / "unbroken")
    kills = studies = 0
    while kills < args.kills:
        out, studies = work / f"broken-{studies}", studies + 1
        while True:
            with subprocess.Popen([*command, out], **quiet) as process:
                try:
                    if process.wait(chance.uniform(0, 0.6 * whole) if kills < args.kills else None):
                        sys.exit(f"The run into {out} failed.")
                    break
                except subprocess.TimeoutExpired:
                    process.send_signal(chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT]))
                    kills += 1
            if (out / "provenance.json").exists() and results(out) != expected:
                sys.exit(f"{out} looks finished, and is not.")
        if results(out) != expected:
            sys.exit(f"{out} differs from the unbroken run.")
    row = {"kills": kills, "studies": studies, "files": len(expected), "unbroken s": whole}
    report("Every study ended with the unbroken run's files", [row], args.backend)


if __name__ == "__main__":
    main()
