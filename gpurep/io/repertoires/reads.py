"""Junctions and whole reads from a block's cells."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpurep.io.repertoires import sequences
from gpurep.io.repertoires.cells import Cells, copied
from gpurep.io.schema import MAX_CELL_BYTES, MAX_JUNCTION_RESIDUES

Ragged = tuple[np.ndarray, np.ndarray]


def lengths(spans: np.ndarray) -> np.ndarray:
    """Return the length of each (start, end) pair."""
    return spans[..., 1] - spans[..., 0]


@dataclass
class Junctions:
    """Each row's junction in amino acids and nucleotides, as spans of `data`."""

    data: np.ndarray
    aa: np.ndarray
    nt: np.ndarray
    faults: np.ndarray

    @classmethod
    def read(cls, cells: Cells, marked_productive: np.ndarray) -> Self:
        aa, nt = cells.first_filled("junction_aa"), cells.first_filled("junction")
        data = np.empty(lengths(aa).sum() + 2 * lengths(nt).sum(), np.uint8)
        faults = np.empty(len(cells), np.int8)
        sequences.read_junctions(cells.data, aa, nt, marked_productive, data, faults)
        return cls(data, aa, nt, faults)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, aa=self.aa[rows], nt=self.nt[rows], faults=self.faults[rows])


def whole_reads(
    cells: Cells, junctions: Junctions
) -> tuple[dict[str, Ragged], dict[str, np.ndarray]]:
    """Return the text columns of junctions and reads, and the junction's places in the reads."""
    residues = lengths(junctions.aa)
    if (too_long := residues > MAX_JUNCTION_RESIDUES).any():
        raise cells.error(
            int(too_long.argmax()),
            f"the junction has {residues[too_long][0]:,} residues; the limit is "
            f"{MAX_JUNCTION_RESIDUES}. Delete the row, or check that the column holds junctions.",
        )
    sources = _sources(cells)
    room = residues.copy()
    for _, size, *slots in sources:
        present = [slot for slot in slots[:size] if slot >= 0]
        np.maximum(room, lengths(cells.spans[:, present]).sum(axis=1) + size, out=room)
    scratch = np.empty((2, room.max(initial=0)), np.uint8)
    nt = np.empty(room.sum(), np.uint8)
    aa = np.empty(room.sum() + residues.sum(), np.uint8)
    offsets = np.zeros((2, len(cells) + 1), np.int64)
    starts = np.empty((2, len(cells)), np.int32)
    sequences.anchor_reads(
        *(cells.data, cells.spans, sources, junctions.data, junctions.aa, junctions.nt),
        *(scratch, nt, aa, offsets, starts),
    )
    texts = {
        "junction_aa": copied(junctions.data, junctions.aa),
        "junction": _nucleotide_junctions(junctions, nt[: offsets[0, -1]], offsets[0], starts[0]),
        "sequence": (nt[: offsets[0, -1]], offsets[0]),
        "sequence_aa": (aa[: offsets[1, -1]].copy(), offsets[1]),
    }
    return texts, {"junction_start": starts[0], "junction_start_aa": starts[1]}


def refuse_long_cells(cells: Cells, texts: dict[str, Ragged]) -> None:
    """Raise if any text is longer than a store can hold."""
    for column, (_, offsets) in texts.items():
        if (too_long := np.diff(offsets) > MAX_CELL_BYTES).any():
            raise cells.error(
                int(too_long.argmax()),
                f"the {column} is longer than the limit of {MAX_CELL_BYTES:,} letters. "
                "Trim it, or delete the row.",
            )


def identity_from_alignments(cells: Cells, junctions: Junctions, identity: np.ndarray) -> None:
    """Fill in the V identities that are NaN, where the table has both alignments."""
    if cells.layout.candidates["germline"] and np.isnan(identity).any():
        read, germline = cells.first_filled("alignment"), cells.first_filled("germline")
        sequences.measure_identity(
            cells.data, read, germline, junctions.data, junctions.nt, identity
        )


def _sources(cells: Cells) -> np.ndarray:
    rows = []
    for field, alphabet in (("sequence", sequences.BASES), ("sequence_aa", sequences.RESIDUES)):
        for slots in cells.layout.candidates[field]:
            imputed = "imputed" in cells.layout.heading(max(slots)).lower()
            rows.append([alphabet + imputed, len(slots), *slots])
    sources = np.full((len(rows), max(map(len, rows), default=2)), -1, np.int64)
    for source, row in zip(sources, rows, strict=True):
        source[: len(row)] = row
    return sources


def _nucleotide_junctions(
    junctions: Junctions, reads: np.ndarray, offsets: np.ndarray, starts: np.ndarray
) -> Ragged:
    """Where a table has no nucleotide junction (immunoSEQ), cut it from the read."""
    from_read = (lengths(junctions.nt) == 0) & (starts >= 0)
    if not from_read.any():
        return copied(junctions.data, junctions.nt)
    first = len(junctions.data) + offsets[:-1] + starts
    cut = np.stack([first, first + 3 * lengths(junctions.aa)], axis=1)
    spans = np.where(from_read[:, None], cut, junctions.nt)
    return copied(np.concatenate([junctions.data, reads]), spans)
