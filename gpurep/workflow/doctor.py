"""The `doctor` command: what is installed, and whether each GPU part agrees with the CPU."""

import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from importlib.util import find_spec

import numpy as np
import pandas as pd

from gpurep.backend import available_threads, find_gpu, resolve
from gpurep.backend.installing import install_command
from gpurep.backend.limits import current
from gpurep.backend.sizes import size_text
from gpurep.clustering import self_test as clustering
from gpurep.explain import self_test as explaining
from gpurep.grs import self_test as genotypes
from gpurep.io.repertoires import cudf_reader
from gpurep.learn import self_test as learning
from gpurep.motifs import self_test as motifs
from gpurep.progress import stage
from gpurep.version import __version__
from gpurep_kernels.device import Device

Check = Callable[[Device], tuple[np.ndarray, ...]]
CHECKS: dict[str, Check] = (
    clustering.CHECKS | motifs.CHECKS | learning.CHECKS | explaining.CHECKS | genotypes.CHECKS
)
RAPIDS_CHECKS = {"cudf": cudf_reader.self_test, "cuml": learning.cuml_self_test}
LIBRARIES = ("numpy", "numba", "pandas", "pyarrow", "h5py", "sklearn")
GPU_LIBRARIES = ("numba_cuda", "cupy")
OK, ABSENT, FAILED = "ok", "absent", "FAILED"


def doctor() -> pd.DataFrame:
    """Describe the installation, and run each kernel on the CPU and any GPU.

    Returns
    -------
    One row a `part`, with a `status` (ok, absent or FAILED) and a `detail`.
    """
    rows = list(_installed())
    cpu, gpu = resolve("cpu"), find_gpu().device
    with stage("Testing", len(CHECKS)) as advance:
        for name, check in CHECKS.items():
            passed = "the GPU agrees with the CPU" if gpu else "runs on the CPU; no GPU to compare"
            rows.append(_attempt(name, partial(_compare, check, cpu, gpu), passed))
            advance(1)
    for library, test in RAPIDS_CHECKS.items():
        if gpu and find_spec(library):
            rows.append(_attempt(library, test, "agrees with the CPU"))
        else:
            rows.append((library, ABSENT, "optional; needs a GPU and the rapids extra"))
    return pd.DataFrame(rows, columns=["part", "status", "detail"])


def _installed() -> Iterator[tuple[str, str, str]]:
    yield "gpurep", OK, f"{__version__} on Python {platform.python_version()}"
    distributions = metadata.packages_distributions()

    def found(part: str, library: str, if_absent: str) -> tuple[str, str, str]:
        names = sorted(set(distributions.get(library, [])))
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in names)
        return part, OK if names else ABSENT, versions or if_absent

    for library in (*LIBRARIES, *GPU_LIBRARIES):
        yield found(library, library, "needed only for a GPU" * (library in GPU_LIBRARIES))
    yield found("Dask", "distributed", f"needed only for workers ({install_command('dask')})")
    yield "CPU", OK, f"{available_threads()} threads, {platform.machine()}"
    yield "memory", OK, f"a budget of {size_text(current().memory)}; --memory sets another"
    gpu = find_gpu()
    yield "GPU", OK if gpu.device else ABSENT, gpu.description


def _compare(check: Check, cpu: Device, gpu: Device | None) -> None:
    expected = check(cpu)
    for want, got in zip(expected, check(gpu), strict=True) if gpu else ():
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-7)
        else:
            np.testing.assert_array_equal(got, want)


def _attempt(part: str, test: Callable[[], None], passed: str) -> tuple[str, str, str]:
    try:
        test()
    except Exception as error:  # whatever went wrong is the finding
        return part, FAILED, " ".join(f"{type(error).__name__}: {error}".split())[:500]
    return part, OK, passed
