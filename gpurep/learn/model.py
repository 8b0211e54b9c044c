"""A trained model, and its HDF5 file: numbers, text and JSON, and nothing that runs."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.features.annotations import AnnotationEncoder
from gpurep.features.clusters import ClusterEncoder
from gpurep.features.covariates import Covariate
from gpurep.features.encoder import encode
from gpurep.features.kmers import AtchleyEncoder, KmerEncoder
from gpurep.features.placed import PlacedKmerEncoder
from gpurep.io.names import listed
from gpurep.io.output import AnyPath
from gpurep.learn.adjustment import Adjustment
from gpurep.learn.preparation import Preparation
from gpurep.learn.recipes import Block
from gpurep.progress import log
from gpurep.store.hdf5 import create_versioned, open_versioned
from gpurep_kernels.device import Device

KIND, VERSION = "model", 1
ENCODERS = {
    "annotations": AnnotationEncoder,
    "atchley": AtchleyEncoder,
    "clusters": ClusterEncoder,
    "kmers": KmerEncoder,
    "placed_kmers": PlacedKmerEncoder,
}
# A block is missing from new samples if they have under this share of its common features.
FOUND_SHARE = 0.1
LEAST_COMMON = 5


@dataclass(frozen=True)
class Term:
    """One block's part in the score.

    Attributes
    ----------
    common
        Which features were common in both classes, and do not depend on a file's format.
    spread
        The deviation of this part over the training samples.
    """

    block: Block
    weights: np.ndarray
    common: np.ndarray
    spread: float


@dataclass(frozen=True)
class Model:
    """A logistic model of frozen features. `labels` name the controls and the cases."""

    labels: tuple[str, str]
    preparation: Preparation
    terms: list[Term]
    intercept: float
    solver: str
    adjustment: Adjustment | None = None  # for covariates
    pooling: float | None = None  # with instances, the score is this x the log of the terms' sum

    def __repr__(self) -> str:
        return f"Model({self.labels[1]!r} against {self.labels[0]!r})"

    def log_odds(self, X: Repertoires, device: Device) -> np.ndarray:
        """Each sample's score, whatever the other samples; NaN if it lacks a chain."""
        present = X.locus_reads()
        X = self.preparation.select(X)
        usable = np.ones(len(X), bool)
        for chain in self.preparation.chains:
            reads, depth = X.chain(chain).totals(), self.preparation.depths.get(chain, 0)
            if not reads.any():
                wanted = listed([*self.preparation.loci, *self.preparation.isotypes])
                raise InputError(
                    f"The model was trained on {wanted}, and these samples have no such "
                    f"{chain}-chain reads; they hold {listed(present)}. Use a model of that locus."
                )
            usable &= reads > 0
            for problem, samples in {
                f"have no {chain}-chain reads, so they get no probability": reads == 0,
                f"have fewer than the model's {depth:,} {chain}-chain reads, so their "
                "probabilities are less sure": (reads > 0) & (reads < depth),
            }.items():
                if samples.any():
                    log.warning(
                        "Samples that %s: %s", problem, listed(X.samples["sample"][samples])
                    )
        encoders = [term.block.encoder for term in self.terms]
        (parts,) = encode(encoders, X, device, [self.preparation.depth(device)])
        self._check_overlap(parts)
        total = sum(part @ term.weights for part, term in zip(parts, self.terms, strict=True))
        if self.pooling is not None:
            total = self.pooling * np.log(np.maximum(total, 1e-300))
        return np.where(usable, total + self.intercept, np.nan)

    def _check_overlap(self, parts: list[sparse.csr_array]) -> None:
        missing = [
            term
            for term, part in zip(self.terms, parts, strict=True)
            if term.common.sum() >= LEAST_COMMON
            and np.mean(abs(part).sum(axis=0)[term.common] > 0) < FOUND_SHARE
        ]
        if not missing:
            return
        names = sorted({term.block.representation for term in missing})
        message = f"These samples have next to none of the model's features ({listed(names)})"
        share = sum(term.spread for term in missing) / (sum(t.spread for t in self.terms) or 1)
        if share >= 0.5 or "annotations" in names:
            raise InputError(
                f"{message}. Check that they are of the same species, locus and gene names as the "
                "training cohort, or train a model on samples like these."
            )
        log.warning("%s, which make up %d%% of its score.", message, round(100 * share))

    def save(self, path: AnyPath) -> None:
        """Write the model to a new file."""
        with create_versioned(path, KIND, VERSION) as file:
            settings = {
                "labels": self.labels,
                "preparation": asdict(self.preparation),
                "intercept": self.intercept,
                "solver": self.solver,
                "adjustment": self.adjustment and asdict(self.adjustment),
                "pooling": self.pooling,
                "terms": [_save_term(file, str(i), term) for i, term in enumerate(self.terms)],
            }
            _save_array(file, "settings", np.frombuffer(json.dumps(settings).encode(), np.uint8))

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        """Read a file that `save` wrote."""
        with open_versioned(path, KIND, VERSION) as file:
            settings = json.loads(file["settings"][:].tobytes())
            return cls(
                tuple(settings["labels"]),
                Preparation(**_with_tuples(settings["preparation"])),
                [_load_term(file[str(i)], term) for i, term in enumerate(settings["terms"])],
                settings["intercept"],
                settings["solver"],
                _load_adjustment(settings["adjustment"]),
                settings["pooling"],
            )


def _save_array(group: h5py.Group, name: str, values: np.ndarray) -> None:
    checked = {"compression": "gzip", "compression_opts": 1, "fletcher32": True}
    group.create_dataset(name, data=values, **(checked if len(values) else {}))


def _save_term(file: h5py.File, name: str, term: Term) -> dict[str, Any]:
    group, encoder = file.create_group(name), term.block.encoder
    _save_array(group, "weights", term.weights)
    _save_array(group, "common", term.common)
    for column, cells in encoder.features_.items():
        values = cells.to_numpy()
        if values.dtype != float:
            values = np.array([text.encode() for text in values], "S")
        _save_array(group, f"features/{column}", values)
    return {
        "representation": term.block.representation,
        "spread": term.spread,
        "encoder": next(kind for kind, made in ENCODERS.items() if type(encoder) is made),
        "parameters": {k: v for k, v in encoder.parameters().items() if k != "backend"},
    }


def _load_term(group: h5py.Group, settings: dict[str, Any]) -> Term:
    encoder = ENCODERS[settings["encoder"]](**_with_tuples(settings["parameters"]))
    columns = {
        name: cells[:] if cells.dtype == float else pd.Series(cells.asstr("utf-8")[:], dtype=str)
        for name, cells in group["features"].items()
    }
    encoder.features_ = pd.DataFrame(columns)
    block = Block(settings["representation"], encoder)
    return Term(block, group["weights"][:], group["common"][:], settings["spread"])


def _load_adjustment(settings: dict[str, Any] | None) -> Adjustment | None:
    if settings is None:
        return None
    covariates = [Covariate(**each) for each in settings["covariates"]]
    return Adjustment(covariates, settings["slope"], settings["weights"], settings["intercept"])


def _with_tuples(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in settings.items()}
