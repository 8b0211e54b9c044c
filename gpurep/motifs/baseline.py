"""The baseline of Apeltsin 2017: a forest on how often each residue occurs at each position."""

import numpy as np

from gpurep.motifs.space import SearchSpace
from gpurep_kernels.motifs.tally import letter_counts

FOLDS = 5


def residue_forest(space: SearchSpace, seed: int) -> dict[str, float] | None:
    """The cross-validated F1 and AUC, keeping subjects together; None for too few subjects."""
    units = space.units
    if min(units.case_subjects, units.control_subjects) < FOLDS:
        return None
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import f1_score, roc_auc_score
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    counts = letter_counts(space.lots)
    frequencies = counts / np.maximum(1, counts.sum(axis=2, keepdims=True))
    scores = cross_val_predict(
        RandomForestClassifier(random_state=seed % 2**32),
        frequencies.reshape(len(counts), -1),
        units.is_case,
        groups=units.subjects,
        cv=StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed % 2**32),
        method="predict_proba",
    )[:, 1]
    f1 = f1_score(units.is_case, scores > 0.5, zero_division=0)
    return {"f1": float(f1), "auc": float(roc_auc_score(units.is_case, scores))}
