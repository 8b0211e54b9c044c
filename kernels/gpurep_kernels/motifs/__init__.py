"""Searches for sets of anchored triplets that some units of reads have and others lack."""
