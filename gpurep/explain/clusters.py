"""The model's clusters, each once, with the reads that they hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from gpurep.explain.findings import Findings
from gpurep.explain.nucleotides import NearestMembers, nearest_members
from gpurep.explain.stability import ranked
from gpurep.features import Repertoires
from gpurep.features.assignment import Assignment, sums_by_cluster
from gpurep.features.clusters import ClusterEncoder
from gpurep.features.encoder import frequencies
from gpurep.features.lots import COLUMNS, Lot, Step
from gpurep.features.shared import DESCRIPTION
from gpurep.io.schema import TEXT
from gpurep.learn import Model
from gpurep_kernels.device import Device

TOP_CLUSTERS = 6, 30  # the fewest and most whose members and carriers are listed


@dataclass(frozen=True)
class ModelClusters:
    """A model has features at several thresholds; those of one consensus are one cluster here.

    Attributes
    ----------
    table, top
        One row a cluster, in an order that owes nothing to the labels; and its leading rows.
    values
        Samples x clusters: frequencies at the model's depth.
    reads, members
        Of the `top` clusters: all reads, as samples x clusters; and one row a clonotype, with
        `cluster`, as a row of `table`, and `junction_aa`.
    nucleotides
        For each cluster, those of the member nearest its consensus; "" where none is known.
    """

    table: pd.DataFrame
    top: pd.DataFrame
    values: sparse.csr_array
    reads: np.ndarray
    members: pd.DataFrame
    nucleotides: np.ndarray

    @classmethod
    def of(cls, findings: Findings, X: Repertoires, device: Device) -> "ModelClusters":
        table, chosen = _distinct(findings.features[findings.features["consensus"] != ""])
        table = ranked(table, findings.summary["holdouts"])
        top = table[: np.clip((table["selected"] > 0).sum(), *TOP_CLUSTERS)]
        table = table.sort_index()

        is_spelled = any(findings.store.header.text_bytes["junction"])
        measure = _Measure(
            list(_blocks(findings.model, chosen, device)),
            findings.model.preparation.depth(device),
            pa.array(table["consensus"], TEXT),
            top.index.to_numpy(),
        )
        values, reads, members, nearest = [], [], [], NearestMembers(len(table))
        columns = (*COLUMNS, *["junction"] * is_spelled)
        for found in X.each_lot(measure, device, "Measuring clusters", columns):
            values.append(found.values)
            reads.append(found.reads)
            members.append(found.members)
            for each in found.nearest:
                nearest.add(each)
        del measure
        return cls(
            table,
            top,
            sparse.vstack(values, format="csr"),
            np.concatenate(reads),
            pd.concat(members).drop_duplicates(),
            nearest.nucleotides(findings.store, device),
        )


def _distinct(features: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The clusters, and for each the place of the feature that measures it."""
    table = features.assign(place=np.arange(len(features))).groupby(_owners(features))
    table = table.agg(
        **{name: (name, "first") for name in ("chain", *DESCRIPTION)},
        cases=("cases", "last"),
        controls=("controls", "last"),
        selected=("selected", "max"),
        weight_sum=("weight_sum", "sum"),
        place=("place", "last"),  # that is the tightest in the default model
    )
    table.insert(4, "length", table["consensus"].str.len().astype(int))
    return table, table.pop("place").to_numpy()


def _owners(features: pd.DataFrame) -> np.ndarray:
    """Each feature's cluster. One without genes joins the first that has its consensus."""
    first = features[DESCRIPTION].sort_values("v_gene", key=lambda v: v == "", kind="stable")
    first = first.groupby("consensus", sort=False)[["v_gene", "j_gene"]].transform("first")
    genes = features[["v_gene", "j_gene"]].where(features["v_gene"] != "", first)
    keys = (genes["v_gene"] + " " + genes["j_gene"] + " " + features["consensus"]).to_numpy(object)
    return pd.factorize(pd.util.hash_array(keys, categorize=False), sort=True)[0]


class _Block(NamedTuple):
    chain: str | None
    assignment: Assignment
    cluster_of: np.ndarray  # for each feature, and then -1 for none


def _blocks(model: Model, chosen: np.ndarray, device: Device) -> Iterator[_Block]:
    first = 0
    for encoder in (term.block.encoder for term in model.terms):
        if isinstance(encoder, ClusterEncoder) and (size := len(encoder.features_)):
            cluster_of = np.append(pd.Index(chosen).get_indexer(first + np.arange(size)), -1)
            yield _Block(encoder.chain, encoder.assignment(device), cluster_of.astype(np.int32))
            first += size


class _Found(NamedTuple):
    values: sparse.csr_array
    reads: np.ndarray
    members: pd.DataFrame
    nearest: list[pa.Table]


@dataclass(frozen=True)
class _Measure:
    blocks: list[_Block]
    depth: Step | None
    consensuses: pa.Array
    top: np.ndarray

    def __call__(self, lot: Lot) -> _Found:
        even, width = self.depth(lot) if self.depth else lot, len(self.consensuses)
        values = sparse.csr_array((lot.size, width))
        reads, nearest = np.zeros((lot.size, len(self.top)), np.int64), []
        members = [pd.DataFrame({"cluster": np.empty(0, int), "junction_aa": pd.Series(dtype=str)})]
        place_in_top = np.full(width + 1, -1, np.int32)
        place_in_top[self.top] = np.arange(len(self.top))
        for chain, assignment, cluster_of in self.blocks:
            own, evened = lot.chain(chain), even.chain(chain)
            clusters = cluster_of[assignment.of(own)]
            sums = sums_by_cluster(evened, clusters, evened.weights("rows"), width)
            values += frequencies(sums, evened.totals("rows"))
            places = place_in_top[clusters]
            reads += sums_by_cluster(own, places, own.counts, len(self.top)).toarray()
            junctions = own.reads["junction_aa"].filter(places >= 0).to_pandas()
            members.append(
                pd.DataFrame({"cluster": clusters[places >= 0], "junction_aa": junctions})
            )
            if "junction" in own.reads.column_names:
                nearest.append(nearest_members(own.reads, clusters, self.consensuses))
        return _Found(values, reads, pd.concat(members).drop_duplicates(), nearest)
