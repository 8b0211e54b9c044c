"""Genomic risk scores (Abraham 2015)."""
