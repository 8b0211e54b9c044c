"""The `cluster` command: a store's clusters as two tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import Backend, resolve, with_limits
from gpurep.clustering.clonotypes import Clonotypes, load_clonotypes, region_trim
from gpurep.clustering.consensus import consensus, count_subjects, members_by_cluster
from gpurep.clustering.linkage import check_threshold, link
from gpurep.errors import InputError
from gpurep.io.output import AnyPath, output_folder, write_provenance, write_table
from gpurep.store import Store, open_store
from gpurep_kernels.device import Device

MOST_LABEL_COLUMNS = 12  # beyond this, labels are hardly classes
CORE_SECONDS_A_ROW = 1e-6


@dataclass(frozen=True)
class Clusters:
    """Clusters, numbered from 0 with the most widely shared first.

    `members` and `clusters` are frames; the same rows are in the two Arrow tables.
    """

    member_table: pa.Table
    cluster_table: pa.Table

    @cached_property
    def members(self) -> pd.DataFrame:
        """One row a clonotype: `v_gene`, `j_gene`, `junction_aa`, `cluster_id`."""
        return self.member_table.to_pandas()

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """One row a cluster: genes, `consensus`, `subjects`, `reads`, `clonotypes` and so on."""
        return self.cluster_table.to_pandas()

    def __repr__(self) -> str:
        return f"Clusters({len(self.cluster_table):,} of {len(self.member_table):,} clonotypes)"


@with_limits
def cluster(
    store: Store | AnyPath,
    *,
    threshold: float = 0.15,
    min_subjects: int = 1,
    region: str = "junction",
    output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
) -> Clusters:
    """Cluster junctions that share V gene, J gene and length, by exact complete linkage.

    Parameters
    ----------
    threshold
        Largest fraction of mismatches between any two members, 0 to 1.
    min_subjects
        Keep the clusters that occur in at least this many subjects.
    region
        ``"junction"``, or ``"cdr3"`` to leave the two anchors out of distances.
    output
        A folder for `members.tsv` and `clusters.tsv`; `force` replaces earlier results there.
    backend
        Where to compute. Every choice gives the same clusters.
    """
    check_threshold(threshold)
    region_trim(region)
    if min_subjects < 1:
        raise InputError(f"min_subjects is {min_subjects}; give 1 or more.")
    store = open_store(store)
    with output_folder(output, force=force, inputs=[store]) as folder:
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum() * (1 + 2 * threshold)
        device = resolve(backend, core_seconds=cost)
        clonotypes = load_clonotypes(store, device)
        labels = link(clonotypes, threshold, device, region)
        result = _describe(clonotypes, labels, store.samples, min_subjects, device)
        if folder:
            write_table(result.member_table, folder / "members.tsv")
            write_table(result.cluster_table, folder / "clusters.tsv")
            settings = {"threshold": threshold, "min_subjects": min_subjects, "region": region}
            write_provenance(folder, "cluster", settings, [store])
    return result


def _describe(
    clonotypes: Clonotypes,
    labels: np.ndarray,
    samples: pd.DataFrame,
    min_subjects: int,
    device: Device,
) -> Clusters:
    count = int(labels.max()) + 1
    read_clusters = labels[clonotypes.of_read]
    read_subjects = pd.factorize(samples["subject"])[0].astype(np.int32)[clonotypes.read_samples]
    subjects = count_subjects(read_clusters, read_subjects, count, device)
    kept = np.flatnonzero(subjects >= min_subjects)
    rarity = subjects.max() - subjects[kept]
    kept = kept[np.argsort(rarity.astype(np.min_scalar_type(subjects.max())), kind="stable")]
    ids = np.full(count, -1, np.int32)
    ids[kept] = np.arange(len(kept))

    members, offsets = members_by_cluster(ids[labels], device)
    member_table = clonotypes.table().take(members)
    reads = np.zeros(count, np.int64)
    np.add.at(reads, read_clusters, clonotypes.read_counts)
    columns = {
        "cluster_id": ids[kept],
        **{gene: member_table[gene].take(offsets[:-1]) for gene in ("v_gene", "j_gene")},
        "consensus": consensus(clonotypes, members, offsets, device),
        "subjects": subjects[kept].astype(np.int32),
        "reads": reads[kept],
        "clonotypes": np.diff(offsets).astype(np.int32),
    }
    classes = sorted(samples["label"].dropna().unique())
    for label in classes if len(classes) <= MOST_LABEL_COLUMNS else []:
        inside = samples["label"].eq(label).to_numpy(bool)[clonotypes.read_samples]
        within = count_subjects(read_clusters[inside], read_subjects[inside], count, device)
        columns[f"subjects_{label}"] = within[kept].astype(np.int32)
    member_ids = pa.array(ids[labels[members]])
    return Clusters(member_table.append_column("cluster_id", member_ids), pa.table(columns))
