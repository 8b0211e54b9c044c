"""Frequencies of the clusters that subjects share (Shemesh 2021, 2.3.3)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from scipy import sparse

from gpurep.backend import Backend
from gpurep.features.assignment import Assignment, sums_by_cluster
from gpurep.features.encoder import Encoder, Tally, frequencies
from gpurep.features.lots import Lot, chance_seen
from gpurep.features.repertoires import Repertoires
from gpurep.features.shared import DESCRIPTION, Wanted, shared_clusters
from gpurep_kernels.device import Device


class ClusterEncoder(Encoder):
    """`fit` clusters by complete linkage and freezes each cluster's consensus.

    `transform` gives a read to the nearest consensus within `threshold`. The samples that were
    clustered are treated like new ones, so a model meets the same features in both.

    Parameters
    ----------
    threshold
        Largest fraction of mismatches between two members, 0 to 1.
    min_subjects
        Keep the clusters whose members come from at least this many subjects.
    ignore_genes
        Compare all junctions of one length, whatever their V and J genes.
    region
        ``"junction"``, or ``"cdr3"`` to leave the two anchors out of distances.
    shared_only
        Cluster only the clonotypes that two subjects share exactly; `transform` still assigns
        every read. It spares the square of a large cohort's size, which `ignore_genes` costs.
    presence
        Count a cluster once in a sample, however many of its reads are there.
    chain, unit
        See `Encoder`.
    """

    def __init__(
        self,
        threshold: float = 0.15,
        min_subjects: int = 2,
        *,
        ignore_genes: bool = False,
        region: str = "junction",
        shared_only: bool = False,
        presence: bool = False,
        chain: str | None = None,
        unit: str = "reads",
        backend: Backend = "auto",
    ) -> None:
        self.threshold, self.min_subjects = threshold, min_subjects
        self.ignore_genes, self.region, self.presence = ignore_genes, region, presence
        self.shared_only = shared_only
        self.chain, self.unit, self.backend = chain, unit, backend

    def fit(self, X: Repertoires, y: Any = None) -> Self:
        self._discover([self], X, self._device(X))
        return self

    def assignment(self, device: Device) -> Assignment:
        """What gives reads to the fitted clusters."""
        return Assignment(self.features_, self.threshold, self.region, device)

    @classmethod
    def _discover(cls, encoders: Sequence[Self], X: Repertoires, device: Device) -> None:
        for chain in dict.fromkeys(each.chain for each in encoders):
            own = [each for each in encoders if each.chain == chain]
            wanted = [Wanted(*(getattr(each, name) for name in Wanted._fields)) for each in own]
            found = shared_clusters(X.chain(chain), wanted, device)
            for encoder, table in zip(own, found, strict=True):
                names = (table["v_gene"] + " " + table["j_gene"] + " " + table["consensus"]).str
                table["feature"] = names.strip() + f" {encoder.threshold:g}"
                encoder.features_ = table[["feature", *DESCRIPTION]]

    def _tally(self, device: Device) -> Tally:
        return partial(cluster_frequencies, self.assignment(device), self.unit, self.presence)


def cluster_frequencies(
    assignment: Assignment, unit: str, presence: bool, lot: Lot
) -> sparse.csr_array:
    values = lot.log_missed if presence else lot.weights(unit)
    sums = sums_by_cluster(lot, assignment.of(lot), values, assignment.size)
    if presence:
        sums.data = chance_seen(sums.data)
    return frequencies(sums, lot.totals(unit))
