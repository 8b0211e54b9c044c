"""A cohort's distinct clonotypes, grouped and ready for the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gpurep.errors import InputError
from gpurep.io.arrays import codes, name_column, ragged, text_column
from gpurep_kernels.device import Device
from gpurep_kernels.distinct import distinct
from gpurep_kernels.hamming import WORD_RESIDUES, Packed, Ragged, pack

COLUMNS = ("sample", "count", "v_gene", "j_gene", "junction_aa")
MAX_ROWS = 2**31 - 1
_ANCHORS_LEFT_OUT = {"junction": 0, "cdr3": 1}


def region_trim(region: str) -> int:
    """The residues that `region` leaves out at each end of the junction."""
    if region not in _ANCHORS_LEFT_OUT:
        raise InputError(f'region is "{region}"; give junction or cdr3.')
    return _ANCHORS_LEFT_OUT[region]


@dataclass(frozen=True)
class GroupBatch:
    """Whole groups, packed on a device. `offsets` count from the batch's first clonotype."""

    start: int
    packed: Packed
    offsets: np.ndarray
    lengths: np.ndarray  # of each group's compared region


@dataclass(frozen=True)
class Clonotypes:
    """Distinct clonotypes, sorted by length, V, J and hash, whatever the order of the reads.

    Attributes
    ----------
    junctions
        One for each clonotype, on the host.
    group_offsets
        Where each group starts among the clonotypes, and where the last one ends.
    group_lengths, group_v, group_j
        Each group's junction length, and its genes as places in `v_names` and `j_names`.
    of_read, read_samples, read_counts
        Each read's clonotype, sample and count.
    """

    junctions: Ragged
    group_offsets: np.ndarray
    group_lengths: np.ndarray
    group_v: np.ndarray
    group_j: np.ndarray
    v_names: list[str]
    j_names: list[str]
    of_read: np.ndarray
    read_samples: np.ndarray
    read_counts: np.ndarray

    @classmethod
    def from_reads(
        cls, reads: pa.Table, device: Device, ignore_genes: bool = False
    ) -> "Clonotypes":
        """Deduplicate a table with `COLUMNS`. With `ignore_genes`, every gene is named ""."""
        letters, offsets = ragged(reads["junction_aa"])
        no_gene = np.zeros(reads.num_rows, np.int32), [""]
        v, v_names = no_gene if ignore_genes else codes(reads["v_gene"])
        j, j_names = no_gene if ignore_genes else codes(reads["j_gene"])
        lengths = np.diff(offsets)
        shape = (int(lengths.max(initial=0)) + 1, len(v_names), len(j_names))
        found = distinct(
            device,
            Ragged(device.put(letters), device.put(offsets)),
            device.put((lengths * shape[1] + v) * shape[2] + j),
            int(np.prod(shape)),
        )
        groups = device.get(found.groups)
        group_offsets = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        group_lengths, group_v, group_j = np.unravel_index(groups[group_offsets[:-1]], shape)
        return cls(
            Ragged(*map(device.get, found.sequences)),
            group_offsets,
            group_lengths,
            group_v,
            group_j,
            v_names,
            j_names,
            of_read=device.get(found.of_row),
            read_samples=reads["sample"].to_numpy(),
            read_counts=reads["count"].to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.junctions.offsets) - 1

    def table(self) -> pa.Table:
        """`v_gene`, `j_gene` and `junction_aa` of every clonotype."""
        sizes = np.diff(self.group_offsets)
        return pa.table(
            {
                "v_gene": name_column(self.group_v.astype(np.int32).repeat(sizes), self.v_names),
                "j_gene": name_column(self.group_j.astype(np.int32).repeat(sizes), self.j_names),
                "junction_aa": text_column(*self.junctions),
            }
        )

    def batches(self, device: Device, trim: int = 0) -> Iterator[GroupBatch]:
        """Runs of groups that suit the device, kept apart where junctions need more words."""
        lengths = np.maximum(self.group_lengths - 2 * trim, 0)
        lots = self.group_offsets[:-1] // device.batch_rows
        words = np.maximum(lengths - 1, 0) // WORD_RESIDUES
        cuts = np.flatnonzero(np.diff(lots + words, prepend=-1, append=-1))
        for first, stop in pairwise(cuts):
            offsets = self.group_offsets[first : stop + 1]
            places = self.junctions.offsets[offsets[0] : offsets[-1] + 1]
            letters = self.junctions.letters[places[0] : places[-1]]
            junctions = Ragged(device.put(letters), device.put(places - places[0]))
            packed = pack(device, junctions, int(self.group_lengths[stop - 1]), trim)
            yield GroupBatch(int(offsets[0]), packed, offsets - offsets[0], lengths[first:stop])
