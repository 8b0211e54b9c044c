"""Splits a store's samples into cases and controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.io.names import folded
from gpurep.store import Filters, Store


@dataclass(frozen=True)
class Contrast:
    """Two classes of samples. Arrays have one entry for each row of `store.samples`.

    Attributes
    ----------
    store
        The store, narrowed to the two classes.
    case, controls
        The labels, as the store spells them.
    subjects, batches
        Codes from 0. Without a `batch` column all samples are in batch 0.
    """

    store: Store
    case: str
    controls: tuple[str, ...]
    is_case: np.ndarray
    subjects: np.ndarray
    batches: np.ndarray

    @property
    def case_subjects(self) -> int:
        return len(np.unique(self.subjects[self.is_case]))

    @property
    def control_subjects(self) -> int:
        return len(np.unique(self.subjects[~self.is_case]))


def contrast(store: Store, case: str, control: str | None = None) -> Contrast:
    """Set the label `case` against `control`, or against all other labels."""
    case, control = str(case), None if control is None else str(control)  # labels such as 1 and 0
    sizes = store.samples.groupby("label")["subject"].nunique()
    present = ", ".join(f'"{label}" ({count} subjects)' for label, count in sizes.items())
    if sizes.empty:
        raise InputError(f"{store.path}: no sample has a label. Add a label column to the sheet.")
    spelling = {folded(label): label for label in sizes.index}
    for asked in (case, control):
        if asked is not None and folded(asked) not in spelling:
            raise InputError(f'{store.path}: no sample is labelled "{asked}". There are {present}.')
    case = spelling[folded(case)]
    others = sizes.index if control is None else [spelling[folded(control)]]
    controls = tuple(label for label in others if label != case)
    if not controls:
        raise InputError(
            f'{store.path}: "{case}" needs another label to be compared with. There are {present}.'
        )

    if not store.samples["label"].isin([case, *controls]).all():
        store = store.select(Filters(where={"label": [case, *controls]}))
    samples = store.samples
    batches = samples.get("batch", pd.Series("", samples.index)).fillna("").map(folded)
    return Contrast(
        store,
        case,
        controls,
        is_case=(samples["label"] == case).to_numpy(bool),
        subjects=pd.factorize(samples["subject"], sort=True)[0],
        batches=pd.factorize(batches, sort=True)[0],
    )
