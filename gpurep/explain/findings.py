"""What `classify` found, read back from its folder, and the store that it was found in."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpurep.errors import InputError
from gpurep.io.output import PROVENANCE, AnyPath, read_table, recorded_paths
from gpurep.learn import Classification, Model
from gpurep.learn.result import MODEL_FILE, TABLES
from gpurep.store import Filters, Store, open_store

TEXT = (
    *("sample", "subject", "label", "predicted", "feature", "representation", "chain"),
    *("v_gene", "j_gene", "consensus"),
)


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
            return cls._read(classify_folder(result), store)
        if store is None:
            raise InputError("Give the store that was classified: explain(result, store=...).")
        tables = {name: getattr(result, name) for name in TABLES}
        return cls(_used(open_store(store), result.samples), result.summary, result.model, **tables)

    @classmethod
    def _read(cls, folder: Path, store: Store | AnyPath | None) -> "Findings":
        model = Model.load(folder / MODEL_FILE)
        try:
            source = json.loads((folder / PROVENANCE).read_bytes())["inputs"][0]
            summary = json.loads((folder / "summary.json").read_bytes())
            tables = {name: read_table(folder / f"{name}.tsv", TEXT) for name in TABLES}
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{folder} is not as `classify` wrote it ({error}). Run `classify` again."
            ) from error
        places = [store] if store else [p for p in recorded_paths(folder, source) if p.is_file()]
        if not places:
            raise InputError(f"The store {source['path']} is gone. Name it with --store.")
        for place in places:
            if (found := Store(place)).checksum == source["checksum"]:
                used = _used(found.select(Filters(**source["filters"])), tables["samples"])
                return cls(used, summary, model, **tables)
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
