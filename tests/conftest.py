"""One suite for every backend: a real GPU if there is one, and otherwise the CUDA simulator."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# numba reads this once, when it is imported.
if not (find_spec("cupy") and shutil.which("nvidia-smi")):
    os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
    sys.setswitchinterval(1e-5)  # the simulator's threads poll each other

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def dengue(shared_data, tmp_path_factory):
    import gpurep

    sheet = shared_data / "cohort-dengue-igh" / "manifest.tsv"
    return gpurep.import_(sheet, tmp_path_factory.mktemp("dengue") / "store.h5")


@pytest.fixture(scope="session")
def cpu():
    from gpurep_kernels.cpu import CpuDevice

    return CpuDevice(threads=2)


@pytest.fixture(scope="session")
def gpu():
    from gpurep_kernels.gpu import SIMULATED, open_gpu
    from tests.support.devices import StrictSimulator

    return StrictSimulator() if SIMULATED else open_gpu()[0]


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def device(request):
    """Each device in turn. Any function that takes `backend` takes one too."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def client():
    """A real Dask cluster of two worker processes, for `scheduler=`."""
    pytest.importorskip("distributed")
    from gpurep.backend.cluster import Cluster

    with Cluster(None, workers=2, threads=1, memory=None, gpu_memory=None) as cluster:
        yield cluster.client
