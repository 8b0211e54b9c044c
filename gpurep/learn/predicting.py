"""The `predict` command."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from gpurep.backend import Backend, resolve
from gpurep.features import Repertoires
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.learn.model import Model
from gpurep.learn.result import MODEL_FILE, Classification
from gpurep.store import Store, open_store

CORE_SECONDS_A_ROW = 2e-6


def predict(
    model: Model | Classification | AnyPath,
    store: Store | AnyPath,
    *,
    output: AnyPath | None = None,
    force: bool = False,
    backend: Backend = "auto",
    threads: int | None = None,
) -> pd.DataFrame:
    """Apply a model to samples, labelled or not. No sample's result depends on the others.

    Parameters
    ----------
    model
        A `model.h5`, the folder that holds it, or what `classify` returned.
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
    with output_file(output, force=force, inputs=inputs) if output else nullcontext() as path:
        cost = CORE_SECONDS_A_ROW * store.samples["rows"].sum()
        scores = model.log_odds(
            Repertoires.load(store), resolve(backend, threads, core_seconds=cost)
        )
        labels = np.array(model.labels, object)[(scores > 0).astype(int)]
        result = store.samples[["sample", "subject"]].assign(
            probability=expit(scores), predicted=np.where(np.isnan(scores), "", labels)
        )
        if path:
            write_table(result, path)
    return result
