"""Cluster set enrichment (Shemesh 2021, 2.8): do a gene's clusters gather at an end of the list?"""

import numpy as np
import pandas as pd
from scipy.stats import halfnorm, rankdata

from gpurep.backend import resolve, rows_at_once
from gpurep.explain.calibration import ALPHA, Rankings, adjusted_p
from gpurep.explain.stability import ATTRIBUTES, steady
from gpurep.progress import stage
from gpurep_kernels.device import Device
from gpurep_kernels.explaining.running_sum import enrichment_scores

LEAST_MEMBERS = 5
CELLS_AT_ONCE, BYTES_A_CELL = 1 << 23, 24
LEAST_GPU_LISTS = 128  # a list is one thread's work, so fewer are quicker on a CPU
COLUMNS = ["attribute", "set", "clusters", "es", "nes", "p_value", "fdr"]


def set_enrichment(
    importance: np.ndarray, attributes: pd.DataFrame, permutations: int, seed: int, device: Device
) -> pd.DataFrame:
    """The paper's test, which is GSEA of a ranked list (Subramanian 2005).

    Each column of `attributes` divides the clusters into sets, and has its own FDR.
    """
    count, tables = len(importance), []
    if count <= LEAST_MEMBERS:
        return pd.DataFrame(columns=COLUMNS)
    order = np.argsort(-steady(importance), kind="stable")
    weights = np.abs(importance[order])[None]
    partitions = {name: pd.factorize(cells, sort=True) for name, cells in attributes.items()}
    scores: dict = {name: [] for name in partitions}
    random = np.random.default_rng([seed, 0xC5EA])
    size = max(1, min(CELLS_AT_ONCE, rows_at_once(device, BYTES_A_CELL, BYTES_A_CELL)) // count)
    device = device if size >= LEAST_GPU_LISTS else resolve("cpu")
    with stage("Set enrichment", permutations + 1) as advance:
        for first in range(0, permutations + 1, size):
            lists = range(first, min(first + size, permutations + 1))
            orders = np.array([random.permutation(count) if i else order for i in lists], np.int32)
            for name, (sets, _) in partitions.items():
                scores[name].append(enrichment_scores(device, orders, weights, sets))
            advance(len(lists))
    for name, (sets, names) in partitions.items():
        sizes = np.bincount(sets)
        kept = (sizes >= LEAST_MEMBERS) & (sizes < count)
        described = {"attribute": name, "set": names[kept].astype(str), "clusters": sizes[kept]}
        tables.append(pd.DataFrame(described | _judged(np.concatenate(scores[name])[:, kept])))
    return pd.concat(tables, ignore_index=True)


def _judged(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Row 0 is real. A score is compared only with those of its own sign."""
    up, nes = scores > 0, np.zeros_like(scores)
    p_values, fdr = np.ones((2, scores.shape[1]))
    for side in (up, ~up):
        sizes, null = np.abs(scores) * side, side[1:].sum(axis=0)
        means = np.where(null > 0, sizes[1:].sum(axis=0) / np.maximum(null, 1), sizes[0])
        normal = sizes / np.maximum(means, 1e-300)
        nes += normal * np.sign(scores)
        if side[0].any() and null.any():
            real = normal[0, side[0]]
            ratios = adjusted_p(real, normal[1:][side[1:]]) / adjusted_p(real, real)
            fdr[side[0]] = np.minimum(ratios, 1)
            reached = (sizes[1:] >= sizes[0]).sum(axis=0)
            p_values[side[0]] = ((1 + reached) / (1 + null))[side[0]]
    return {"es": scores[0], "nes": nes[0], "p_value": p_values, "fdr": fdr}


def enriched_sets(
    clusters: pd.DataFrame, rankings: Rankings, permutations: int, seed: int, device: Device
) -> pd.DataFrame:
    """`set_enrichment` of the clusters that have genes and weight, checked on permuted labels."""
    has_genes = (clusters["v_gene"] != "").to_numpy()
    used = clusters[has_genes & (clusters["weight_sum"] != 0)]
    attributes = used[list(ATTRIBUTES)]
    # Weights can differ a thousandfold, and one cluster would then decide its set's score.
    weights = steady(used["weight_sum"])
    importance = np.sign(weights) * halfnorm.ppf(rankdata(np.abs(weights)) / (len(used) + 1))
    table = set_enrichment(importance, attributes, permutations, seed, device)
    if table.empty:
        return table.assign(p_adjusted=1.0, significant=False)
    checked = _on_permuted_labels(clusters, has_genes, rankings, device)
    checked = checked.reindex(pd.MultiIndex.from_frame(table[["attribute", "set"]]))
    agrees = checked["es"].to_numpy() * table["es"] > 0
    table["p_adjusted"] = np.where(agrees, checked["p"], 1.0)
    table["significant"] = (table["fdr"] < ALPHA) & (table["p_adjusted"] <= ALPHA + 1e-9)
    order = np.lexsort([-table["nes"].abs().round(9), ~table["significant"]])
    return table.iloc[order].reset_index(drop=True)


def _on_permuted_labels(
    clusters: pd.DataFrame, has_genes: np.ndarray, rankings: Rankings, device: Device
) -> pd.DataFrame:
    listed = rankings.among(has_genes)
    items = np.sort(listed[0])
    places = np.zeros(len(clusters), np.int32)
    places[items] = np.arange(len(items))
    z = np.take_along_axis(rankings.z, rankings.clusters.searchsorted(listed), axis=1)
    weights, scores, names = np.abs(z, dtype=float), [], []
    for attribute in ATTRIBUTES:
        sets, values = pd.factorize(clusters[attribute].iloc[items])
        kept = np.bincount(sets) >= LEAST_MEMBERS
        scores.append(enrichment_scores(device, places[listed], weights, sets)[:, kept])
        names += [(attribute, str(value)) for value in values[kept]]
    signed = np.hstack(scores)
    sizes = np.abs(signed)
    standard = (sizes - sizes.mean(axis=0)) / (sizes.std(axis=0) + 1e-6)
    p = adjusted_p(standard[0], standard.max(axis=1, initial=-np.inf))
    index = pd.MultiIndex.from_tuples(names, names=["attribute", "set"])
    return pd.DataFrame({"es": signed[0], "p": p}, index)
