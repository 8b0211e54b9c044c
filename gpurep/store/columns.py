"""Read a store's HDF5 arrays as Arrow columns."""

import h5py
import numpy as np
import pyarrow as pa

from gpurep.io.arrays import name_column, text_column
from gpurep.io.repertoires.genes import gene_of
from gpurep.io.schema import NAME, NUMBER_COLUMNS, READS, TEXT_COLUMNS
from gpurep.store.layout import Header

GENE_COLUMNS = {"v_gene": "v_call", "d_gene": "d_call", "j_gene": "j_call"}
SCHEMA = pa.schema([*READS, *(pa.field(name, NAME) for name in GENE_COLUMNS)])
READ_COLUMNS = tuple(SCHEMA.names)

Ranges = list[tuple[int, int]]


class ColumnReader:
    """Reads ranges of rows, which must come in ascending order."""

    def __init__(self, file: h5py.File, header: Header, sample_edges: np.ndarray) -> None:
        self.reads, self.header, self.sample_edges = file["reads"], header, sample_edges
        self.datasets: dict[str, h5py.Dataset] = {}
        # For each text column, a row whose first byte is known: (row, byte).
        self.cursors = dict.fromkeys(TEXT_COLUMNS, (0, 0))
        self.byte_edges = {name: np.cumsum([0, *n]) for name, n in header.text_bytes.items()}

    def column(self, name: str, ranges: Ranges) -> pa.Array:
        if name in NUMBER_COLUMNS:
            return pa.array(self.values(name, ranges))
        if name in TEXT_COLUMNS:
            return self._text(name, ranges)
        stored = GENE_COLUMNS.get(name, name)
        names = self.header.names[stored]
        if name in GENE_COLUMNS:
            names = [gene_of(call) for call in names]
        dictionary, lookup = np.unique(np.array(names, object), return_inverse=True)
        return name_column(lookup.astype(np.int32)[self.values(stored, ranges)], list(dictionary))

    def values(self, name: str, ranges: Ranges) -> np.ndarray:
        if name not in self.datasets:
            self.datasets[name] = self.reads[name]
        dataset = self.datasets[name]
        values = np.empty(sum(stop - start for start, stop in ranges), dataset.dtype)
        filled = 0
        for start, stop in ranges:
            if stop > len(dataset):
                raise OSError(f"{name} is too short")
            if stop > start:
                dataset.read_direct(values[filled : filled + stop - start], np.s_[start:stop])
                filled += stop - start
        return values

    def _text(self, name: str, ranges: Ranges) -> pa.Array:
        lengths = self.values(f"{name}/lengths", ranges)
        offsets = np.zeros(len(lengths) + 1, np.int64)
        offsets[1:] = lengths
        np.cumsum(offsets, out=offsets)
        byte_ranges, done = [], 0
        for start, stop in ranges:
            row, first = self.cursors[name]
            if row != start:  # go to the start of the sample, and add up the rows skipped there
                sample = np.searchsorted(self.sample_edges, start, "right") - 1
                if row < self.sample_edges[sample]:
                    row, first = int(self.sample_edges[sample]), int(self.byte_edges[name][sample])
                first += int(self.values(f"{name}/lengths", [(row, start)]).sum())
            last = first + int(offsets[done + stop - start] - offsets[done])
            byte_ranges.append((first, last))
            self.cursors[name] = (stop, last)
            done += stop - start
        return text_column(self.values(f"{name}/bytes", byte_ranges), offsets)
