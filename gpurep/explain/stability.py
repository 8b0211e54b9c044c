"""Which features the holdouts keep choosing (Shemesh 2021, 2.6 and 2.7)."""

import numpy as np
import pandas as pd

from gpurep.features import Repertoires
from gpurep.features.repertoires import CHAINS
from gpurep.io.arrays import codes, ragged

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


def usage(clusters: pd.DataFrame, X: Repertoires) -> pd.DataFrame:
    """Each gene's and length's share of the stable clusters, and of the cohort's rows.

    The chains' rows are mixed as the clusters' are, or heavy against light would pass for a bias.
    """
    stable, tables = clusters[clusters["stable"]], []
    chains = {chain: own for chain in CHAINS if (own := X.chain(chain)).reads.num_rows}
    for attribute in ATTRIBUTES:
        rows = pd.DataFrame({chain: _rows(own, attribute) for chain, own in chains.items()})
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


def _rows(X: Repertoires, attribute: str) -> pd.Series:
    if attribute == "length":
        rows = pd.Series(np.bincount(np.diff(ragged(X.reads["junction_aa"])[1])))
    else:
        indices, names = codes(X.reads[attribute])
        rows = pd.Series(np.bincount(indices, minlength=len(names)), names)
    return rows[rows > 0]
