"""Which reads a model uses. It is decided without labels, and saved for new samples."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from gpurep.errors import InputError
from gpurep.features import Repertoires
from gpurep.features.depth import Depth
from gpurep.features.lots import chain_of
from gpurep.io.names import listed
from gpurep.learn.recipes import SHEMESH_ISOTYPES, SHEMESH_MIN_READS
from gpurep.progress import log
from gpurep.store import Filters
from gpurep_kernels.device import Device

STRAY_SHARE = 0.02  # a locus with less of the reads is taken for contamination
USUAL_SHARE = 0.8  # of samples, which must have a chain for it to be used
# A sample this much shallower than the lower quartile would cost the others most of their reads.
SHALLOW_FACTOR = 5


@dataclass(frozen=True)
class Preparation:
    """Loci and isotypes to keep, and reads to draw from each chain (none for raw depths)."""

    loci: tuple[str, ...]
    isotypes: tuple[str, ...]
    depths: dict[str, int]
    seed: int
    draw: bool  # see EqualDepth

    @property
    def chains(self) -> tuple[str, ...]:
        return tuple(sorted({chain_of(locus) for locus in self.loci}))

    def select(self, X: Repertoires) -> Repertoires:
        """Drop other loci, and heavy chains that are known to be of other isotypes."""
        keeps = Filters(isotype=self.isotypes).keeps_isotype
        X = X.only("locus", lambda name: name in self.loci)
        return X.only("isotype", lambda name: keeps(name) or not name.startswith("IGH"))

    def depth(self, device: Device, draw: bool | None = None) -> Depth | None:
        """The step that evens out depth, if there is one; `draw` overrides the model's way."""
        draws = self.draw if draw is None else draw
        return Depth(self.depths, draws, self.seed, device) if self.depths else None


def check_depth(depth: int | str | None) -> None:
    if depth not in (None, "equal", "raw") and not (isinstance(depth, Integral) and depth >= 1):
        raise InputError(f"depth is {depth}; give equal, raw or a number of reads from 1.")


def prepare(
    X: Repertoires, preset: str, depth: int | str | None, seed: int, filters: Filters
) -> tuple[Preparation, Repertoires, np.ndarray]:
    """Decide what to use.

    Returns
    -------
    The preparation, the selected reads of the usable samples, and why each sample of `X` is left
    out ("" if it is not).
    """
    check_depth(depth)
    is_paper = preset == "shemesh"
    depth = depth or ("raw" if is_paper else "equal")
    loci, isotypes = _usual_loci(X), tuple(filters.isotype or SHEMESH_ISOTYPES * is_paper)
    selecting = Preparation(loci, isotypes, {}, int(seed), draw=is_paper)
    X = selecting.select(X)

    reasons, depths = np.full(len(X), "", object), {}
    least = filters.min_reads or SHEMESH_MIN_READS * is_paper
    reasons[X.totals() < least] = f"fewer than {least:,} reads of the isotypes used"
    totals = {chain: X.chain(chain).totals() for chain in selecting.chains}
    for chain, reads in totals.items():
        floor = max(1, int(np.quantile(reads, 0.25) / SHALLOW_FACTOR)) if depth == "equal" else 1
        floor = floor if isinstance(depth, str) else depth
        reasons[(reads < floor) & (reasons == "")] = f"fewer than {floor:,} {chain}-chain reads"
    kept = reasons == ""
    for reason in sorted(set(reasons[~kept])):
        names = listed(X.samples["sample"][reasons == reason], 50)
        log.warning("Samples left out (%s): %s", reason, names)
    if depth != "raw" and kept.any():
        for chain, reads in totals.items():
            depths[chain] = int(reads[kept].min()) if depth == "equal" else int(depth)
            log.info("Bringing each sample to %s %s-chain reads.", f"{depths[chain]:,}", chain)
    return replace(selecting, depths=depths), X[kept], reasons


def _usual_loci(X: Repertoires) -> tuple[str, ...]:
    reads = X.locus_reads()
    loci = [locus for locus in reads if reads[locus] >= STRAY_SHARE * sum(reads.values())]
    chains = sorted({chain_of(locus) for locus in loci})
    shares = {chain: float(np.mean(X.chain(chain).totals() > 0)) for chain in chains}
    enough = min(USUAL_SHARE, max(shares.values()))
    used = tuple(locus for locus in loci if shares[chain_of(locus)] >= enough)
    if unused := [locus for locus in reads if locus not in used]:
        log.warning("Loci left out (too few reads or samples have them): %s", listed(unused))
    return used
