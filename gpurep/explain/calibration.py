"""Rankings of the clusters under the real labels and under permuted ones.

The paper's tests take clusters for independent, but those of one subject or gene rise and fall
together. So each analysis is repeated on a ranking that is quick to redo for permuted labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpurep.cohort.contrast import Contrast
from gpurep.cohort.permutation import permuted_labels
from gpurep.explain.stability import steady

ALPHA = 0.05
RELABELLINGS = 199
MOST_CLUSTERS = 10_000  # the most widely shared


@dataclass(frozen=True)
class Rankings:
    """`z`, labellings x `clusters`, is each one's lean towards cases; row 0 is the real one."""

    clusters: np.ndarray
    z: np.ndarray
    orders: np.ndarray  # places in `clusters`, from the most to the least case-like

    @classmethod
    def of(cls, values: sparse.csr_array, design: Contrast, seed: int) -> "Rankings":
        carriers = np.bincount(values.indices, minlength=values.shape[1])
        clusters = np.sort(np.argsort(-carriers, kind="stable")[:MOST_CLUSTERS])
        roots = values[:, clusters].sqrt()  # blunts a single large clone
        labels = np.vstack([design.is_case, permuted_labels(design, RELABELLINGS, seed)])
        centred = labels - labels.mean(axis=1, keepdims=True)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        variances = roots.power(2).mean(axis=0) - roots.mean(axis=0) ** 2
        z = steady(((centred @ roots) / np.sqrt(np.maximum(variances, 1e-18))).round(9))
        return cls(clusters, z, np.argsort(-z, axis=1, kind="stable"))

    def among(self, kept: np.ndarray) -> np.ndarray:
        """`orders`, as clusters, of only those that the mask `kept` marks."""
        clusters = self.clusters[self.orders]
        return clusters[kept[clusters]].reshape(len(clusters), -1)


def adjusted_p(real: np.ndarray, largest: np.ndarray) -> np.ndarray:
    """The share of labellings, the real one included, whose largest statistic reaches `real`."""
    return 1 - np.searchsorted(np.sort(largest), real - 1e-9) / len(largest)
