"""The HDF5 store."""
