"""What 3-mers of cases have in common, by multiple-instance learning (Shemesh 2021, 2.5, 3.2)."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import permuted_labels
from gpurep.explain.calibration import ALPHA, Rankings
from gpurep.explain.kmers import ALPHABETS, chain_of, matched, sides, windows
from gpurep.features import Repertoires
from gpurep.features.kmers import FACTOR_NAMES, RESIDUES
from gpurep.features.placed import PlacedKmerEncoder, instances_named
from gpurep.learn.bags import Bags
from gpurep.learn.metrics import DECIMALS
from gpurep.learn.splits import FOLDS, holdout_roles
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device
from gpurep_kernels.learning import HELD_OUT

BAGS_A_SIDE, LEAST_BAGS_A_SIDE = 150, 10
RELABELLINGS = 39
BEST_KMERS = 10

Result = tuple[dict[str, Any], pd.DataFrame]


def of_clusters(clusters: pd.DataFrame, rankings: Rankings) -> Result | None:
    """Bags are the consensuses of the top clusters. None if there are too few."""
    consensuses, chains = clusters["consensus"].to_numpy(object), chain_of(clusters)
    problems = (
        _consensus_bags(consensuses, *matched(*pair, chains))
        for pair in sides(clusters, rankings, clusters["length"].to_numpy() >= 5, BAGS_A_SIDE)
    )
    if (real := next(problems)) is None:
        return None
    accuracies = (0.5 if each is None else _accuracy(*each) for each in problems)
    accuracy = _accuracy(*real)
    p_value = _p_value(min(accuracy, next(accuracies)), accuracies)
    return _described("clusters", *real[:2], accuracy, p_value)


def of_repertoires(X: Repertoires, design: Contrast, seed: int, device: Device) -> Result:
    """Bags are whole samples, which are held out by subject."""
    encoder = PlacedKmerEncoder(unit="rows", backend=device)
    shares = encoder.fit_transform(X).toarray()
    bags = Bags(shares, *instances_named(encoder.features_["feature"]), device)
    folds = min(FOLDS, design.case_subjects, design.control_subjects)

    def accuracies() -> Iterator[float]:
        for labels in [design.is_case, *permuted_labels(design, RELABELLINGS, seed)]:
            yield _accuracy(bags, labels, holdout_roles(design, labels[None], folds, seed))

    found = accuracies()
    real = next(found)
    return _described("repertoires", bags, design.is_case, real, _p_value(real, found))


def _consensus_bags(
    consensuses: np.ndarray, cases: np.ndarray, controls: np.ndarray
) -> tuple[Bags, np.ndarray, np.ndarray] | None:
    if (size := len(cases)) < LEAST_BAGS_A_SIDE:
        return None
    found = windows(consensuses[[*cases, *controls]], ALPHABETS["amino acids"], 3, 1)
    entries = 1 / np.bincount(found.rows)[found.rows], (found.rows, np.arange(len(found.rows)))
    is_case = np.arange(2 * size) < size
    held = np.arange(2 * size) % size % FOLDS == np.arange(FOLDS)[:, None]
    bags = Bags(sparse.csr_array(entries), found.digits, found.places, CpuDevice())
    return bags, is_case, np.where(held, HELD_OUT, is_case).astype(np.int8)


def _accuracy(bags: Bags, is_case: np.ndarray, roles: np.ndarray) -> float:
    """The mean of the two classes' shares of bags that are called right while held out."""
    called = (bags.fit(roles).log_odds * (roles == HELD_OUT)).sum(axis=0).round(DECIMALS) > 0
    return float(called[is_case].mean() + (~called[~is_case]).mean()) / 2


def _p_value(real: float, permuted: Iterable[float]) -> float:
    """Stops once two permutations do as well, since p then exceeds 0.05 (Besag, Clifford 1991)."""
    reached = 0
    for count, accuracy in zip(range(1, RELABELLINGS + 1), permuted, strict=False):
        reached += accuracy >= real - 1e-9
        if reached == 2:
            return (1 + reached) / (1 + count)
    return (1 + reached) / (1 + RELABELLINGS)


def _described(
    kind: str, bags: Bags, is_case: np.ndarray, accuracy: float, p_value: float
) -> Result:
    weights = bags.fit(is_case.astype(np.int8)[None]).weights[0]
    # What lifts the cases' scores is a high score in a 3-mer that they do have.
    lift = ((is_case / is_case.sum()) @ bags.shares) * np.exp(bags.factors @ weights)
    kmers = np.array(list(RESIDUES), object)[bags.residues].sum(axis=1)
    leading = pd.Series(lift).groupby(kmers).sum().astype(np.float32).nlargest(BEST_KMERS)
    summary = {
        "bags": kind,
        "count": len(is_case),
        "accuracy": accuracy,
        "p_value": p_value,
        "significant": p_value <= ALPHA and accuracy > 0.5,
        "kmers": leading.index.tolist(),
    }
    table = {
        "residue": [*np.repeat(["1", "2", "3"], len(FACTOR_NAMES)), "all"],
        "factor": [*FACTOR_NAMES * 3, "position"],
        "weight": weights,
    }
    return summary, pd.DataFrame(table)
