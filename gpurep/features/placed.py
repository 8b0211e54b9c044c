"""The instances of multiple-instance learning: 3-mers of the CDR3, each at its place."""

from itertools import product

import numpy as np
import pandas as pd

from gpurep.backend import Backend
from gpurep.features.encoder import Encoder
from gpurep.features.kmers import ATCHLEY_FACTORS, RESIDUES
from gpurep.features.repertoires import WHOLE_ROW, Repertoires
from gpurep.io.arrays import ragged
from gpurep_kernels.device import Device
from gpurep_kernels.explaining.placed_kmers import count_placed
from gpurep_kernels.hamming import Ragged

THIRDS = ("start", "middle", "end")
MOST_INSTANCES = 8000
RESIDUE_FACTORS = np.array(list(ATCHLEY_FACTORS.values()))
RESIDUE_FACTORS = (RESIDUE_FACTORS - RESIDUE_FACTORS.mean(axis=0)) / RESIDUE_FACTORS.std(axis=0)


class PlacedKmerEncoder(Encoder):
    """Shares of the commonest 3-mers in each third of the CDR3, named like ``DYG middle``.

    Parameters
    ----------
    chain, unit
        See `Encoder`.
    """

    def __init__(
        self, *, chain: str | None = None, unit: str = "reads", backend: Backend = "auto"
    ) -> None:
        self.chain, self.unit, self.backend = chain, unit, backend

    def _find(self, X: Repertoires, device: Device) -> pd.DataFrame:
        shares = _shares(self._counts(X, device)).mean(axis=0)
        commonest = np.argsort(-shares.round(14), kind="stable")[:MOST_INSTANCES]
        return pd.DataFrame({"feature": _names()[np.sort(commonest[shares[commonest] > 0])]})

    def _measure(self, X: Repertoires, device: Device) -> np.ndarray:
        return _shares(self._counts(X, device)[:, _names().get_indexer(self.features_["feature"])])

    def _counts(self, X: Repertoires, device: Device) -> np.ndarray:
        def count() -> np.ndarray:
            scale = WHOLE_ROW if self.unit == "rows" else 1
            weights = np.rint(X.weights(self.unit) * scale).astype(np.int64)
            junctions = Ragged(*map(device.put, ragged(X.reads["junction_aa"])))
            edges = np.searchsorted(X.sample_of_read, np.arange(len(X) + 1))
            return count_placed(device, junctions, edges, weights, RESIDUES)

        return X.remember(("placed", self.unit), count)


def instances_named(names: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The residues, as places in `RESIDUES`, and the position (-1 to 1) of each feature."""
    third, *residues = np.unravel_index(_names().get_indexer(names), (len(THIRDS), 20, 20, 20))
    return np.transpose(residues), third - 1.0


def _names() -> pd.Index:
    kmers = list(map("".join, product(RESIDUES, repeat=3)))
    return pd.Index([f"{kmer} {third}" for third in THIRDS for kmer in kmers], dtype=object)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
