"""Keeps compiled code on disk, so that a command starts quickly."""

import fcntl
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.runtime import rtsys


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, cached."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, **options)(function)
        if store := enable_caching(dispatcher):
            # numba first imports all that it could compile, SciPy included: a third of a second.
            def load(signature: Any, context: Any) -> Any:
                rtsys.initialize(context)
                return store._load_overload(signature, context)

            store.load_overload = load
        return dispatcher

    return decorate


def enable_caching(dispatcher: Any) -> Any:
    """The dispatcher's disk cache, or None if there is nowhere to write one."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_once()
        return None
    store = dispatcher._cache
    save = store.save_overload

    def save_in_turn(signature: Any, code: Any) -> None:
        """Two workers that save at once could file one signature's code under another's."""
        Path(store.cache_path).mkdir(parents=True, exist_ok=True)
        with Path(store.cache_path, "gpurep.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            save(signature, code)

    store.save_overload = save_in_turn
    return store


@cache
def _warn_once() -> None:
    logging.getLogger("gpurep").warning(
        "Neither the installation nor the home folder can be written to, so kernels are compiled "
        "on every run. Set NUMBA_CACHE_DIR to a folder of your own."
    )
