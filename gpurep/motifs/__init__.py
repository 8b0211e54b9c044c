"""Position-specific gapped motifs."""
