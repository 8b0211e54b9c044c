"""The `cluster` command: a store's clusters as two tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpurep.backend import Backend, resolve, with_limits
from gpurep.checks import check_count
from gpurep.clustering.clonotypes import Clonotypes, region_trim
from gpurep.clustering.consensus import consensus, count_subjects, members_by_cluster
from gpurep.clustering.linkage import check_threshold, link
from gpurep.clustering.parts import Part, each_part, parts_of
from gpurep.io.arrays import index_type, run_edges
from gpurep.io.output import (
    AnyPath,
    output_folder,
    write_json,
    write_provenance,
    write_table,
)
from gpurep.io.results import read_results, read_table
from gpurep.io.schema import NAME, TEXT
from gpurep.io.shelf import ROWS_A_PIECE, Pieces, Shelf
from gpurep.store import Store, open_store
from gpurep_kernels.device import Device

MEMBERS, CLUSTERS, SUMMARY = "members.tsv", "clusters.tsv", "summary.json"
TEXT_COLUMNS = ("v_gene", "j_gene", "junction_aa", "consensus")
MOST_LABEL_COLUMNS = 12  # beyond this, labels are hardly classes
CORE_SECONDS_A_ROW = 2.5e-7


@dataclass(frozen=True)
class Clusters:
    """Clusters, numbered from 0 with the most widely shared first.

    `members` and `clusters` are frames, and the same rows are in two Arrow tables. Until one is
    asked for, a large result waits on disk; its `Pieces` give it a little at a time.
    """

    member_pieces: Pieces
    cluster_pieces: Pieces

    @classmethod
    def read(cls, folder: AnyPath) -> "Clusters":
        """What `cluster` wrote in a folder."""
        sizes, _ = read_results(folder := Path(folder).absolute(), (), (), "cluster")
        return cls(
            Pieces(sizes["clonotypes"], partial(_read_pieces, folder / MEMBERS)),
            Pieces(sizes["clusters"], partial(_read_pieces, folder / CLUSTERS)),
        )

    def write(self, folder: Path) -> None:
        write_table(self.member_pieces, folder / MEMBERS)
        write_table(self.cluster_pieces, folder / CLUSTERS)
        write_json(
            {"clusters": self.cluster_pieces.rows, "clonotypes": self.member_pieces.rows},
            folder / SUMMARY,
        )

    @cached_property
    def member_table(self) -> pa.Table:
        return self.member_pieces.whole()

    @cached_property
    def cluster_table(self) -> pa.Table:
        return self.cluster_pieces.whole()

    @cached_property
    def members(self) -> pd.DataFrame:
        """One row a clonotype: `v_gene`, `j_gene`, `junction_aa`, `cluster_id`."""
        return self.member_table.to_pandas()

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """One row a cluster: genes, `consensus`, `subjects`, `reads`, `clonotypes` and so on."""
        return self.cluster_table.to_pandas()

    def __repr__(self) -> str:
        return f"Clusters({self.cluster_pieces.rows:,} of {self.member_pieces.rows:,} clonotypes)"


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
    min_subjects = check_count("min_subjects", min_subjects, 1)
    store = open_store(store)
    with output_folder(output, force=force, inputs=[store]) as folder:
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum() * (1 + 16 * threshold**2)
        device = resolve(backend, core_seconds=cost)
        settings: dict = {"threshold": threshold, "min_subjects": min_subjects, "region": region}
        parts, shelf = parts_of(store, device), Shelf(folder)
        job = partial(_cluster_part, store, device, **settings)
        shelved = {}
        for index, tables in each_part("Clustering", job, parts):
            shelved[index] = _by_subjects(shelf, *tables)
            del tables  # or they would stay in memory while the next part is clustered
        result = _merged([run for index in sorted(shelved) for run in shelved[index]])
        if folder:
            result.write(folder)
            write_provenance(folder, "cluster", settings, [store])
    return result


def _cluster_part(
    store: Store, device: Device, part: Part, *, threshold: float, min_subjects: int, region: str
) -> tuple[pa.Table, pa.Table]:
    clonotypes = Clonotypes.from_reads(part.reads_of(store), device)
    labels = link(clonotypes, threshold, device, region)
    return _describe(clonotypes, labels, store.samples, min_subjects, device)


class _Run(NamedTuple):
    """One part's clusters that occur in so many subjects, numbered there from `first_id`."""

    subjects: int
    first_id: int
    members: Pieces
    clusters: Pieces


def _by_subjects(shelf: Shelf, members: pa.Table, clusters: pa.Table) -> list[_Run]:
    subjects = clusters["subjects"].to_numpy()
    edges = run_edges(subjects) if len(subjects) else np.zeros(2, int)
    member_edges = members["cluster_id"].to_numpy().searchsorted(edges.astype(np.int32))
    counts = subjects[edges[:-1]].tolist() if len(subjects) else [0]
    pieces = shelf.put(members, member_edges), shelf.put(clusters, edges)
    return list(map(_Run, counts, edges.tolist(), *pieces))


def _merged(runs: list[_Run]) -> Clusters:
    runs = sorted(runs, key=lambda run: -run.subjects)
    firsts = list(accumulate((run.clusters.rows for run in runs), initial=0))
    members, clusters = [], []
    for run, first in zip(runs, firsts, strict=False):
        renumber = partial(_renumbered, first - run.first_id, index_type(firsts[-1]))
        members.append(run.members.changed(renumber))
        clusters.append(run.clusters.changed(renumber))
    return Clusters(Pieces.joined(members), Pieces.joined(clusters))


def _renumbered(shift: int, kind: type, table: pa.Table) -> pa.Table:
    ids = table["cluster_id"].to_numpy().astype(kind) + shift
    return table.set_column(table.column_names.index("cluster_id"), "cluster_id", [ids])


def _read_pieces(path: Path) -> Iterator[pa.Table]:
    with read_table(path, TEXT_COLUMNS, chunksize=ROWS_A_PIECE) as frames:
        for frame in frames:
            yield pa.table({name: pa.array(frame[name].tolist(), _kind_of(name)) for name in frame})


def _kind_of(column: str) -> pa.DataType:
    return NAME if column.endswith("_gene") else TEXT if column in TEXT_COLUMNS else pa.int64()


def _describe(
    clonotypes: Clonotypes,
    labels: np.ndarray,
    samples: pd.DataFrame,
    min_subjects: int,
    device: Device,
) -> tuple[pa.Table, pa.Table]:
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
    return member_table.append_column("cluster_id", member_ids), pa.table(columns)
