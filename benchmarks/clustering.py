"""Complete linkage beside fastcluster, and all-pairs distances beside RapidFuzz."""

import argparse
from functools import partial
from itertools import pairwise

import fastcluster
import numpy as np
from joblib import Parallel, delayed
from rapidfuzz import distance, process
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import pdist

import gpurep
from benchmarks.harness import best_time, options, report, run_command, simulated_store
from gpurep.backend import available_threads, resolve
from gpurep.clustering.clonotypes import COLUMNS, Clonotypes
from gpurep.clustering.linkage import link
from gpurep.clustering.neighbors import close_pairs
from gpurep.store import Store

THRESHOLDS = (0.15, 0.25, 0.6)
PEER_PAIRS = 1e9  # beyond this, the peer is timed on a sample of groups and scaled by pairs
PEER_LARGEST_GROUP = 7000  # so that no one group keeps the other cores waiting


def group_matrices(clonotypes: Clonotypes) -> list[np.ndarray]:
    letters, offsets = clonotypes.junctions
    return [
        letters[offsets[start] : offsets[stop]].reshape(stop - start, -1)
        for start, stop in pairwise(clonotypes.group_offsets)
    ]


def pair_count(groups: list[np.ndarray]) -> float:
    return sum(len(group) * (len(group) - 1) / 2 for group in groups)


def peer_clusters(group: np.ndarray, threshold: float) -> int:
    tree = fastcluster.linkage(pdist(group, "hamming"), "complete", preserve_input=False)
    return fcluster(tree, threshold + 1e-9, "distance").max()


def time_linkage(store: Store, args: argparse.Namespace) -> None:
    device = resolve(args.backend)
    clonotypes = Clonotypes.from_reads(store.read(COLUMNS), device)
    groups = group_matrices(clonotypes)
    share = PEER_PAIRS / pair_count([g for g in groups if len(g) <= PEER_LARGEST_GROUP])
    drawn = np.random.default_rng(0).random(len(groups)) < share
    sample = [g for g, kept in zip(groups, drawn, strict=True) if kept and len(g) > 1]
    sample = sorted((g for g in sample if len(g) <= PEER_LARGEST_GROUP), key=len, reverse=True)
    rows = []
    with Parallel(available_threads()) as pool:
        pool(delayed(peer_clusters)(group, 0.15) for group in sample[-50:])  # starts the workers
        for threshold in THRESHOLDS:
            jobs = [delayed(peer_clusters)(group, threshold) for group in sample]
            peer, counts = best_time(partial(pool, jobs), 1)
            peer *= pair_count(groups) / pair_count(sample)
            kernels, labels = best_time(partial(link, clonotypes, threshold, device))
            api, _ = best_time(
                partial(gpurep.cluster, store, threshold=threshold, backend=device), 2
            )
            command, memory = run_command(
                *("cluster", store.path, "--threshold", threshold, "--backend", args.backend),
                *("-o", args.work / "clusters", "--force"),
            )
            # Ties fall differently, so the two counts of clusters are close but not equal.
            theirs = (
                sum(counts) + len(groups) - len(sample)
                if pair_count(sample) == pair_count(groups)
                else np.nan
            )
            rows.append(
                {
                    "threshold": threshold,
                    "fastcluster s": peer,
                    "linkage s": kernels,
                    "times faster": peer / kernels,
                    "API s": api,
                    "command s": command,
                    "GB": memory,
                    "clusters / theirs": f"{(labels.max() + 1) / theirs:.3f}",
                }
            )
    title = f"Clustering {len(clonotypes.of_read):,} rows, {pair_count(groups):.2g} pairs"
    report(title, rows, args.backend)


def time_all_pairs(store: Store, args: argparse.Namespace, radius: int = 1) -> None:
    device = resolve(args.backend)
    clonotypes = Clonotypes.from_reads(store.read(COLUMNS), device, ignore_genes=True)
    groups = group_matrices(clonotypes)
    ours, found = best_time(lambda: list(close_pairs(clonotypes, radius, 0, device)), 2)
    found = [np.concatenate([lot[end] for lot in found]) for end in ("first", "second")]

    largest = int(np.argmax([len(group) for group in groups]))
    texts = [row.tobytes() for row in groups[largest][:20_000]]
    compare = partial(process.cdist, scorer=distance.Hamming.distance, dtype=np.uint8, workers=-1)
    peer, matrix = best_time(lambda: compare(texts, texts, score_cutoff=radius), 1)
    start = clonotypes.group_offsets[largest]
    inside = (found[0] >= start) & (found[1] < start + len(texts))
    if inside.sum() != ((matrix <= radius).sum() - len(texts)) // 2:
        raise SystemExit("gpurep and RapidFuzz found different pairs")
    rate, peer_rate = pair_count(groups) / ours, len(texts) * (len(texts) - 1) / 2 / peer
    row = {"seconds": ours, "pairs/s": rate, "RapidFuzz pairs/s": peer_rate}
    title = f"All {pair_count(groups):.2g} pairs of equal length, within {radius} mismatch"
    report(title, [row | {"times faster": rate / peer_rate}], args.backend)


def main() -> None:
    parser = options(__doc__, rows=1e6)
    parser.add_argument("--only", choices=["linkage", "pairs"])
    args = parser.parse_args()
    store = simulated_store(args.work, args.rows, seed=args.seed)
    if args.only != "pairs":
        time_linkage(store, args)
    if args.only != "linkage":
        time_all_pairs(store, args)


if __name__ == "__main__":
    main()
