"""Find disease signatures in immune repertoires. Each command is a function here."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from gpurep.errors import InputError as InputError
from gpurep.version import __version__ as __version__

# Loaded on first use, so that `gpurep --help` imports nothing heavy.
_HOMES: dict[str, str] = {
    "import_": "gpurep.store",
    "info": "gpurep.store",
    "export": "gpurep.store",
    "Store": "gpurep.store",
    "Filters": "gpurep.store",
    "neighbors": "gpurep.clustering",
    "cluster": "gpurep.clustering",
    "match": "gpurep.motifs.matching",
    "motifs": "gpurep.motifs.search",
    "classify": "gpurep.learn",
    "predict": "gpurep.learn",
    "explain": "gpurep.report.explaining",
    "plot": "gpurep.report.plotting",
    "simulate": "gpurep.simulate",
    "limits": "gpurep.backend",
    "run": "gpurep.workflow.study",
    "demo": "gpurep.workflow.demo",
    "doctor": "gpurep.workflow.doctor",
}
__all__ = ["InputError", "__version__", "grs", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "grs":
        return import_module("gpurep.grs")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpurep' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the folder `simulate` must not hide the function `simulate`.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple:
        return import_module, (self.__name__,)  # so that Dask and joblib can send users' functions

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
