"""Position-specific gapped motifs: their notation, matching, search and significance."""
