"""The benchmarks still run, and notice a wrong answer."""

import os
import subprocess
import sys
from pathlib import Path

# The peer is asked for other motifs than gpurep is.
MISLED = """
from benchmarks.__main__ import JOBS, main
(case,) = JOBS["match"](False, "cpu")
case.given["sites"].reverse()
JOBS["match"] = lambda full, backend: [case]
main()
"""


def test_a_run_fails_only_when_a_peer_disagrees(tmp_path):
    def run(*program):
        return subprocess.run(
            [sys.executable, *program, "--only", "match", "--no-save"],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )

    agreed = run("-m", "benchmarks")
    assert agreed.returncode == 0, agreed.stderr
    assert "gpurep disagrees with re" in run("-c", MISLED).stderr
