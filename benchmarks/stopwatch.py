"""Runs a command within limits, and prints its time and peak memory as JSON.

    python stopwatch.py SECONDS GIGABYTES COMMAND...

A child's peak starts at its parent's size, which is why this small process stands in between.
"""

import json
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

POLL_SECONDS = 0.2


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def gigabytes(members: list[psutil.Process]) -> float:
    """Workers' shared pages count once, where the system can tell."""
    if len(members) > 1 and sys.platform == "linux":
        return sum(member.memory_full_info().pss for member in members) / 1e9
    return sum(member.memory_info().rss for member in members) / 1e9


def main(most_seconds: float, most_gigabytes: float, command: list[str]) -> None:
    started, peak, ended, stopped = time.perf_counter(), 0.0, [], None
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def wait() -> None:
        child.wait()
        ended.append(time.perf_counter())

    waiter = threading.Thread(target=wait)
    waiter.start()
    while waiter.join(POLL_SECONDS) or waiter.is_alive():
        with suppress(psutil.Error):
            members = family(psutil.Process(child.pid))
            peak = max(peak, gigabytes(members))
            if time.perf_counter() - started > most_seconds:
                stopped = f"over {most_seconds:g} s"
            elif peak > most_gigabytes:
                stopped = f"over {most_gigabytes:.0f} GB"
            for member in members if stopped else ():
                with suppress(psutil.Error):
                    member.kill()
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak = max(peak, largest * (1 if sys.platform == "darwin" else 1024) / 1e9)
    print(json.dumps({"seconds": ended[0] - started, "gigabytes": peak, "stopped": stopped}))
    sys.exit(child.returncode != 0 and not stopped)


if __name__ == "__main__":
    main(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
