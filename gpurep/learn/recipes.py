"""Which representations each preset uses."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpurep.errors import InputError
from gpurep.features import (
    AnnotationEncoder,
    AtchleyEncoder,
    ClusterEncoder,
    KmerEncoder,
    Repertoires,
)
from gpurep.features.encoder import Encoder
from gpurep_kernels.device import Device

PRESETS = ("default", "shemesh")
SHEMESH_CLUSTERS = ((0.15, 7), (0.25, 10), (0.6, 20))  # threshold and subjects
SHEMESH_ISOTYPES = ("IGHM", "IGHD")
SHEMESH_MIN_READS = 2000
SHEMESH_PURITY = 0.7


@dataclass(frozen=True)
class Block:
    """Some columns of the feature matrix.

    Attributes
    ----------
    root
        Whether the square roots of the encoder's frequencies are used, which evens their noise.
    """

    representation: str
    encoder: Encoder
    root: bool = False

    @property
    def least(self) -> int:
        """Training subjects that must carry a feature."""
        return getattr(self.encoder, "min_subjects", 3 if self.root else 0)

    @property
    def is_burden(self) -> bool:
        return getattr(self.encoder, "presence", False)

    def matrix(self, X: Repertoires) -> sparse.csr_array:
        values = self.encoder.transform(X)
        return values.sqrt() if self.root else values


def preset_name(preset: str | None) -> str:
    name = (preset or "default").strip().lower()
    if name not in PRESETS:
        raise InputError(f'preset is "{preset}"; give shemesh, or leave it out.')
    return name


def blocks_of(preset: str, chains: tuple[str, ...], subjects: int, device: Device) -> list[Block]:
    """The preset's blocks, not yet fitted."""
    make = _shemesh if preset == "shemesh" else _default
    return [block for chain in chains for block in make(subjects, chain=chain, backend=device)]


def _shemesh(subjects: int, **shared: object) -> list[Block]:
    return [
        Block("annotations", AnnotationEncoder(**shared)),
        Block("atchley", AtchleyEncoder(**shared)),
        *(
            Block("clusters", ClusterEncoder(threshold, least, region="cdr3", **shared))
            for threshold, least in SHEMESH_CLUSTERS
        ),
    ]


def _default(subjects: int, **shared: object) -> list[Block]:
    shared["unit"] = "clonotypes"
    rare = int(np.clip(np.ceil(0.02 * subjects), 2 if subjects < 50 else 3, None))
    common = max(4, int(np.ceil(0.15 * subjects)))
    return [
        Block("annotations", AnnotationEncoder(**shared), root=True),
        Block("atchley", AtchleyEncoder(**shared)),
        Block("kmers", KmerEncoder(**shared), root=True),
        Block("clusters", ClusterEncoder(0.25, common, **shared), root=True),
        Block("burden", ClusterEncoder(0.15, rare, presence=True, **shared)),
        Block(
            "burden_any_gene",
            ClusterEncoder(0.15, rare, presence=True, ignore_genes=True, **shared),
        ),
    ]
