"""Position-specific gapped motifs."""

from gpurep.motifs.matching import Matches, match
from gpurep.motifs.notation import Motif

__all__ = ["Matches", "Motif", "match"]
