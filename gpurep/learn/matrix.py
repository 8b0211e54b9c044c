"""A cohort's feature matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from gpurep.features import Repertoires
from gpurep.features.encoder import encode
from gpurep.features.lots import Step
from gpurep.features.shared import DESCRIPTION
from gpurep.io.schema import TEXT
from gpurep.learn.recipes import Block
from gpurep_kernels.device import Device


@dataclass(frozen=True)
class FeatureMatrix:
    """Fitted blocks, and each one's values as samples x features."""

    blocks: list[Block]
    parts: list[sparse.csr_array]
    subjects: np.ndarray

    @classmethod
    def fit(
        cls, blocks: list[Block], X: Repertoires, device: Device, depths: Sequence[Step | None]
    ) -> list["FeatureMatrix"]:
        """The features that are found at the first of `depths`, measured at each."""
        matrices = encode([block.encoder for block in blocks], X, device, depths, fit=True)
        return [cls(blocks, parts, X.subjects) for parts in matrices]

    def only(self, representation: str, chains: tuple[str, ...]) -> "FeatureMatrix":
        kept = [
            place
            for place, block in enumerate(self.blocks)
            if block.representation == representation and block.encoder.chain in chains
        ]
        blocks, parts = [self.blocks[i] for i in kept], [self.parts[i] for i in kept]
        return FeatureMatrix(blocks, parts, self.subjects)

    @property
    def width(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    def joined(self) -> sparse.csr_array:
        """All the parts, in a copy."""
        return sparse.hstack(self.parts, format="csr")

    @cached_property
    def deviations(self) -> np.ndarray:
        def of(part: sparse.csr_array) -> np.ndarray:
            squares = sparse.csr_array((part.data**2, part.indices, part.indptr), part.shape)
            each = np.full(part.shape[0], 1 / part.shape[0])
            return np.sqrt(np.maximum(each @ squares - (each @ part) ** 2, 0))

        return np.concatenate(list(map(of, self.parts)))

    def for_each_feature(self, of_block: list) -> np.ndarray:
        return np.repeat(of_block, [part.shape[1] for part in self.parts])

    def split(self, of_feature: np.ndarray) -> list[np.ndarray]:
        return np.split(of_feature, np.cumsum([part.shape[1] for part in self.parts[:-1]]))

    def carriers(self, among: np.ndarray) -> np.ndarray:
        """For each feature, the subjects that have it in one of the samples `among`."""
        counts = np.zeros(self.width, np.int64)
        pairs = list(zip(self.parts, self.split(counts), strict=True))
        for subject in np.unique(self.subjects[among]):
            samples = np.flatnonzero(among & (self.subjects == subject))
            for part, own in pairs:
                rows = (slice(*part.indptr[sample : sample + 2]) for sample in samples)
                # A column that is named twice goes up once.
                own[np.concatenate([part.indices[row][part.data[row] != 0] for row in rows])] += 1
        return counts

    def table(self) -> pd.DataFrame:
        """One row a feature. Genes and consensus are those of clusters."""
        tables = []
        for block in self.blocks:
            own = block.encoder.features_
            same = {"representation": block.representation, "chain": block.encoder.chain}
            columns = {
                name: pa.array(own[name], TEXT)
                if name in own
                else pa.repeat(pa.scalar(same.get(name, ""), TEXT), len(own))
                for name in ("feature", *same, *DESCRIPTION)
            }
            tables.append(pa.table(columns))
        return pa.concat_tables(tables).to_pandas()
