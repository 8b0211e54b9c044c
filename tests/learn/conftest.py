import pytest

import gpurep
from tests.support.stores import simulated_store


@pytest.fixture(scope="package")
def planted(tmp_path_factory):
    """A cohort with clear clusters, and its truth."""
    folder = tmp_path_factory.mktemp("planted")
    return simulated_store(folder, cases=16, controls=16, reads=400, carriers=0.7, seed=1)


@pytest.fixture(scope="package")
def classified(planted, tmp_path_factory):
    """The first 20 subjects' result and folder, and a store of the other 12."""
    store, folder = planted[0], tmp_path_factory.mktemp("classified") / "out"
    names, is_old = store.samples["sample"], store.samples.groupby("label").cumcount() < 10
    old, new = (store.select(gpurep.Filters(where={"sample": names[m]})) for m in (is_old, ~is_old))
    options = {"holdouts": 20, "permutations": 39, "save_matrix": True}
    return gpurep.classify(old, "case", output=folder, **options), folder, new
