"""The k-mers of CDR3s: their frequencies, and their Atchley factors (Shemesh 2021, 2.3.2)."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gpurep.backend import Backend
from gpurep.backend.threads import turn
from gpurep.errors import InputError
from gpurep.features.encoder import Encoder, Tally
from gpurep.features.lots import WHOLE_ROW, Lot
from gpurep_kernels.device import Device
from gpurep_kernels.learning.kmers import count_kmers

LONGEST_K = 4
ANCHORS = 1  # residues at each end of a junction

FACTOR_NAMES = ("polarity", "structure", "size", "codons", "charge")
ATCHLEY_FACTORS = {  # Atchley et al. 2005
    "A": (-0.591, -1.302, -0.733, 1.570, -0.146),
    "C": (-1.343, 0.465, -0.862, -1.020, -0.255),
    "D": (1.050, 0.302, -3.656, -0.259, -3.242),
    "E": (1.357, -1.453, 1.477, 0.113, -0.837),
    "F": (-1.006, -0.590, 1.891, -0.397, 0.412),
    "G": (-0.384, 1.652, 1.330, 1.045, 2.064),
    "H": (0.336, -0.417, -1.673, -1.474, -0.078),
    "I": (-1.239, -0.547, 2.131, 0.393, 0.816),
    "K": (1.831, -0.561, 0.533, -0.277, 1.648),
    "L": (-1.019, -0.987, -1.505, 1.266, -0.912),
    "M": (-0.663, -1.524, 2.219, -1.005, 1.212),
    "N": (0.945, 0.828, 1.299, -0.169, 0.933),
    "P": (0.189, 2.081, -1.628, 0.421, -1.392),
    "Q": (0.931, -0.179, -3.005, -0.503, -1.853),
    "R": (1.538, -0.055, 1.502, 0.440, 2.897),
    "S": (-0.228, 1.399, -4.760, 0.670, -2.647),
    "T": (-0.032, 0.326, 2.213, 0.908, 1.313),
    "V": (-1.337, -0.279, -0.544, 1.242, -1.262),
    "W": (-0.595, 0.009, 0.672, -2.128, -0.184),
    "Y": (0.260, 0.830, 3.097, -0.838, 1.512),
}
RESIDUES = "".join(ATCHLEY_FACTORS)


def counted(k: int, places: int, unit: str, device: Device, lot: Lot) -> np.ndarray:
    """Samples x k-mers of the CDR3, for each of so many `places` along it."""

    def counts() -> np.ndarray:
        scale = WHOLE_ROW if unit == "rows" else 1  # integers add up alike on any device
        weights = np.rint(lot.weights(unit) * scale).astype(np.int64)
        with turn(device) as own:
            return count_kmers(
                own, lot.junctions(own), lot.edges, weights, RESIDUES, k, ANCHORS, places
            )

    return lot.remember(("k-mers", k, places, unit), counts)


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


class KmerEncoder(Encoder):
    """Frequencies of the overlapping k-mers of CDR3s (junctions without their two anchors).

    Parameters
    ----------
    k
        Residues in a k-mer, 1 to 4.
    chain, unit
        See `Encoder`.
    """

    def __init__(
        self,
        k: int = 3,
        *,
        chain: str | None = None,
        unit: str = "reads",
        backend: Backend = "auto",
    ) -> None:
        self.k, self.chain, self.unit, self.backend = k, chain, unit, backend

    def _tally(self, device: Device) -> Tally:
        if not 1 <= self.k <= LONGEST_K:
            raise InputError(f"k is {self.k}; give 1 to {LONGEST_K}.")
        return partial(counted, self.k, 1, self.unit, device)

    def _find(self, tallied: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"feature": self._kmers()[tallied.any(axis=0)]})

    def _measure(self, tallied: np.ndarray) -> np.ndarray:
        return shares(tallied)[:, self._kmers().get_indexer(self.features_["feature"])]

    def _kmers(self) -> pd.Index:
        return pd.Index(list(map("".join, product(RESIDUES, repeat=self.k))))


class AtchleyEncoder(KmerEncoder):
    """Means over a sample's k-mers of each position's Atchley factors, and of their products.

    Features are named like ``charge 2`` and ``size 1 x charge 3``. The parameters are those of
    `KmerEncoder`.
    """

    def _find(self, tallied: np.ndarray) -> pd.DataFrame:
        names = [f"{name} {place + 1}" for place in range(self.k) for name in FACTOR_NAMES]
        pairs = [f"{names[a]} x {names[b]}" for a, b in np.transpose(np.triu_indices(len(names)))]
        return pd.DataFrame({"feature": names + pairs})

    def _measure(self, tallied: np.ndarray) -> np.ndarray:
        table = np.array(list(ATCHLEY_FACTORS.values()))
        residues = np.indices((len(RESIDUES),) * self.k).reshape(self.k, -1).T
        factors = table[residues].reshape(len(residues), -1)
        first, second = np.triu_indices(factors.shape[1])
        terms = np.hstack([factors, factors[:, first] * factors[:, second]])
        with threadpool_limits(1, "blas"):  # on a busy machine, its threads mostly wait
            return shares(tallied) @ terms
