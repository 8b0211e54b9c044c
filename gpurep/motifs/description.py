"""Who carries the leading families' prime motifs, in which genes, and with which indels."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import mannwhitneyu

from gpurep.backend import rows_at_once
from gpurep.io.arrays import codes
from gpurep.motifs.families import Prime
from gpurep.motifs.indels import ALIGNMENT_COLUMNS, INDEL_COLUMNS, align_to_germline
from gpurep.motifs.space import SearchSpace
from gpurep_kernels.ranges import within_budget

MOST_ALIGNED = 500  # reads of one family
BYTES_A_READ = 8000  # in the frames below, with room to spare
_READ_COLUMNS = ("sample", "count", "v_gene", "v_call", "sequence_id", "sequence", "junction_start")
TABLES = {
    "carriers": ["subject", "class", "reads", "depth", "gene_usage"],
    "genes": ["v_gene", "subjects", "reads"],
    "indels": INDEL_COLUMNS,
    "alignments": ALIGNMENT_COLUMNS,
}


def describe(
    space: SearchSpace, primes: list[Prime], in_cases: list[bool]
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The `TABLES`, with a `family` column, and each family's `depth_p` and `gene_usage_p`.

    `primes` gives the reads of the families numbered from 1. The p-values (Mann-Whitney) ask
    whether carriers differ from the other subjects of the motif's class.
    """
    store, is_case = space.units.store, space.units.is_case
    pieces, tests = defaultdict(list), []
    if primes:
        usage, depths = _gene_usage(space)
    subjects = store.samples["subject"].groupby(space.unit_of_sample).first()
    for family, ((reads, to_align), in_case) in enumerate(
        zip(_reads_of(space, primes), in_cases, strict=True), 1
    ):
        matched = np.bincount(reads["unit"], reads["count"], len(is_case)).astype(np.int64)
        used = usage[reads["v_gene"].unique()].sum(axis=1).to_numpy() / depths
        label = np.where(is_case, "case", "control")
        genes = reads.assign(subject=subjects[reads["unit"]].to_numpy()).groupby("v_gene")
        genes = genes.agg(subjects=("subject", "nunique"), reads=("count", "sum")).reset_index()
        alignments, indels = align_to_germline(to_align)
        carriers = dict(
            zip(TABLES["carriers"], (subjects, label, matched, depths, used), strict=True)
        )
        tables = pd.DataFrame(carriers), genes.sort_values("reads", ascending=False, kind="stable")
        for name, table in zip(TABLES, (*tables, indels, alignments), strict=True):
            if len(table):
                pieces[name].append(table.assign(family=family))
        carries = matched >= space.lots.least_weight
        own = is_case == in_case
        tests.append([_difference(each[own], carries[own]) for each in (depths, used)])
    joined = {
        name: pd.concat(pieces[name] or [pd.DataFrame()], ignore_index=True).reindex(
            columns=["family", *columns]
        )
        for name, columns in TABLES.items()
    }
    return joined, pd.DataFrame(tests, columns=["depth_p", "gene_usage_p"], dtype=float)


def _reads_of(space: SearchSpace, primes: list[Prime]) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each prime, its `count` by `unit` and `v_gene`, and a spread of human reads to align."""
    if not primes:
        return []
    samples = space.store.samples
    is_human = samples.get("species", pd.Series("human", samples.index)).fillna("human").eq("human")
    is_human, edges = is_human.to_numpy(), np.cumsum([0, *samples["rows"]])

    def stored(prime: Prime) -> np.ndarray:
        return np.sort(space.in_store(prime()))

    sizes = np.array([np.diff(stored(prime).searchsorted(edges)) for prime in primes])
    steps = 1 + sizes @ is_human // (MOST_ALIGNED + 1)
    sums, spaced = defaultdict(list), defaultdict(list)
    for run in within_budget(sizes.sum(axis=0), rows_at_once(space.device, BYTES_A_READ)):
        ends = edges[[run.start, run.stop]]
        rows = [each[slice(*each.searchsorted(ends))].copy() for each in map(stored, primes)]
        wanted = np.unique(np.concatenate(rows))
        all_reads = pa.Table.from_batches(space.store.take(wanted, _READ_COLUMNS)).to_pandas()
        for family, (own, step) in enumerate(zip(rows, steps, strict=True)):
            reads = all_reads.iloc[wanted.searchsorted(own)].astype({"v_gene": str, "v_call": str})
            reads["unit"] = space.unit_of_sample[reads["sample"]]
            sums[family].append(reads.groupby(["unit", "v_gene"])["count"].sum().reset_index())
            human = reads[is_human[reads["sample"]]]
            human = human.sort_values(["sample", "sequence", "sequence_id"])
            human = human[-(sizes[family, : run.start] @ is_human[: run.start]) % step :: step]
            names = samples["sample"].to_numpy()[human["sample"]]
            spaced[family].append(human.assign(sample=names))
    return [(pd.concat(sums[family]), pd.concat(spaced[family])) for family in sums]


def _difference(values: np.ndarray, carries: np.ndarray) -> float:
    return (
        np.nan if carries.all() else float(mannwhitneyu(values[carries], values[~carries]).pvalue)
    )


def _gene_usage(space: SearchSpace) -> tuple[pd.DataFrame, np.ndarray]:
    """Reads by unit and V gene, and by unit."""
    unit_of_sample, units, totals = space.unit_of_sample, len(space.units.is_case), np.zeros(1)
    for batch in space.store.batches(["sample", "count", "v_gene"], space.rows_at_once()):
        genes, names = codes(batch["v_gene"])
        cells = unit_of_sample[batch["sample"].to_numpy()] * len(names) + genes
        totals = totals + np.bincount(cells, batch["count"].to_numpy(), units * len(names))
    usage = pd.DataFrame(totals.reshape(units, -1), columns=names)
    return usage, usage.sum(axis=1).to_numpy(np.int64)
