"""Find disease signatures in immune repertoires. Each command is a function here."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from gpurep.errors import InputError as InputError
from gpurep.lazy import lazy_names
from gpurep.version import __version__ as __version__

# Loaded on first use, so that `gpurep --help` imports nothing heavy.
_HOMES: dict[str, str] = {
    "import_": "store",
    "info": "store",
    "export": "store",
    "Store": "store",
    "Filters": "store",
    "neighbors": "clustering",
    "cluster": "clustering",
    "match": "motifs.matching",
    "motifs": "motifs.search",
    "classify": "learn",
    "predict": "learn",
    "explain": "report.explaining",
    "plot": "report.plotting",
    "simulate": "simulate",
    "limits": "backend",
    "run": "workflow.study",
    "demo": "workflow.demo",
    "doctor": "workflow.doctor",
    "Clusters": "clustering",
    "Classification": "learn",
    "Explanation": "explain.explanation",
    "MotifSearch": "motifs.search",
}
_PACKAGES = ("features", "grs", "learn")
__all__ = ["InputError", "__version__", *_PACKAGES, *_HOMES]
_find = lazy_names(__name__, _HOMES)


def __getattr__(name: str) -> Any:
    return import_module(f"{__name__}.{name}") if name in _PACKAGES else _find(name)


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
