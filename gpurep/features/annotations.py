"""How often each gene, allele, V-J pair, length and isotype occurs (Shemesh 2021, 2.3.1)."""

from functools import partial

import numpy as np
import pandas as pd

from gpurep.backend import Backend
from gpurep.features.encoder import Encoder, Tally
from gpurep.features.lots import Lot
from gpurep.io.arrays import codes
from gpurep_kernels.device import Device

KINDS = ("v_gene", "d_gene", "j_gene", "allele", "vj", "length", "isotype")
OPTIONAL_KINDS = ("d_gene", "allele", "isotype")  # that some files do not give


class AnnotationEncoder(Encoder):
    """Frequencies of annotations, named like ``v_gene IGHV1-69`` and ``length 15``.

    What a file leaves out must not count as a difference. So `fit` drops a kind that some sample
    lacks altogether, and `transform` gives such a sample the `usual` values of `features_`.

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

    def _tally(self, device: Device) -> Tally:
        return partial(_frequencies, self.kinds, self.unit)

    def _find(self, tallied: pd.DataFrame) -> pd.DataFrame:
        table = tallied.sort_index(axis=1)[tallied.index > 0]
        table = table.loc[:, _annotated(table, table.columns).all(axis=0)]
        usual = table.mean().where(_kinds(table.columns).isin(OPTIONAL_KINDS))
        return pd.DataFrame({"feature": table.columns.astype(object), "usual": usual.to_numpy()})

    def _measure(self, tallied: pd.DataFrame) -> np.ndarray:
        names = pd.Index(self.features_["feature"])
        values = tallied.reindex(columns=names, fill_value=0.0).to_numpy()
        return np.where(_annotated(tallied, names), values, self.features_["usual"].fillna(0))


def _frequencies(kinds: tuple[str, ...], unit: str, lot: Lot) -> pd.DataFrame:
    """Samples x the annotations that occur, indexed by each sample's total weight."""
    totals, columns = lot.totals(unit), {}
    for kind in kinds:
        for indices, names in lot.remember(kind, partial(annotations, lot, kind), rows=True):
            sums = lot.sums_by(indices, len(names), lot.weights(unit))
            for place in np.flatnonzero(sums.any(axis=0)):
                if names[place]:
                    columns[f"{kind} {names[place]}"] = sums[:, place]
    sums = np.reshape(list(columns.values()), (len(columns), lot.size))
    return pd.DataFrame((sums / np.maximum(totals, 1e-300)).T, totals, list(columns))


def _kinds(names: pd.Index) -> pd.Index:
    return pd.Index([name.split()[0] for name in names], dtype=object)


def _annotated(table: pd.DataFrame, names: pd.Index) -> np.ndarray:
    """Samples x names: whether the sample has any annotation of that name's kind."""
    has_kind = table.T.gt(0).groupby(_kinds(table.columns)).any()
    return has_kind.reindex(_kinds(names), fill_value=False).to_numpy(bool).T


def annotations(lot: Lot, kind: str) -> list[tuple[np.ndarray, list[str]]]:
    """Each read's code and the codes' names, where "" is unknown."""
    if kind == "allele":
        calls = (codes(lot.reads[column]) for column in ("v_call", "d_call", "j_call"))
        return [(indices, [name * ("*" in name) for name in names]) for indices, names in calls]
    if kind == "vj":
        (v, v_names), (j, j_names) = codes(lot.reads["v_gene"]), codes(lot.reads["j_gene"])
        indices, pairs = pd.factorize(v * np.int64(len(j_names)) + j)
        names = [f"{v_names[p // len(j_names)]} {j_names[p % len(j_names)]}" for p in pairs]
        return [(indices, names)]
    if kind == "length":
        lengths = lot.lengths
        return [(lengths, [str(length) for length in range(lengths.max(initial=0) + 1)])]
    return [codes(lot.reads[kind])]
