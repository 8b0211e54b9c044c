import numpy as np
import pyarrow as pa
import pytest

from gpurep.store import READ_COLUMNS, Filters, reader
from tests.support.stores import simulated_store


@pytest.mark.parametrize("count", [0, 3, 400])
@pytest.mark.parametrize("filters", [Filters(), Filters(isotype="IgG", where={"label": "control"})])
def test_take_equals_reading_everything(tmp_path, monkeypatch, count, filters):
    monkeypatch.setattr(reader, "SMALL_LOT", 16)
    monkeypatch.setattr(reader, "LARGE_LOT", 50)
    store = simulated_store(tmp_path, cases=2, controls=4, reads=1000, whole=True)[0].select(
        filters
    )
    everything = store.read(READ_COLUMNS)
    rows = np.sort(np.random.default_rng(0).choice(len(everything), count, replace=False))
    assert pa.Table.from_batches(store.take(rows, READ_COLUMNS)).equals(everything.take(rows))
