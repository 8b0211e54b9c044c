"""Whole commands are too slow for the simulator, so these need a real GPU."""

import pandas as pd
import pytest

import gpurep
from gpurep_kernels.gpu import SIMULATED
from tests.support.stores import simulated_store

pytestmark = pytest.mark.skipif(SIMULATED, reason="there is no GPU")


@pytest.mark.parametrize(
    "options", [{}, {"preset": "shemesh"}, {"preset": "shemesh", "keep": "cv"}, {"preset": "mil"}]
)
def test_a_gpu_gives_the_cpus_result(tmp_path, cpu, gpu, options):
    store, _ = simulated_store(tmp_path, cases=20, controls=20, reads=8000, carriers=0.3)
    options = {"holdouts": 10, "permutations": 5, "solver": "native", **options}
    ours, theirs = (gpurep.classify(store, "case", backend=each, **options) for each in (cpu, gpu))
    assert ours.features["selected"].tolist() == theirs.features["selected"].tolist()
    for table in ("features", "scores", "holdouts", "permutations", "representations"):
        pd.testing.assert_frame_equal(getattr(ours, table), getattr(theirs, table))
    pd.testing.assert_frame_equal(
        *(gpurep.predict(ours, store, backend=each) for each in (cpu, gpu))
    )
