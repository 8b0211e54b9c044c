"""Who carries the leading families' prime motifs, in which genes, and with which indels."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import mannwhitneyu

from gpurep.io.arrays import codes
from gpurep.motifs.indels import ALIGNMENT_COLUMNS, INDEL_COLUMNS, align_to_germline
from gpurep.motifs.space import SearchSpace
from gpurep.store import Store

MOST_ALIGNED = 500  # reads of one family
_READ_COLUMNS = ("sample", "count", "v_gene", "v_call", "sequence_id", "sequence", "junction_start")
TABLES = {
    "carriers": ["subject", "class", "reads", "depth", "gene_usage"],
    "genes": ["v_gene", "subjects", "reads"],
    "indels": INDEL_COLUMNS,
    "alignments": ALIGNMENT_COLUMNS,
}


def describe(
    space: SearchSpace, primes: list[np.ndarray], in_cases: list[bool]
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The `TABLES`, with a `family` column, and each family's `depth_p` and `gene_usage_p`.

    `primes` holds the reads of the families numbered from 1. The p-values (Mann-Whitney) ask
    whether carriers differ from the other subjects of the motif's class.
    """
    store, is_case = space.units.store, space.units.is_case
    pieces, tests = defaultdict(list), []
    if primes:
        usage, depths = _gene_usage(store, space.unit_of_sample)
        wanted = np.unique(np.concatenate(primes))
        all_reads = pa.Table.from_batches(store.take(wanted, _READ_COLUMNS)).to_pandas()
    subjects = store.samples["subject"].groupby(space.unit_of_sample).first()
    is_human = store.samples.get("species", pd.Series("human", store.samples.index)).fillna("human")
    for family, (rows, in_case) in enumerate(zip(primes, in_cases, strict=True), 1):
        reads = all_reads.iloc[np.searchsorted(wanted, rows)].astype({"v_gene": str, "v_call": str})
        reads["unit"] = space.unit_of_sample[reads["sample"]]
        matched = np.bincount(reads["unit"], reads["count"], len(is_case)).astype(np.int64)
        used = usage[reads["v_gene"].unique()].sum(axis=1).to_numpy() / depths
        label = np.where(is_case, "case", "control")
        genes = reads.assign(subject=subjects[reads["unit"]].to_numpy()).groupby("v_gene")
        genes = genes.agg(subjects=("subject", "nunique"), reads=("count", "sum")).reset_index()
        human = reads[is_human.eq("human").to_numpy()[reads["sample"]]]
        human = human.assign(sample=store.samples["sample"].to_numpy()[human["sample"]])
        human = human.sort_values(["sample", "sequence", "sequence_id"])
        alignments, indels = align_to_germline(human[:: 1 + len(human) // (MOST_ALIGNED + 1)])
        carriers = dict(
            zip(TABLES["carriers"], (subjects, label, matched, depths, used), strict=True)
        )
        tables = pd.DataFrame(carriers), genes.sort_values("reads", ascending=False, kind="stable")
        for name, table in zip(TABLES, (*tables, indels, alignments), strict=True):
            if len(table):
                pieces[name].append(table.assign(family=family))
        carries = matched >= space.host.least_weight
        own = is_case == in_case
        tests.append([_difference(each[own], carries[own]) for each in (depths, used)])
    joined = {
        name: pd.concat(pieces[name] or [pd.DataFrame()], ignore_index=True).reindex(
            columns=["family", *columns]
        )
        for name, columns in TABLES.items()
    }
    return joined, pd.DataFrame(tests, columns=["depth_p", "gene_usage_p"], dtype=float)


def _difference(values: np.ndarray, carries: np.ndarray) -> float:
    return (
        np.nan if carries.all() else float(mannwhitneyu(values[carries], values[~carries]).pvalue)
    )


def _gene_usage(store: Store, unit_of_sample: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Reads by unit and V gene, and by unit."""
    units, totals = unit_of_sample.max() + 1, np.zeros(1)
    for batch in store.batches(["sample", "count", "v_gene"]):
        genes, names = codes(batch["v_gene"])
        cells = unit_of_sample[batch["sample"].to_numpy()] * len(names) + genes
        totals = totals + np.bincount(cells, batch["count"].to_numpy(), units * len(names))
    usage = pd.DataFrame(totals.reshape(units, -1), columns=names)
    return usage, usage.sum(axis=1).to_numpy(np.int64)
