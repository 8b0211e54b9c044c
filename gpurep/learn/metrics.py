"""AUC and F1 for many fits at once, and what depth or batch alone would score."""

import numpy as np
import pandas as pd

from gpurep_kernels.learning import HELD_OUT

DECIMALS = 8  # scores that differ only by a device's rounding are ties


def auc(scores: np.ndarray, is_case: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The area under the ROC curve of the `scored` samples, along the last axis."""
    values = np.where(scored, scores.round(DECIMALS), np.inf)
    rows = pd.DataFrame(values.reshape(-1, values.shape[-1]), copy=False)
    ranks = rows.rank(axis=1).to_numpy().reshape(values.shape)  # scipy.stats is slow to import
    cases, controls = (scored & is_case).sum(axis=-1), (scored & ~is_case).sum(axis=-1)
    return ((ranks * (scored & is_case)).sum(axis=-1) - cases * (cases + 1) / 2) / (
        cases * controls
    )


def f1(called: np.ndarray, is_case: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The F1 score of the `scored` samples, along the last axis; 0 where it is undefined."""
    called, cases = called & scored, is_case & scored
    either = np.count_nonzero(called, axis=-1) + np.count_nonzero(cases, axis=-1)
    return 2 * np.count_nonzero(called & cases, axis=-1) / np.maximum(either, 1)


def depth_scores(reads: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Depth, turned the way that the training samples suggest."""
    depths = np.broadcast_to(reads.astype(float), roles.shape)
    return np.sign(auc(depths, roles == 1, roles != HELD_OUT) - 0.5)[:, None] * depths


def batch_scores(batches: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """The share of cases among the training samples of each sample's batch."""
    members = np.eye(batches.max() + 1)[batches]
    cases, trained = (roles == 1) @ members, (roles != HELD_OUT) @ members
    overall = cases.sum(axis=1, keepdims=True) / trained.sum(axis=1, keepdims=True)
    return ((cases + overall) / (trained + 1))[:, batches]
