"""The HDF5 store: make one, describe it, filter it, read it and export it."""

from gpurep.store.columns import READ_COLUMNS
from gpurep.store.exporting import airr_table, export
from gpurep.store.filters import Filters
from gpurep.store.importing import import_
from gpurep.store.reader import Store, open_store
from gpurep.store.summary import info

__all__ = [
    "READ_COLUMNS",
    "Filters",
    "Store",
    "airr_table",
    "export",
    "import_",
    "info",
    "open_store",
]
