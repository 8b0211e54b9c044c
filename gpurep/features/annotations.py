"""How often each gene, allele, V-J pair, length and isotype occurs (Shemesh 2021, 2.3.1)."""

import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.backend import Backend
from gpurep.features.encoder import Encoder
from gpurep.features.repertoires import Repertoires
from gpurep.io.arrays import codes, ragged
from gpurep_kernels.device import Device

KINDS = ("v_gene", "d_gene", "j_gene", "allele", "vj", "length", "isotype")


class AnnotationEncoder(Encoder):
    """Frequencies of annotations, named like ``v_gene IGHV1-69`` and ``length 15``.

    Parameters
    ----------
    kinds
        Any of `KINDS`. Length is the junction's, in residues.
    chain, unit
        See `Encoder`.
    """

    def __init__(
        self,
        kinds: tuple[str, ...] = KINDS,
        *,
        chain: str | None = None,
        unit: str = "reads",
        backend: Backend = "auto",
    ) -> None:
        self.kinds, self.chain, self.unit, self.backend = kinds, chain, unit, backend

    def _find(self, X: Repertoires, device: Device) -> pd.DataFrame:
        return pd.DataFrame({"feature": sorted(self._all(X).columns)}, dtype=object)

    def _measure(self, X: Repertoires, device: Device) -> sparse.sparray | np.ndarray:
        return self._all(X).reindex(columns=self.features_["feature"], fill_value=0).values

    def _all(self, X: Repertoires) -> pd.DataFrame:
        def tabulate() -> pd.DataFrame:
            weights, columns = X.weights(self.unit), {}
            totals = np.maximum(X.totals(weights), 1e-300)
            for kind in self.kinds:
                for indices, names in _annotations(X, kind):
                    cells = X.sample_of_read * np.int64(len(names)) + indices
                    sums = np.bincount(cells, weights, len(X) * len(names)).reshape(len(X), -1)
                    for place in np.flatnonzero(sums.any(axis=0)):
                        if names[place]:
                            columns[f"{kind} {names[place]}"] = sums[:, place] / totals
            return pd.DataFrame(columns)

        return X.remember(("annotations", tuple(self.kinds), self.unit), tabulate)


def _annotations(X: Repertoires, kind: str) -> list[tuple[np.ndarray, list[str]]]:
    """Each read's code and the codes' names, where "" is unknown."""
    if kind == "allele":
        calls = (codes(X.reads[column]) for column in ("v_call", "d_call", "j_call"))
        return [(indices, [name * ("*" in name) for name in names]) for indices, names in calls]
    if kind == "vj":
        (v, v_names), (j, j_names) = codes(X.reads["v_gene"]), codes(X.reads["j_gene"])
        indices, pairs = pd.factorize(v * np.int64(len(j_names)) + j)
        names = [f"{v_names[p // len(j_names)]} {j_names[p % len(j_names)]}" for p in pairs]
        return [(indices, names)]
    if kind == "length":
        lengths = np.diff(ragged(X.reads["junction_aa"])[1])
        return [(lengths, [str(length) for length in range(lengths.max(initial=0) + 1)])]
    return [codes(X.reads[kind])]
