"""Stream reads into a new store."""

import hashlib
import json
from collections import defaultdict
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.arrays import codes, ragged, run_edges
from gpurep.io.repertoires.records import TableRecord
from gpurep.io.schema import MAX_NAMES, NAME_COLUMNS, NUMBER_COLUMNS, TEXT_COLUMNS
from gpurep.store.layout import Header, Stratum

CHUNK_BYTES = 1 << 19


class _GrowingArray:
    """A dataset that is written in whole chunks, so that no chunk is checksummed twice."""

    def __init__(self, file: h5py.File, name: str, dtype: Any) -> None:
        self.file, self.name = file, name
        self.dataset: h5py.Dataset | None = None
        self.chunk = np.empty(CHUNK_BYTES // np.dtype(dtype).itemsize, dtype)
        self.filled = self.written = 0
        self.digest = hashlib.sha256()

    def extend(self, values: np.ndarray) -> None:
        while len(values):
            taken = min(len(values), len(self.chunk) - self.filled)
            self.chunk[self.filled : self.filled + taken] = values[:taken]
            self.filled += taken
            values = values[taken:]
            if self.filled == len(self.chunk):
                self.flush()

    def flush(self) -> None:
        if self.dataset is None:
            # A small store gets small chunks: its first flush is also its last.
            self.dataset = self.file.create_dataset(
                self.name,
                (0,),
                self.chunk.dtype,
                maxshape=(None,),
                chunks=(max(self.filled, 1),),
                fletcher32=True,
            )
        values = self.chunk[: self.filled]
        self.digest.update(values.data)
        self.dataset.resize((self.written + self.filled,))
        self.dataset[self.written :] = values
        self.written += self.filled
        self.filled = 0


class StoreWriter:
    """Takes batches of the `READS` schema, in the order of their `sample` column."""

    def __init__(self, file: h5py.File, samples: list[dict[str, str]]) -> None:
        self.file, self.samples = file, samples
        dtypes = {name: kind.to_pandas_dtype() for name, kind in NUMBER_COLUMNS.items()}
        dtypes |= dict.fromkeys(NAME_COLUMNS, np.uint16)
        for name in TEXT_COLUMNS:
            dtypes |= {f"{name}/bytes": np.uint8, f"{name}/lengths": np.uint16}
        self.arrays = {
            name: _GrowingArray(file, f"reads/{name}", dtype) for name, dtype in dtypes.items()
        }
        self.names: dict[str, dict[str, int]] = {name: {} for name in NAME_COLUMNS}
        self.text_bytes = {name: np.zeros(len(samples), np.int64) for name in TEXT_COLUMNS}
        self.strata: dict[int, list[int]] = defaultdict(lambda: [0, 0])

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        sample = batch["sample"].to_numpy()
        columns = {name: batch[name].to_numpy() for name in NUMBER_COLUMNS}
        columns |= {name: self._encode(name, batch[name]) for name in NAME_COLUMNS}
        edges = run_edges(sample)
        for name in TEXT_COLUMNS:
            data, offsets = ragged(batch[name])
            columns |= {f"{name}/bytes": data, f"{name}/lengths": np.diff(offsets)}
            self.text_bytes[name][sample[edges[:-1]]] += np.diff(offsets[edges])
        for name, values in columns.items():
            self.arrays[name].extend(values)
        keys = sample.astype(np.int64) << 32 | columns["locus"] << 16 | columns["isotype"]
        self._count_strata(keys, columns["count"])

    def finish(self, tables: list[TableRecord]) -> None:
        for array in self.arrays.values():
            array.flush()
        names = {column: list(known) for column, known in self.names.items()}
        strata = [
            Stratum(
                key >> 32, names["locus"][key >> 16 & 0xFFFF], names["isotype"][key & 0xFFFF], *n
            )
            for key, n in sorted(self.strata.items())
        ]
        content = [
            names,
            [(self.samples[stratum.sample], stratum[1:]) for stratum in strata],
            {name: array.digest.hexdigest() for name, array in self.arrays.items()},
        ]
        checksum = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
        text_bytes = {name: sizes.tolist() for name, sizes in self.text_bytes.items()}
        tables = sorted(tables, key=lambda table: table.sample)
        Header(self.samples, tables, strata, names, text_bytes, checksum).save(self.file)

    def _encode(self, column: str, values: pa.Array) -> np.ndarray:
        """Number names by first use, so that equal reads give equal bytes however batched."""
        indices, names = codes(values)
        known = self.names[column]
        lookup = np.array([known.get(name, -1) for name in names], np.int64)
        new, first_use = np.unique(indices[lookup[indices] < 0], return_index=True)
        for index in new[np.argsort(first_use)]:
            lookup[index] = known.setdefault(names[index], len(known))
        if len(known) > MAX_NAMES:
            raise InputError(
                f"The tables hold more than {MAX_NAMES:,} different values of {column}, which is "
                "the limit. Check that this column holds gene names."
            )
        return lookup[indices]

    def _count_strata(self, keys: np.ndarray, counts: np.ndarray) -> None:
        distinct, index, rows = np.unique(keys, return_inverse=True, return_counts=True)
        reads = np.zeros(len(distinct), np.int64)
        np.add.at(reads, index, counts)
        for key, *totals in zip(distinct.tolist(), rows.tolist(), reads.tolist(), strict=True):
            self.strata[key] = [
                old + new for old, new in zip(self.strata[key], totals, strict=True)
            ]
