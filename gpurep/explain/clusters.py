"""The model's clusters, each once, with the reads that they hold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from gpurep.clustering.assign import assign
from gpurep.explain.findings import Findings
from gpurep.explain.stability import ranked
from gpurep.features import ClusterEncoder, Repertoires
from gpurep.features.clusters import DESCRIPTION
from gpurep.features.encoder import frequencies
from gpurep.io.arrays import ragged, whole
from gpurep.learn import Model
from gpurep.store import Store
from gpurep_kernels.device import Device


@dataclass(frozen=True)
class ModelClusters:
    """A model has features at several thresholds; those of one consensus are one cluster here.

    Attributes
    ----------
    table
        One row a cluster, in an order that owes nothing to the labels.
    values, reads
        Samples x clusters: frequencies at the model's depth, and all reads.
    members
        `cluster`, as a row of `table`, and `junction_aa`: one row a clonotype.
    """

    table: pd.DataFrame
    values: sparse.csr_array
    reads: sparse.csr_array
    members: pd.DataFrame

    @classmethod
    def of(cls, findings: Findings, X: Repertoires, device: Device) -> "ModelClusters":
        model, features = findings.model, findings.features
        features = features[features["consensus"] != ""].reset_index(drop=True)
        owners = _owners(features)
        # Of a cluster's features, the last is measured: that is the tightest in the default model.
        chosen = features.assign(place=features.index).groupby(owners)["place"].last().to_numpy()
        table = features.groupby(owners).agg(
            **{name: (name, "first") for name in ("chain", *DESCRIPTION)},
            cases=("cases", "last"),
            controls=("controls", "last"),
            selected=("selected", "max"),
            weight_sum=("weight_sum", "sum"),
        )
        table.insert(4, "length", table["consensus"].str.len().astype(int))
        table = ranked(table, findings.summary["holdouts"]).sort_index()

        expected = replace(model.preparation, draw=False).equalize(X, device)
        values, reads, members = _measure(model, expected, chosen, device)
        if model.preparation.draw and model.preparation.depths:
            values = _measure(model, model.preparation.equalize(X, device), chosen, device)[0]
        return cls(table, values, reads, members)

    def nucleotides(self, store: Store) -> np.ndarray:
        """For each cluster, those of the member nearest its consensus; "" where none is known."""
        found = np.full(len(self.table), "", object)
        wanted = pa.array(self.members["junction_aa"].unique(), pa.large_string())
        batches = [
            batch.filter(pc.is_in(batch["junction_aa"], wanted))
            for batch in store.batches(["junction_aa", "junction"])
        ]
        known = pa.Table.from_batches(batches)
        in_frame = pc.multiply(pc.binary_length(known["junction_aa"]), 3)
        known = known.filter(pc.equal(pc.binary_length(known["junction"]), in_frame))
        known = known.group_by("junction_aa").aggregate([("junction", "min")]).to_pandas()
        members = self.members.merge(known, on="junction_aa")
        if len(members):
            letters, offsets = ragged(pa.array(members["junction_aa"]))
            centres = ragged(pa.array(self.table["consensus"].iloc[members["cluster"]]))[0]
            members["apart"] = np.add.reduceat(letters != centres, offsets[:-1], dtype=int)
            nearest = members.sort_values(["apart", "junction_min"]).drop_duplicates("cluster")
            found[nearest["cluster"]] = nearest["junction_min"]
        return found


def _owners(features: pd.DataFrame) -> np.ndarray:
    """Each feature's cluster. One without genes joins the first that has its consensus."""
    first = features.sort_values("v_gene", key=lambda genes: genes == "", kind="stable")
    first = first.groupby("consensus")[["v_gene", "j_gene"]].transform("first")
    genes = features[["v_gene", "j_gene"]].where(features["v_gene"] != "", first)
    keys = (genes["v_gene"] + " " + genes["j_gene"] + " " + features["consensus"]).to_numpy(object)
    return pd.factorize(pd.util.hash_array(keys), sort=True)[0]


def _measure(
    model: Model, X: Repertoires, chosen: np.ndarray, device: Device
) -> tuple[sparse.csr_array, sparse.csr_array, pd.DataFrame]:
    shape, first = (len(X), len(chosen)), 0
    values, reads = sparse.csr_array(shape), sparse.csr_array(shape, dtype=np.int64)
    members = [pd.DataFrame({"cluster": np.empty(0, int), "junction_aa": pd.Series(dtype=str)})]
    for encoder in (term.block.encoder for term in model.terms):
        if not isinstance(encoder, ClusterEncoder) or encoder.features_.empty:
            continue
        cluster_of = pd.Index(chosen).get_indexer(first + np.arange(len(encoder.features_)))
        own, first = X.chain(encoder.chain), first + len(cluster_of)
        clonotypes = own.clonotypes(device, encoder.ignore_genes)
        nearest = assign(clonotypes, encoder.features_, encoder.threshold, device, encoder.region)
        clusters = np.append(cluster_of, -1)[nearest]
        rows = np.flatnonzero(clusters[clonotypes.of_read] >= 0)
        places, weights = (
            (own.sample_of_read[rows], clusters[clonotypes.of_read[rows]]),
            own.weights("rows"),
        )
        values += frequencies(sparse.csr_array((weights[rows], places), shape), own.totals(weights))
        reads += sparse.csr_array((own.counts[rows], places), shape)
        inside = np.flatnonzero(clusters >= 0)
        junctions = whole(clonotypes.table()["junction_aa"]).take(inside).to_pandas()
        members.append(pd.DataFrame({"cluster": clusters[inside], "junction_aa": junctions}))
    return values, reads, pd.concat(members, ignore_index=True)
