"""Sort reads by sample on disk, for tables whose samples come in any order."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpurep.backend import spare_memory
from gpurep.io.arrays import run_edges
from gpurep.io.schema import READS

RUN_BYTES = 32 << 20
COPIES_OF_A_RUN = 16  # that sorting, merging and writing may hold between them


class Spool:
    """Batches, kept in a file as runs that are each sorted by sample."""

    def __init__(self, batches: Iterator[pa.RecordBatch], path: Path) -> None:
        self.path = path
        self.run_starts: list[int] = []
        pieces = [np.empty((0, 4), np.int64)]
        room = min(RUN_BYTES, spare_memory() // COPIES_OF_A_RUN)
        with pa.OSFile(str(path), "wb") as file:
            while (run := _next_run(batches, room)) is not None:
                run = run.take(np.argsort(run["sample"].to_numpy(), kind="stable"))
                sample = run["sample"].to_numpy()
                edges = run_edges(sample)
                number = np.full(len(edges) - 1, len(self.run_starts))
                pieces.append(np.stack([sample[edges[:-1]], number, edges[:-1], edges[1:]], axis=1))
                self.run_starts.append(file.tell())
                with pa.ipc.new_stream(file, READS) as writer:
                    writer.write_batch(run)
        self.pieces = np.concatenate(pieces)  # sample, run, first row, end

    def batches(self, order: list[int]) -> Iterator[pa.RecordBatch]:
        """Yield the reads of the samples in `order`; each sample's own keep their order."""
        ranks = np.argsort(order)[self.pieces[:, 0]]
        pieces = self.pieces[np.argsort(ranks, kind="stable")]
        rows = pieces[:, 3] - pieces[:, 2]
        # Each lot is about as large as a run.
        shares = rows / np.bincount(pieces[:, 1], rows)[pieces[:, 1]]
        edges = run_edges(np.cumsum(shares).astype(np.int64))
        for start, stop in pairwise(edges):
            yield self._read(pieces[start:stop])

    def _read(self, lot: np.ndarray) -> pa.RecordBatch:
        sizes = lot[:, 3] - lot[:, 2]
        places = np.cumsum(sizes) - sizes
        parts, targets = [], []
        for run in np.unique(lot[:, 1]):
            own = lot[:, 1] == run
            parts.append(self._rows(run, _ranges(lot[own, 2], sizes[own])))
            targets.append(_ranges(places[own], sizes[own]))
        return pa.concat_batches(parts).take(np.argsort(np.concatenate(targets)))

    def _rows(self, run: int, rows: np.ndarray) -> pa.RecordBatch:
        # Mapped anew each time and copied, dictionaries too, so that its pages leave memory.
        with pa.memory_map(str(self.path)) as file:
            file.seek(self.run_starts[run])
            taken = pa.ipc.open_stream(file).read_next_batch().take(rows)
            return taken.copy_to(pa.default_cpu_memory_manager())


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def _next_run(batches: Iterator[pa.RecordBatch], room: int) -> pa.RecordBatch | None:
    lot, size = [], 0
    for batch in filter(len, batches):
        lot.append(batch)
        size += batch.nbytes
        if size >= room:
            break
    return pa.concat_batches(lot) if lot else None
