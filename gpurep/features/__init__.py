"""Samples as matrices."""
