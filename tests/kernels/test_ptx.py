"""Every kernel compiles for a real GPU. numba cannot do that once its simulator is on."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest


def compile_every_kernel():
    import gpurep_kernels
    from gpurep.workflow.doctor import CHECKS
    from gpurep_kernels.kernel import Kernel
    from tests.support.devices import PtxCompiler

    compiler = PtxCompiler()
    for check in CHECKS.values():
        check(compiler)
    modules = pkgutil.walk_packages(gpurep_kernels.__path__, "gpurep_kernels.")
    for module in (import_module(found.name) for found in modules):
        for name, value in vars(module).items():
            if isinstance(value, Kernel):
                assert value in compiler.ptx, f"no check of `doctor` runs {module.__name__}.{name}"
                assert ".entry" in compiler.ptx[value]
    print(len(compiler.ptx))


def test_doctor_covers_every_kernel_and_each_compiles_to_ptx():
    pytest.importorskip("numba_cuda")
    finished = subprocess.run(
        [sys.executable, "-m", "tests.kernels.test_ptx"],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert int(finished.stdout) > 20


if __name__ == "__main__":
    compile_every_kernel()
