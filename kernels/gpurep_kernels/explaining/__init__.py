"""Kernels for explaining a classifier."""
