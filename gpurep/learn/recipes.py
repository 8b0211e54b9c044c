"""Which representations each preset uses."""

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.features.annotations import AnnotationEncoder
from gpurep.features.clusters import ClusterEncoder
from gpurep.features.encoder import Encoder
from gpurep.features.kmers import AtchleyEncoder, KmerEncoder
from gpurep.features.placed import PlacedKmerEncoder

PRESETS = ("default", "shemesh", "mil")
SHEMESH_CLUSTERS = ((0.15, 7), (0.25, 10), (0.6, 20))  # threshold and subjects
SHEMESH_ISOTYPES = ("IGHM", "IGHD")
SHEMESH_MIN_READS = 2000
SHEMESH_PURITY = 0.7
MOST_ROWS_WITHOUT_GENES = 500_000  # that are all compared with one another


@dataclass(frozen=True)
class Block:
    """Some columns of the feature matrix.

    Attributes
    ----------
    priors
        In the default model, how likely each of the block's experts is to hold a signal.
    """

    representation: str
    encoder: Encoder
    priors: tuple[float, ...] = ()

    @property
    def least(self) -> int:
        """Training subjects that must carry a feature."""
        return getattr(self.encoder, "min_subjects", 3 if self.priors else 0)

    @property
    def is_burden(self) -> bool:
        return getattr(self.encoder, "presence", False)


def preset_name(preset: str | None) -> str:
    name = (preset or "default").strip().lower()
    if name not in PRESETS:
        raise InputError(f'preset is "{preset}"; give shemesh or mil, or leave it out.')
    return name


def blocks_of(preset: str, chains: tuple[str, ...], X: Repertoires) -> list[Block]:
    """The preset's blocks, not yet fitted."""
    make = (
        partial(_default, X) if preset == "default" else _shemesh if preset == "shemesh" else _mil
    )
    return [block for chain in chains for block in make(chain=chain)]


def _mil(**shared: Any) -> list[Block]:
    return [Block("mil", PlacedKmerEncoder(unit="rows", **shared))]


def _shemesh(**shared: Any) -> list[Block]:
    return [
        Block("annotations", AnnotationEncoder(**shared)),
        Block("atchley", AtchleyEncoder(**shared)),
        *(
            Block("clusters", ClusterEncoder(threshold, least, region="cdr3", **shared))
            for threshold, least in SHEMESH_CLUSTERS
        ),
    ]


def _default(X: Repertoires, **shared: Any) -> list[Block]:
    shared["unit"] = "rows"
    subjects, is_large = int(X.subjects.max()) + 1, X.rows > MOST_ROWS_WITHOUT_GENES
    rare = max(2 if subjects < 50 else 3, ceil(0.02 * subjects))
    common = max(4, ceil(0.15 * subjects))
    burden = {"threshold": 0.15, "min_subjects": rare, "presence": True, **shared}
    usage = ("v_gene", "d_gene", "j_gene", "length", "isotype")
    return [
        Block("annotations", AnnotationEncoder(usage, **shared), (2, 4, 4)),
        Block("annotations", AnnotationEncoder(("allele", "vj"), **shared), (0.3, 0.5, 0.2)),
        Block("atchley", AtchleyEncoder(**shared), (0.5, 0, 0)),
        Block("kmers", KmerEncoder(**shared), (0.5, 0.2, 1.5)),
        Block("clusters", ClusterEncoder(0.25, common, **shared), (0.2, 0.3, 0)),
        Block("burden", ClusterEncoder(**burden), (5, 5)),
        Block(
            "burden_any_gene",
            ClusterEncoder(ignore_genes=True, shared_only=is_large, **burden),
            (1, 1),
        ),
    ]
