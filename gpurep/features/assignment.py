"""Gives reads to clusters that were made earlier, or from other samples."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from gpurep.backend.threads import turn
from gpurep.clustering.clonotypes import region_trim
from gpurep.clustering.linkage import allowed_mismatches
from gpurep.features.lots import Lot
from gpurep.io.arrays import codes, ragged
from gpurep.io.schema import MAX_JUNCTION_RESIDUES, TEXT
from gpurep_kernels.clustering.centres import file_centres, search_centres
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, pack

GENES = ("v_gene", "j_gene")


class Assignment:
    """A read goes to the nearest consensus with its genes and length, if within `threshold`.

    The first row wins a tie, and no read's answer depends on the others.

    Parameters
    ----------
    clusters
        `v_gene`, `j_gene` and `consensus`. Genes are "" where any will do.
    """

    def __init__(
        self, clusters: pd.DataFrame, threshold: float, region: str, device: Device
    ) -> None:
        self.device, self.trim, self.size = device, region_trim(region), len(clusters)
        if not self.size:
            return
        junctions = pa.array(clusters["consensus"], TEXT)
        lengths = np.diff(ragged(junctions)[1])
        indices, self.names = zip(*(pd.factorize(clusters[gene]) for gene in GENES), strict=True)
        # Along each gene's axis, the last place is for those that no cluster has.
        shape = (MAX_JUNCTION_RESIDUES + 1, *(len(names) + 1 for names in self.names))
        keys = np.ravel_multi_index((lengths, *indices), shape)
        order = np.argsort(keys, kind="stable")
        groups, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        self.group_of = np.full(shape, -1, np.int32)
        self.group_of.flat[groups] = np.arange(len(groups))
        self.rows, self.longest = np.append(order, -1).astype(np.int32), int(lengths.max())
        in_order = Ragged(*map(device.put, ragged(junctions.take(order))))
        planes = device.get(pack(device, in_order, self.longest, self.trim).planes)
        compared = np.maximum(lengths[order[firsts]] - 2 * self.trim, 0)
        radii = allowed_mismatches(threshold, compared)
        self.centres = file_centres(device, planes, sizes, compared, radii)

    def of(self, lot: Lot) -> np.ndarray:
        """Each read's row of `clusters`, or -1."""
        if not (self.size and lot.reads.num_rows):
            return np.full(lot.reads.num_rows, -1, np.int32)
        return lot.remember(self, lambda: self._search(lot), rows=True)

    def _search(self, lot: Lot) -> np.ndarray:
        genes = []
        for gene, known in zip(GENES, self.names, strict=True):
            indices, names = codes(lot.reads[gene])
            genes.append(0 if "" in known else known.get_indexer(names)[indices])
        groups = self.group_of[lot.lengths, *genes]
        with turn(self.device) as device:
            planes = pack(device, lot.junctions(device), self.longest, self.trim).planes
            return self.rows[search_centres(device, planes, groups, self.centres)]


def sums_by_cluster(
    lot: Lot, clusters: np.ndarray, values: np.ndarray, width: int
) -> sparse.csr_array:
    """The rows' `values` added up, as samples x clusters. Cluster -1 is left out."""
    rows = np.flatnonzero((clusters >= 0) & (lot.counts > 0))
    places = lot.sample_of_read[rows], clusters[rows]
    return sparse.csr_array((values[rows], places), shape=(lot.size, width))
