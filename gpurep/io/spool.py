"""Sort reads by sample on disk, for tables whose samples come in any order."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpurep.io.arrays import run_edges
from gpurep.io.schema import READS

RUN_BYTES = 48 << 20


def spool(batches: Iterable[pa.RecordBatch], path: Path) -> np.ndarray:
    """Write runs that are each sorted by sample; return rows of (sample, run, start, stop)."""
    index = [np.empty((0, 4), np.int64)]
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, READS) as writer:
        while (run := _next_lot(batches := iter(batches))) is not None:
            run = run.take(np.argsort(run["sample"].to_numpy(), kind="stable"))
            writer.write_batch(run)
            sample = run["sample"].to_numpy()
            edges = run_edges(sample)
            number = np.full(len(edges) - 1, len(index) - 1)
            index.append(np.stack([sample[edges[:-1]], number, edges[:-1], edges[1:]], axis=1))
    return np.concatenate(index)


def unspool(path: Path, index: np.ndarray, order: list[int]) -> Iterator[pa.RecordBatch]:
    """Yield the reads of the samples in `order`; a sample's own keep their order."""
    ranks = np.argsort(order)[index[:, 0]]
    pieces = iter(index[np.argsort(ranks, kind="stable")])
    while (lot := _read_lot(path, pieces)) is not None:
        yield lot


def _read_lot(path: Path, pieces: Iterator[np.ndarray]) -> pa.RecordBatch | None:
    # Mapped anew for each lot, so that the pages of earlier lots leave memory.
    with pa.memory_map(str(path)) as file:
        runs = list(pa.ipc.open_stream(file))
        return _next_lot(runs[run].slice(start, stop - start) for _, run, start, stop in pieces)


def _next_lot(batches: Iterator[pa.RecordBatch]) -> pa.RecordBatch | None:
    lot, size = [], 0
    for batch in filter(len, batches):
        lot.append(batch)
        size += batch.nbytes
        if size >= RUN_BYTES:
            break
    return pa.concat_batches(lot) if lot else None
