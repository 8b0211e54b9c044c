"""Neighbours and complete linkage."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import Cohort
from benchmarks.contest import Case, Peer
from benchmarks.jobs.answers import table

SMALL_T, SMALL_B = Cohort("TRB", 40, 5e4), Cohort("expanded IGH", 4, 5e4)
DEEP_T, SHALLOW_T = Cohort("TRB", 4, 1e6), Cohort("TRB", 1000, 1e6)
NAIVE_B, EXPANDED_B = Cohort("naive IGH", 100, 1e6), Cohort("expanded IGH", 10, 1e6)
# The cohort, the mismatches, and whether genes must match.
QUICK_PAIRS = [(SMALL_T, 1, False), (SMALL_B, 4, True)]
FULL_PAIRS = [
    (SHALLOW_T, 1, False),
    (NAIVE_B, 2, False),
    (EXPANDED_B, 4, True),
    (DEEP_T, 1, True),
    (SHALLOW_T, 2, True),
    (Cohort("naive IGH", 20, 1e5), 4, False),
]
QUICK_LINKAGE = [(SMALL_B, 0.15)]
FULL_LINKAGE = [(NAIVE_B, 0.15), (EXPANDED_B, 0.6), (Cohort("TRB", 100, 5e5), 0.25)]
TIE_SLACK = 0.03  # ties fall by row order in the peers, so their clusters differ a little


def neighbors(full: bool, backend: str) -> Iterator[Case]:
    peers = [
        Peer("CompAIRR", "compairr", program="compairr"),
        Peer("SymScan", "symscan", "symscan"),
        Peer("RapidFuzz", "rapidfuzz", "rapidfuzz"),
        Peer(f"scirpy ({backend.upper()})", "scirpy", "scirpy", variant=backend),
    ]
    for cohort, radius, genes in FULL_PAIRS if full else QUICK_PAIRS:
        given = {"store": cohort.store, "rows": cohort.rows, "radius": radius, "genes": genes}
        command = ["neighbors", cohort.store, "--max-mismatches", radius]
        command += ["--ignore-genes"] * (not genes)
        # On a CPU, scirpy passes the time limit on every large cohort; one row shows that.
        with_scirpy = backend == "gpu" or cohort.size < 1e6 or cohort == DEEP_T
        yield Case(
            f"Within {radius}, {'same' if genes else 'any'} genes; {cohort}",
            "neighbors",
            given,
            lambda out, command=command: [[*command, "-o", out / "pairs.tsv"]],
            peers if with_scirpy else peers[:-1],
            _pairs,
        )


def linkage(full: bool, backend: str) -> Iterator[Case]:
    peers = [
        Peer("fastcluster", "fastcluster", "fastcluster", variant="fastcluster"),
        Peer("SciPy", "fastcluster", "fastcluster", variant="scipy"),
    ]
    for cohort, threshold in FULL_LINKAGE if full else QUICK_LINKAGE:
        command = ["cluster", cohort.store, "--threshold", threshold]
        yield Case(
            f"Threshold {threshold}; {cohort}",
            "linkage",
            {"store": cohort.store, "rows": cohort.rows, "threshold": threshold},
            lambda out, command=command: [[*command, "-o", out]],
            peers,
            _clusters,
            partial(_alike, threshold),
        )


def _digest(frame: pd.DataFrame) -> tuple[int, int]:
    """The same for the same rows, in any order."""
    return len(frame), int(pd.util.hash_pandas_object(frame, index=False).to_numpy().sum())


def _pairs(out: Path) -> tuple[int, int]:
    pairs = table(out / "pairs.tsv")
    one, other = pairs.pop("junction_aa_1"), pairs.pop("junction_aa_2")
    ordered = {"low": one.where(one < other, other), "high": other.where(one < other, one)}
    return _digest(pairs[sorted(pairs)].assign(**ordered))


def _clusters(out: Path) -> tuple[tuple[int, int], int, float]:
    """Which clonotypes there are, how many merges were made, and the widest cluster's diameter."""
    members = table(out / "members.tsv").sort_values("cluster_id")
    ids, letters = members["cluster_id"].to_numpy(), members["junction_aa"].to_numpy("S")
    lengths, letters = np.char.str_len(letters), letters.view(np.uint8).reshape(len(ids), -1)
    groups = members.groupby(["v_gene", "j_gene", lengths]).ngroup().to_numpy()
    rows, apart, widest = np.arange(len(ids)), 1, 0.0
    while len(rows := rows[np.append(ids[apart:], [-1] * apart)[rows] == ids[rows]]):
        shares = (letters[rows] != letters[rows + apart]).sum(axis=1) / lengths[rows]
        shares[groups[rows] != groups[rows + apart]] = np.inf
        apart, widest = apart + 1, max(widest, shares.max())
    return _digest(members[["v_gene", "j_gene", "junction_aa"]]), len(ids) - len(set(ids)), widest


def _alike(threshold: float, ours: tuple, theirs: tuple) -> bool:
    is_tight = max(ours[2], theirs[2]) <= threshold + 1e-9
    return ours[0] == theirs[0] and abs(ours[1] / theirs[1] - 1) < TIE_SLACK and is_tight
