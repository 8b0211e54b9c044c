"""Frequencies of the clusters that subjects share (Shemesh 2021, 2.3.3)."""

import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.backend import Backend
from gpurep.clustering.assign import assign
from gpurep.clustering.consensus import consensus, count_subjects, members_by_cluster
from gpurep.clustering.linkage import link
from gpurep.features.encoder import Encoder, frequencies
from gpurep.features.repertoires import Repertoires, chance_seen
from gpurep_kernels.device import Device

DESCRIPTION = ["v_gene", "j_gene", "consensus"]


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

    def _find(self, X: Repertoires, device: Device) -> pd.DataFrame:
        if self.shared_only and X.reads.num_rows:
            clonotypes = X.clonotypes(device, self.ignore_genes)
            subjects = _subjects(X, clonotypes.of_read, device)
            X = Repertoires(X.reads.filter(subjects[clonotypes.of_read] > 1), X.samples)
        found = self._frozen(X, device).drop_duplicates()
        names = (found["v_gene"] + " " + found["j_gene"] + " " + found["consensus"]).str.strip()
        return found.assign(feature=names + f" {self.threshold:g}")[["feature", *DESCRIPTION]]

    def _frozen(self, X: Repertoires, device: Device) -> pd.DataFrame:
        nothing = pd.DataFrame(columns=DESCRIPTION, dtype=object)
        if X.reads.num_rows == 0:
            return nothing
        clonotypes = X.clonotypes(device, self.ignore_genes)
        labels = link(clonotypes, self.threshold, device, self.region)
        subjects = _subjects(X, labels[clonotypes.of_read], device)
        kept = np.flatnonzero(subjects >= self.min_subjects)
        if len(kept) == 0:
            return nothing
        # The widely shared come first, and so win the reads that are as near to two.
        ids = np.full(len(subjects), -1, np.int32)
        ids[kept[np.argsort(-subjects[kept], kind="stable")]] = np.arange(len(kept))
        members, offsets = members_by_cluster(ids[labels], device)
        genes = clonotypes.table().select(DESCRIPTION[:2]).take(members[offsets[:-1]])
        centres = consensus(clonotypes, members, offsets, device)
        return genes.append_column("consensus", centres).to_pandas().astype(object)

    def _measure(self, X: Repertoires, device: Device) -> sparse.csr_array:
        clonotypes = X.clonotypes(device, self.ignore_genes)
        nearest = assign(clonotypes, self.features_, self.threshold, device, self.region)
        clusters, weights = nearest[clonotypes.of_read], X.weights(self.unit)
        rows = np.flatnonzero(clusters >= 0)
        sums = sparse.csr_array(
            (
                (X.log_missed if self.presence else weights)[rows],
                (X.sample_of_read[rows], clusters[rows]),
            ),
            shape=(len(X), len(self.features_)),
        )
        if self.presence:
            sums.data = chance_seen(sums.data)
        return frequencies(sums, X.totals(weights))


def _subjects(X: Repertoires, of_read: np.ndarray, device: Device) -> np.ndarray:
    subjects = X.subjects.astype(np.int32)[X.sample_of_read]
    return count_subjects(of_read, subjects, int(of_read.max()) + 1, device)
