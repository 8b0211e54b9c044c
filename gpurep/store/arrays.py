"""A store's columns as NumPy views, for kernels."""

from gpurep.io.arrays import codes, ragged

__all__ = ["codes", "ragged"]
