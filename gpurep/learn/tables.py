"""The tables of a `Classification`."""

import numpy as np
import pandas as pd
from scipy.special import expit

from gpurep.cohort.contrast import Contrast
from gpurep.features import Repertoires
from gpurep.learn.evaluation import Described
from gpurep.learn.matrix import FeatureMatrix
from gpurep.learn.metrics import DECIMALS, auc, batch_scores, depth_scores, f1
from gpurep.learn.model import Model
from gpurep_kernels.learning import HELD_OUT


def quality(scores: np.ndarray, design: Contrast, roles: np.ndarray) -> pd.DataFrame:
    """Each holdout's `auc` and `f1`."""
    held, called = roles == HELD_OUT, scores.round(DECIMALS) > 0
    return pd.DataFrame(
        {"auc": auc(scores, design.is_case, held), "f1": f1(called, design.is_case, held)}
    )


def holdout_table(
    real: Described, null: np.ndarray, reads: np.ndarray, design: Contrast, roles: np.ndarray
) -> pd.DataFrame:
    table = quality(real.scores, design, roles).join(
        quality(null, design, roles).add_prefix("null_")
    )
    table.insert(0, "holdout", np.arange(len(roles)))
    table["depth_auc"] = quality(depth_scores(reads, roles), design, roles)["auc"]
    by_batch = quality(batch_scores(design.batches, roles), design, roles)["auc"]
    table["batch_auc"] = by_batch if design.batches.any() else np.nan
    return table.assign(features=real.sizes)


def score_table(
    scores: np.ndarray, X: Repertoires, design: Contrast, roles: np.ndarray
) -> pd.DataFrame:
    holdouts, samples = np.nonzero(roles == HELD_OUT)
    return pd.DataFrame(
        {
            "holdout": holdouts,
            "sample": X.samples["sample"].to_numpy()[samples],
            "is_case": design.is_case[samples],
            "probability": expit(scores[holdouts, samples]),
        }
    )


def sample_table(
    scores: pd.DataFrame, X: Repertoires, design: Contrast, model: Model
) -> pd.DataFrame:
    table = X.samples[["sample", "subject", "label"]].copy()
    own = scores.groupby("sample")["probability"].agg(["size", "mean"]).reindex(table["sample"])
    probability = own["mean"].to_numpy()
    called = np.array(model.labels, object)[(probability.round(DECIMALS) > 0.5).astype(int)]
    return table.assign(
        is_case=design.is_case,
        reads=X.totals().astype(np.int64),
        holdouts=own["size"].fillna(0).to_numpy(np.int64),
        probability=probability,
        predicted=np.where(np.isnan(probability), "", called),
    )


def feature_table(
    features: FeatureMatrix, real: Described, design: Contrast, model: Model
) -> pd.DataFrame:
    return features.table().assign(
        cases=features.carriers(design.is_case),
        controls=features.carriers(~design.is_case),
        selected=real.selections,
        weight_sum=real.weights * features.deviations,
        weight=np.concatenate([term.weights for term in model.terms]) * features.deviations,
    )


def representation_table(
    parts: dict[tuple[str, str], np.ndarray], design: Contrast, roles: np.ndarray
) -> pd.DataFrame:
    rows = []
    for (chain, representation), scores in parts.items():
        own = quality(scores, design, roles)
        spreads = own.std(ddof=0).add_suffix("_sd")
        rows.append({"chain": chain, "representation": representation, **own.mean(), **spreads})
    return pd.DataFrame(rows)
