"""Which features the holdouts keep choosing (Shemesh 2021, 2.6 and 2.7)."""

from itertools import product

import numpy as np
import pandas as pd

from gpurep.features import Repertoires
from gpurep.features.lots import CHAINS, Lot
from gpurep.io.arrays import codes
from gpurep_kernels.device import Device

STABLE_SHARE = 0.4  # of holdouts, as in the paper
ATTRIBUTES = ("v_gene", "j_gene", "length")


def ranked(features: pd.DataFrame, holdouts: int) -> pd.DataFrame:
    """The most often selected first, and among equals the heaviest; the index is kept."""
    weights = features["weight_sum"]
    table = features.assign(
        frequency=features["selected"] / holdouts,
        stable=features["selected"] > STABLE_SHARE * holdouts,
        direction=np.select([weights > 0, weights < 0], ["case", "control"], ""),
    )
    table = table.iloc[np.lexsort([-steady(weights.abs()), -features["selected"]])]
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table


def steady(values: pd.Series | np.ndarray) -> np.ndarray:
    """Values in which a device's rounding cannot break a tie."""
    return np.asarray(values).astype(np.float32)


def usage(clusters: pd.DataFrame, X: Repertoires, device: Device) -> pd.DataFrame:
    """Each gene's and length's share of the stable clusters, and of the cohort's rows.

    The chains' rows are mixed as the clusters' are, or heavy against light would pass for a bias.
    """
    stable, tables = clusters[clusters["stable"]], []
    needed = "junction_aa", "v_gene", "j_gene", "locus"
    lots = list(X.each_lot(_rows, device, "Counting genes and lengths", needed))
    chains = [chain for chain in CHAINS if X.chain(chain).rows]
    for attribute in ATTRIBUTES:
        found = {chain: pd.concat(lot[chain, attribute] for lot in lots) for chain in chains}
        rows = pd.DataFrame({chain: own.groupby(level=0).sum() for chain, own in found.items()})
        rows = rows.fillna(0).sort_index()
        counted = stable[stable[attribute].isin(rows.index)]
        counts = counted[attribute].value_counts().reindex(rows.index, fill_value=0)
        mix = counted["chain"].value_counts() if len(counted) else rows.sum()
        columns = {
            "attribute": attribute,
            "value": rows.index.astype(str),
            "clusters": counts,
            "cluster_share": counts / max(counts.sum(), 1),
            "repertoire_share": (rows / rows.sum() * mix / mix.sum()).sum(axis=1),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _rows(lot: Lot) -> dict[tuple[str, str], pd.Series]:
    found = {}
    for chain, attribute in product(CHAINS, ATTRIBUTES):
        own = lot.chain(chain)
        if attribute == "length":
            rows = pd.Series(np.bincount(own.lengths))
        else:
            indices, names = codes(own.reads[attribute])
            rows = pd.Series(np.bincount(indices, minlength=len(names)), pd.Index(names, str))
        found[chain, attribute] = rows[rows > 0]
    return found
