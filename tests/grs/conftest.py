import pytest

from gpurep import grs


@pytest.fixture(scope="package")
def simulated(tmp_path_factory):
    """A small cohort, and the prefix of its files."""
    prefix = tmp_path_factory.mktemp("genotypes") / "cohort"
    return grs.simulate(prefix, people=601, variants=600, causal=4, backend="cpu"), prefix


@pytest.fixture(scope="package")
def real(shared_data):
    return shared_data / "genotypes"
