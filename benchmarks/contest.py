"""Runs gpurep and its peers on one case, each in its own process, and compares their answers."""

import json
import math
import operator
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import WORK, CommandFailed, run_command, watched
from gpurep.backend import available_threads

CONTENDERS = Path(__file__).with_name("contenders")
MEMORY_SHARE = 0.25  # of the machine's, that a peer may take
REPEAT_BELOW_SECONDS = 0.6  # a run this short is mostly noise, so the better of two counts


@dataclass(frozen=True)
class Peer:
    """The script `contenders/with_<script>.py`, and the module or program that it needs."""

    name: str
    script: str
    module: str | None = None
    program: str | None = None
    variant: str | None = None


@dataclass(frozen=True)
class Case:
    """One task on one input.

    Attributes
    ----------
    task, given
        The function to call in each contender's script, and its arguments.
    commands
        The gpurep commands that do the task, given an output folder; none if it has no command.
    answer, agree
        Reads a contender's answer from its folder; and tells whether gpurep's agrees with a peer's.
    shown
        What the table says of an answer, where answers may rightly differ.
    """

    title: str
    task: str
    given: dict[str, Any]
    commands: Callable[[Path], list[list[object]]] | None
    peers: Sequence[Peer]
    answer: Callable[[Path], Any]
    agree: Callable[[Any, Any], bool] = operator.eq
    shown: Callable[[Any], str] | None = None
    patience: float = 1  # times the usual time limit


def contest(case: Case, backend: str, limit: float) -> list[dict[str, Any]]:
    """A row for gpurep and one for each peer. Those whose answers differ have `disagrees`."""
    out = _empty_folder()
    # First the API, whose untimed first call also leaves the kernels compiled for the command.
    ours = _run_script(sys.executable, "gpurep", case, out, {"backend": backend})
    ours["whole"] = None
    if case.commands:
        out = _empty_folder()
        on = ["--backend", backend]
        runs = [run_command(*each, *on * (each[0] != "import")) for each in case.commands(out)]
        ours |= {"whole": sum(run[0] for run in runs), "gigabytes": max(run[1] for run in runs)}
    answer = case.answer(out)
    rows = [{"tool": "gpurep", **ours, "answer": case.shown and case.shown(answer)}]
    for peer in case.peers:
        out = _empty_folder()
        row = {"tool": peer.name, **_run_peer(peer, case, out, limit * case.patience)}
        if not row.get("stopped"):
            theirs = case.answer(out)
            row["disagrees"] = not case.agree(answer, theirs)
            row["answer"] = case.shown and case.shown(theirs)
            row["whole"] = row["whole"] if case.commands else None
        rows.append(row)
    return [{name: value for name, value in row.items() if value} for row in rows]


def _run_peer(peer: Peer, case: Case, out: Path, limit: float) -> dict[str, Any]:
    python = _interpreter(peer.script, peer.module)
    if python is None or (peer.program and not shutil.which(peer.program)):
        return {"stopped": "not installed"}
    more = {"variant": peer.variant} if peer.variant else {}
    try:
        row = _run_script(python, peer.script, case, out, more, limit)
        if row.get("whole", math.inf) < REPEAT_BELOW_SECONDS:
            again = _run_script(python, peer.script, case, out, more, limit)
            row = min(row, again, key=lambda run: run["whole"])
    except CommandFailed as error:
        print(error, file=sys.stderr)
        return {"stopped": "failed"}
    return row


def _run_script(
    python: str, script: str, case: Case, out: Path, more: dict, limit: float = math.inf
) -> dict[str, Any]:
    request = {"task": case.task, "out": out, "threads": available_threads()}
    (path := out / "request.json").write_text(
        json.dumps(request | {"given": case.given | more}, default=str)
    )
    memory = MEMORY_SHARE * psutil.virtual_memory().total / 1e9 if limit < math.inf else math.inf
    used = watched([python, CONTENDERS / f"with_{script}.py", path], limit, memory)
    if used["stopped"]:
        return {"stopped": used["stopped"]}
    reply = json.loads((out / "reply.json").read_text())
    return {"whole": used["seconds"], "gigabytes": used["gigabytes"]} | reply


@cache
def _interpreter(script: str, module: str | None) -> str | None:
    """This Python if it has the peer, or else one that uv makes from the script's metadata."""
    if module is None or find_spec(module):
        return sys.executable
    if not shutil.which("uv"):
        return None
    named = ["--script", str(CONTENDERS / f"with_{script}.py")]
    for step in (["sync", "--compile-bytecode"], ["python", "find"]):
        done = subprocess.run(["uv", *step, *named], capture_output=True, text=True)
        if done.returncode:
            print(f"uv could not install {module}:\n{done.stderr}", file=sys.stderr)
            return None
    return done.stdout.strip()


def _empty_folder() -> Path:
    shutil.rmtree(out := WORK / "out", ignore_errors=True)
    out.mkdir(parents=True)
    return out
