"""What `classify` found, read back from its folder, and the store that it was found in."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.errors import InputError
from gpurep.io.output import PROVENANCE, AnyPath, recorded_paths
from gpurep.io.results import altered
from gpurep.learn import Classification, Model
from gpurep.learn.result import MODEL_FILE, TABLES
from gpurep.store import Filters, Store, open_store


@dataclass(frozen=True)
class Findings:
    """A `Classification` without its matrix, and with the samples that it used."""

    store: Store
    summary: dict[str, Any]
    model: Model
    holdouts: pd.DataFrame
    scores: pd.DataFrame
    samples: pd.DataFrame
    features: pd.DataFrame
    representations: pd.DataFrame
    permutations: pd.DataFrame

    @classmethod
    def of(cls, result: Classification | AnyPath, store: Store | AnyPath | None) -> "Findings":
        if not isinstance(result, Classification):
            folder = classify_folder(result)
            result, store = Classification.read(folder), _recorded_store(folder, store)
        if store is None:
            raise InputError("Give the store that was classified: explain(result, store=...).")
        tables = {name: getattr(result, name) for name in TABLES}
        return cls(_used(open_store(store), result.samples), result.summary, result.model, **tables)


def _recorded_store(folder: Path, store: Store | AnyPath | None) -> Store:
    try:
        source = json.loads((folder / PROVENANCE).read_bytes())["inputs"][0]
    except (OSError, ValueError, KeyError) as error:
        raise altered(folder, "classify", error) from error
    places = [store] if store else [p for p in recorded_paths(folder, source) if p.is_file()]
    if not places:
        raise InputError(f"The store {source['path']} is gone. Name it with --store.")
    for place in places:
        if (found := Store(place)).checksum == source["checksum"]:
            return found.select(Filters(**source["filters"]))
    raise InputError(
        f"{found.path} does not hold the reads that {folder} was made from. Name that store "
        "with --store, or run `classify` again."
    )


def classify_folder(path: AnyPath) -> Path:
    """`path`, or the folder of `classify` within it if `run` wrote it."""
    for folder in (Path(path), Path(path, "classify")):
        if (folder / MODEL_FILE).is_file():
            return folder
    raise InputError(f"{path} has no {MODEL_FILE}. Give a folder that `classify` or `run` wrote.")


def _used(store: Store, samples: pd.DataFrame) -> Store:
    if store.samples["sample"].tolist() != samples["sample"].tolist():
        store = store.select(Filters(where={"sample": samples["sample"]}))
    if store.samples["label"].tolist() != samples["label"].tolist():
        raise InputError(f"{store.path} has other samples or labels than were classified.")
    return store
