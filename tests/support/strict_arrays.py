"""A stand-in for CuPy that is as strict as CuPy, so that drivers are checked without a GPU.

Its arrays do not mix with NumPy's, reductions give arrays rather than scalars, and only functions
that behave alike in both libraries exist. Check CuPy's source before adding a name here.
"""

from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

FUNCTIONS = """
    abs arange argsort ascontiguousarray bincount clip concatenate count_nonzero cumsum diff einsum
    empty empty_like exp flatnonzero full full_like log log1p matmul maximum minimum nonzero ones
    searchsorted sort sqrt stack take take_along_axis where zeros zeros_like
""".split()  # noqa: SIM905
METHODS = """
    all any argmax argmin astype copy cumsum fill max mean min ravel reshape sort std sum transpose
    view
""".split()  # noqa: SIM905


def unwrap(value):
    """Device arrays as NumPy arrays; a host array among them is an error."""
    if isinstance(value, DeviceArray):
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with device arrays; use device.put")
    if isinstance(value, tuple | list):
        items = [unwrap(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(_wrap(item) for item in value)
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function):
    def call(*args, **options):
        return _wrap(function(*unwrap(args), **{k: unwrap(v) for k, v in options.items()}))

    return call


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host = host

    def __array__(self, *args, **options):
        raise TypeError("a device array was used on the host; use device.get")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        return _on_device(getattr(ufunc, method))(*args, **options)

    def __getattr__(self, name):
        if name in METHODS:
            return _on_device(getattr(self.host, name))
        if name in ("shape", "size", "dtype", "ndim", "nbytes", "T"):
            return _wrap(getattr(self.host, name))
        raise AttributeError(name)

    def __getitem__(self, key):
        return _wrap(self.host[unwrap(key)])

    def __setitem__(self, key, value):
        self.host[unwrap(key)] = unwrap(value)

    def __len__(self):
        return len(self.host)

    def __int__(self):
        return int(self.host)

    def __float__(self):
        return float(self.host)

    def __bool__(self):
        return bool(self.host)


def _poisoned(shape, dtype=float):
    """GPU memory comes from a pool and is never clean."""
    return DeviceArray(np.full(shape, 113, dtype))


strict_xp = SimpleNamespace(
    **{name: _on_device(getattr(np, name)) for name in FUNCTIONS} | {"empty": _poisoned},
    asarray=lambda array: array if isinstance(array, DeviceArray) else DeviceArray(np.array(array)),
    asnumpy=lambda array: unwrap(array).copy(),
)
