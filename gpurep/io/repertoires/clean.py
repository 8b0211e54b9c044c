"""The one path from any format's cells to reads: which rows stay, and what they hold."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpurep.io.arrays import name_column, text_column
from gpurep.io.repertoires import genes, reads, scan, sequences, values
from gpurep.io.repertoires.cells import Cells, copied
from gpurep.io.schema import DROP_REASONS, READS

_KEPT = len(DROP_REASONS)


class Tally(NamedTuple):
    """What became of one table's rows in a block."""

    rows_read: int
    dropped: dict[str, int]
    # A sum over reads, so neither their order nor their grouping into rows or files changes it.
    fingerprint: int


@dataclass
class Cleaned:
    """A block's reads, whose `sample` column holds the number of their table."""

    batch: pa.RecordBatch
    tallies: dict[int, Tally]
    format: str

    @property
    def nbytes(self) -> int:
        return self.batch.get_total_buffer_size()


def clean(cells: Cells, species: str) -> Cleaned:
    """Apply the cleaning rules to a block."""
    productive = values.decoded(values.coded(cells, "productive", values.flag, -1), np.int8)
    junctions = reads.Junctions.read(cells, productive == 1)
    names = {
        field: values.coded(cells, field, lambda text: genes.gene_call(text, species), "")
        for field in ("v_call", "d_call", "j_call")
    }
    names["locus"] = _loci(cells, names["j_call"], names["v_call"])
    names["isotype"] = _isotypes(cells)
    counts = values.decoded(values.coded(cells, "count", values.count, -1), np.int64)
    counts[(counts < 0) | (reads.lengths(cells.first_filled("cell_id")) > 0)] = 1
    faults = {
        "non_productive": productive == 0,
        "no_junction": junctions.faults == sequences.MISSING,
        "no_v_gene": names["v_call"][0] == 0,
        "no_j_gene": names["j_call"][0] == 0,
        "out_of_frame": junctions.faults == sequences.OUT_OF_FRAME,
        "bad_residue": junctions.faults == sequences.BAD_RESIDUE,
        "zero_count": counts == 0,
    }
    fates = np.select([faults[reason] for reason in DROP_REASONS], list(range(_KEPT)), _KEPT)
    kept = np.flatnonzero(fates == _KEPT)
    kept_names = {field: (indices[kept], texts) for field, (indices, texts) in names.items()}
    batch, hashes = _reads(cells.take(kept), junctions.take(kept), kept_names, counts[kept])
    return Cleaned(batch, _tallies(cells, fates, hashes), cells.layout.format)


def _reads(
    cells: Cells, junctions: reads.Junctions, names: dict[str, values.Coded], counts: np.ndarray
) -> tuple[pa.RecordBatch, np.ndarray]:
    """Return the kept rows as reads, and what each adds to its table's fingerprint."""
    texts, numbers = reads.whole_reads(cells, junctions)
    columns = {name: text_column(*text) for name, text in texts.items()}
    for name in ("cell_id", "sequence_id"):
        texts[name] = copied(cells.data, cells.first_filled(name))
        columns[name] = cells.checked(text_column(*texts[name]))
    reads.refuse_long_cells(cells, texts)
    identity = values.v_identity(cells)
    reads.identity_from_alignments(cells, junctions, identity)
    numbers |= {"sample": cells.tables, "count": counts, "v_identity": identity}
    columns |= {name: pa.array(array) for name, array in numbers.items()}
    columns |= {name: name_column(*coded) for name, coded in names.items()}

    hashes = np.zeros(len(cells), np.int64)
    for indices, calls in (names["v_call"], names["j_call"]):
        by_gene = [zlib.crc32(genes.gene_of(call).encode()) for call in calls]
        hashes = hashes << 32 | np.array(by_gene, np.int64)[indices]
    for name in ("cell_id", "junction", "sequence_aa", "junction_aa"):
        scan.mix_in(hashes, *texts[name])
    return pa.record_batch([columns[name] for name in READS.names], schema=READS), hashes * counts


def _loci(cells: Cells, *calls: values.Coded) -> values.Coded:
    """Take the stated locus, else the J gene's (V genes serve both TRA and TRD), else the V's."""
    names = ["", *genes.LOCI]
    stated = values.coded(cells, "locus", genes.locus_name, "")
    indices = np.zeros(len(cells), np.int32)
    for found, texts in (stated, *calls):
        lookup = np.array([names.index(text[:3]) if text[:3] in names else 0 for text in texts])
        indices = np.where(indices == 0, lookup[found], indices)
    return indices, names


def _isotypes(cells: Cells) -> values.Coded:
    indices, names = values.coded(cells, "isotype", genes.isotype_name, "")
    for table, isotype in cells.isotypes.items():
        if isotype:
            indices[(indices == 0) & (cells.tables == table)] = len(names)
            names.append(isotype)
    return indices, names


def _tallies(cells: Cells, fates: np.ndarray, hashes: np.ndarray) -> dict[int, Tally]:
    numbers = np.array(sorted(cells.files))
    index = np.searchsorted(numbers, cells.tables)
    counts = np.zeros((len(numbers), _KEPT + 1), np.int64)
    np.add.at(counts.reshape(-1), index * (_KEPT + 1) + fates, 1)
    sums = np.zeros(len(numbers), np.int64)
    np.add.at(sums, index[fates == _KEPT], hashes)
    return {
        table: Tally(sum(row), {r: n for r, n in zip(DROP_REASONS, row, strict=False) if n}, total)
        for table, row, total in zip(numbers.tolist(), counts.tolist(), sums.tolist(), strict=True)
    }
