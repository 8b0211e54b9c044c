"""Brings samples to one depth, so that depth cannot pass for disease."""

import zlib
from dataclasses import dataclass

import numpy as np

from gpurep.backend import Backend, resolve
from gpurep.backend.threads import turn
from gpurep.features.lots import CHAINS, COLUMNS, DRAWN, NAMES, Lot
from gpurep.io.arrays import codes
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import content_hashes
from gpurep_kernels.primitives import mix

LARGEST_URN = 10**9  # NumPy's limit on drawing without replacement


@dataclass(frozen=True)
class Depth:
    """The `Step` of `EqualDepth`. The rows stay as they are, with other counts or chances."""

    depths: dict[str, int]
    draws: bool
    seed: int
    backend: Backend

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS if self.draws else ("count", "locus")

    def __call__(self, lot: Lot) -> Lot:
        urns = 2 * lot.sample_of_read + lot.is_light
        sizes = np.maximum(np.bincount(urns, lot.counts, 2 * lot.size), 1)
        depths = np.minimum([self.depths.get(chain, np.inf) for chain in CHAINS] * lot.size, sizes)
        reads = lot.reads.drop_columns([DRAWN] * (DRAWN in lot.reads.column_names))
        if not self.draws:
            return lot.recounted(reads.append_column(DRAWN, [(depths / sizes)[urns]]))

        hashes, counts = _row_hashes(lot, resolve(self.backend)), lot.counts.copy()
        for urn in np.flatnonzero(depths < sizes):
            first, stop = lot.edges[urn // 2 : urn // 2 + 2]
            rows = first + np.flatnonzero(urns[first:stop] == urn)
            rows = rows[np.argsort(hashes[rows])]
            seed = [self.seed, int(hashes[rows].sum())]
            counts[rows] = _draw(counts[rows], int(depths[urn]), seed)
        return lot.recounted(reads.set_column(reads.column_names.index("count"), "count", [counts]))


def _draw(urn: np.ndarray, depth: int, seed: list[int]) -> np.ndarray:
    total, random = int(urn.sum()), np.random.default_rng(seed)
    if total >= LARGEST_URN:
        return random.multinomial(depth, urn / total)
    return random.multivariate_hypergeometric(urn, depth)


def _row_hashes(lot: Lot, device: Device) -> np.ndarray:
    with turn(device) as own:
        hashes = own.get(content_hashes(own, lot.junctions(own)))
    hashes ^= mix(lot.counts.astype(np.uint64))
    for column in (name for name in NAMES if not name.endswith("_gene")):
        indices, names = codes(lot.reads[column])
        of_name = np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
        hashes = mix(hashes ^ of_name[indices])
    return hashes
