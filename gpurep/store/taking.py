"""Fetch some reads by their row numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gpurep.store.reader import Store


def take(store: Store, rows: np.ndarray, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in store.batches(columns, 65_536):
        first, stop = np.searchsorted(rows, [done, done + batch.num_rows])
        yield batch.take(rows[first:stop] - done)
        done += batch.num_rows
