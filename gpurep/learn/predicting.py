"""The `predict` command."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.io.names import listed
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.io.tables import TableSource
from gpurep.learn.model import Model
from gpurep.learn.result import MODEL_FILE, Classification
from gpurep.store import Store, open_store

CORE_SECONDS_A_ROW = 5e-7


@with_limits
def predict(
    model: Model | Classification | AnyPath,
    store: Store | AnyPath,
    *,
    covariates: TableSource | None = None,
    output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
) -> pd.DataFrame:
    """Apply a model to samples, labelled or not. No sample's result depends on the others.

    Parameters
    ----------
    model
        A `model.h5`, the folder that holds it, or what `classify` returned.
    covariates
        These samples' covariates, if the model was trained with any.
    output
        A TSV file to write; `force` replaces an existing one.

    Returns
    -------
    `sample`, `subject`, the `probability` of being a case, and the `predicted` label.
    """
    store = open_store(store)
    inputs: list[AnyPath] = [store]
    if isinstance(model, Classification):
        model = model.model
    elif not isinstance(model, Model):
        inputs.append(Path(model, MODEL_FILE) if Path(model).is_dir() else model)
        model = Model.load(inputs[-1])
    if model.adjustment and covariates is None:
        names = listed(dict.fromkeys(each.column for each in model.adjustment.covariates))
        raise InputError(f"The model was trained with covariates ({names}). Add --covariates FILE.")
    if covariates is not None and not model.adjustment:
        raise InputError("The model was trained without covariates. Leave out --covariates.")
    if covariates is not None and not isinstance(covariates, pd.DataFrame):
        inputs.append(covariates)
    with output_file(output, force=force, inputs=inputs) as path:
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum()
        scores = model.log_odds(Repertoires.load(store), resolve(backend, core_seconds=cost))
        if model.adjustment:
            scores = model.adjustment.apply(scores, covariates, store.samples)
        labels = np.array(model.labels, object)[(scores > 0).astype(int)]
        result = store.samples[["sample", "subject"]].assign(
            probability=expit(scores), predicted=np.where(np.isnan(scores), "", labels)
        )
        if path:
            write_table(result, path)
    return result
