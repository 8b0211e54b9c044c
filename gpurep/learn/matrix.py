"""A cohort's feature matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from gpurep.features import Repertoires
from gpurep.features.clusters import DESCRIPTION
from gpurep.learn.recipes import Block
from gpurep.progress import stage


@dataclass(frozen=True)
class FeatureMatrix:
    """Fitted blocks, and each one's values as samples x features."""

    blocks: list[Block]
    parts: list[sparse.csr_array]
    subjects: np.ndarray

    @classmethod
    def fit(cls, blocks: list[Block], X: Repertoires) -> "FeatureMatrix":
        parts = []
        with stage("Finding features", len(blocks)) as advance:
            for block in blocks:
                parts.append(block.encoder.fit_transform(X))
                advance(1)
        return cls(blocks, parts, X.subjects)

    def of(self, X: Repertoires) -> "FeatureMatrix":
        """The same features, of other reads."""
        parts = [block.encoder.transform(X) for block in self.blocks]
        return FeatureMatrix(self.blocks, parts, X.subjects)

    def only(self, representation: str, chains: tuple[str, ...]) -> "FeatureMatrix":
        kept = [
            place
            for place, block in enumerate(self.blocks)
            if block.representation == representation and block.encoder.chain in chains
        ]
        blocks, parts = [self.blocks[i] for i in kept], [self.parts[i] for i in kept]
        return FeatureMatrix(blocks, parts, self.subjects)

    @cached_property
    def values(self) -> sparse.csr_array:
        return sparse.hstack(self.parts, format="csr")

    @cached_property
    def deviations(self) -> np.ndarray:
        means = self.values.mean(axis=0)
        return np.sqrt(np.maximum(self.values.power(2).mean(axis=0) - means**2, 0))

    def for_each_feature(self, of_block: list) -> np.ndarray:
        return np.repeat(of_block, [part.shape[1] for part in self.parts])

    def split(self, of_feature: np.ndarray) -> list[np.ndarray]:
        return np.split(of_feature, np.cumsum([part.shape[1] for part in self.parts[:-1]]))

    def carriers(self, among: np.ndarray) -> np.ndarray:
        """For each feature, the subjects that have it in one of the samples `among`."""
        samples = np.flatnonzero(among)
        shape = self.subjects.max() + 1, len(self.subjects)
        members = sparse.csr_array(
            (np.ones(len(samples)), (self.subjects[samples], samples)), shape
        )
        return ((members @ abs(self.values)) > 0).sum(axis=0)

    def table(self) -> pd.DataFrame:
        """One row a feature. Genes and consensus are those of clusters."""
        tables = [
            block.encoder.features_.assign(
                representation=block.representation, chain=block.encoder.chain
            )
            for block in self.blocks
        ]
        columns = ["feature", "representation", "chain", *DESCRIPTION]
        return pd.concat(tables, ignore_index=True).reindex(columns=columns).fillna("")
