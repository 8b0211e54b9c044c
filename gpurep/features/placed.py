"""The instances of multiple-instance learning: 3-mers of the CDR3, each at its place."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from gpurep.backend import Backend
from gpurep.features.encoder import Encoder, Tally
from gpurep.features.kmers import ATCHLEY_FACTORS, RESIDUES, counted, shares
from gpurep_kernels.device import Device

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

    def _tally(self, device: Device) -> Tally:
        return partial(counted, 3, len(THIRDS), self.unit, device)

    def _find(self, tallied: np.ndarray) -> pd.DataFrame:
        means = shares(tallied).mean(axis=0)
        commonest = np.argsort(-means.round(14), kind="stable")[:MOST_INSTANCES]
        return pd.DataFrame({"feature": _names()[np.sort(commonest[means[commonest] > 0])]})

    def _measure(self, tallied: np.ndarray) -> np.ndarray:
        return shares(tallied[:, _names().get_indexer(self.features_["feature"])])


def instances_named(names: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The residues, as places in `RESIDUES`, and the position (-1 to 1) of each feature."""
    third, *residues = np.unravel_index(_names().get_indexer(names), (len(THIRDS), 20, 20, 20))
    return np.transpose(residues), third - 1.0


def _names() -> pd.Index:
    kmers = list(map("".join, product(RESIDUES, repeat=3)))
    return pd.Index([f"{kmer} {third}" for third in THIRDS for kmer in kmers], dtype=object)
