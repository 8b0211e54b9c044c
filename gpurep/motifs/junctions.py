"""A user's list of known junctions, such as a VDJdb export, and what lies near them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io import text
from gpurep.io.arrays import ragged
from gpurep.io.names import column_key, listed
from gpurep.io.output import AnyPath
from gpurep.io.text import read_whole
from gpurep.motifs.notation import AMINO_ACIDS
from gpurep.progress import log
from gpurep_kernels.clustering.centres import file_centres, search_centres
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import MAX_LENGTH, Ragged, pack

# The first of these that any heading matches gives the columns to read.
_HEADINGS = (
    "junctionaa",
    "(aaseq)?cdr3(a|b|alpha|beta|heavy|light)?aa|aaseqcdr3|cdr[hl]3(aa)?",
    "cdr3(a|b|alpha|beta|heavy|light)?|aminoacid",
    "junctions?",
)
_BLANKS = {"", "NA", "N/A", "NAN", "NONE", "NULL", "ND", "-"}
_SEQUENCE = re.compile(f"[{AMINO_ACIDS}]{{3,{MAX_LENGTH - 2}}}")


@dataclass(frozen=True)
class KnownJunctions:
    """Distinct `sequences`, by length. `trim` is 1 if they are CDR3s without their two anchors."""

    sequences: np.ndarray
    trim: int
    max_mismatches: int

    @classmethod
    def read(cls, path: AnyPath, max_mismatches: int) -> "KnownJunctions":
        """Read a table with a column of junctions or CDR3s, or a bare list of them."""
        if not 0 <= max_mismatches <= MAX_LENGTH:
            raise InputError(f"max_mismatches is {max_mismatches}; give 0 to {MAX_LENGTH}.")
        cells = [(row, cell) for row, cell in _cells(Path(path)) if cell not in _BLANKS]
        usable = {cell for _, cell in cells if _SEQUENCE.fullmatch(cell) and cell.strip("ACGT")}
        odd = [row for row, cell in cells if cell not in usable]
        if 2 * len(odd) >= len(cells):
            where = f", row {odd[0]}," if odd else ""
            raise InputError(
                f"{path}{where} holds no junction in amino acids. Give one on each line, or a "
                "table with a junction_aa or cdr3 column."
            )
        if odd:
            log.warning("%s: left out rows with no junction in amino acids: %s", path, listed(odd))
        trim = int(2 * sum(cell.startswith("C") for cell in usable) < len(usable))
        if trim:
            log.info("%s lists CDR3s without anchors, so the anchors are not compared.", path)
        ordered = sorted(usable, key=lambda cell: (len(cell), cell))
        return cls(np.array(ordered, object), trim, max_mismatches)

    def nearest(self, junctions: pa.Array, device: Device) -> tuple[np.ndarray, np.ndarray]:
        """Each junction's nearest known one of its length, or -1, and the mismatches with it."""
        (letters, offsets), (known, starts) = ragged(junctions), ragged(pa.array(self.sequences))
        lengths = np.maximum(np.diff(offsets) - 2 * self.trim, 0)
        sizes = np.unique_counts(np.diff(starts))
        longest, radii = int(sizes.values[-1]), np.minimum(sizes.values, self.max_mismatches)
        planes = pack(device, Ragged(device.put(known), device.put(starts)), longest).planes
        centres = file_centres(device, device.get(planes), sizes.counts, sizes.values, radii)
        own = Ragged(device.put(letters), device.put(offsets))
        groups = pd.Index(sizes.values).get_indexer(lengths).astype(np.int32)
        packed = pack(device, own, longest + 2 * self.trim, self.trim)
        nearest = search_centres(device, packed.planes, groups, centres)
        mismatches, hits = np.zeros(len(nearest), np.int64), np.flatnonzero(nearest >= 0)
        for place in range(longest):
            hits = hits[lengths[hits] > place]
            ours = letters[offsets[hits] + self.trim + place]
            mismatches[hits] += ours != known[starts[nearest[hits]] + place]
        return nearest, mismatches

    def described(self, nearest: np.ndarray, mismatches: np.ndarray) -> pd.DataFrame:
        """`known_junction` and `mismatches`, which are missing where nothing is near."""
        columns = {
            "known_junction": pd.array(self.sequences[nearest], "string"),
            "mismatches": pd.array(mismatches, "Int64"),
        }
        return pd.DataFrame(columns).where(pd.Series(nearest >= 0), axis=0)


def _cells(path: Path) -> list[tuple[int, str]]:
    data = read_whole(path, "a list or table of known junctions")
    # Only the sequences matter, so notes in another encoding do no harm.
    lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace"))
    first, separator, columns = _header(lines)
    rows = enumerate((text.split_line(line, separator) for line in lines[first:]), first + 1)
    return [
        (number, cells[column].strip().upper())
        for number, cells in rows
        for column in columns
        if column < len(cells)
    ]


def _header(lines: list[str]) -> tuple[int, str, list[int]]:
    """The lines down to the header, the separator and the columns. A bare list has no header."""
    for number, line in enumerate(lines[: text.MOST_LINES_ABOVE_HEADER], 1):
        separator = max(text.SEPARATORS, key=line.count)
        keys = [column_key(cell) for cell in text.split_line(line, separator)]
        for heading in _HEADINGS:
            if columns := [i for i, key in enumerate(keys) if re.fullmatch(heading, key)]:
                return number, separator, columns
    return 0, max(text.SEPARATORS, key="".join(lines[:10]).count), [0]
