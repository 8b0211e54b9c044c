"""Versioned HDF5 files: stores and saved models."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from gpurep.errors import InputError, SetupError
from gpurep.version import __version__

# From this HDF5 format on, the file's own structure carries checksums.
_HDF5_FORMAT = ("v110", "v110")


@contextmanager
def create_versioned(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[h5py.File]:
    """Create an HDF5 file that says what it is. Use it inside `output_file`.

    Parameters
    ----------
    kind
        What the file holds, such as "store" or "model".
    version
        The version of that kind's layout.
    """
    # No chunk cache, so that a full disk fails the write that meets it, not the closing.
    file = h5py.File(path, "w", libver=_HDF5_FORMAT, locking=False, rdcc_nbytes=0)
    try:
        for name, text in (("gpurep_kind", kind), ("gpurep_release", __version__)):
            file.attrs.create(name, text.encode(), dtype=f"S{len(text.encode())}")
        file.attrs["format_version"] = version
        yield file
    finally:
        try:
            file.close()
        except RuntimeError as error:  # h5py gives the system's error only in the text
            number = re.search(r"errno = (\d+)", str(error))
            raise OSError(int(number[1]) if number else errno.EIO, str(error)) from error


@contextmanager
def open_versioned(
    path: str | os.PathLike[str], kind: str, newest_version: int
) -> Iterator[h5py.File]:
    """Open a file made by `create_versioned`; ``attrs["format_version"]`` is its version.

    Raises
    ------
    InputError
        If the file is missing, of another kind or too new, or proves damaged within the block.
    """
    if not Path(path).is_file():
        cause = "this is a folder" if Path(path).is_dir() else "there is no such file"
        raise SetupError(f"{path}: {cause}. Give the path of a gpurep {kind}.")
    remedy = "Make one with `gpurep import`." if kind == "store" else f"Give a {kind} instead."
    other_file = InputError(f"{path} is not a gpurep {kind}. {remedy}")
    if not h5py.is_hdf5(path):
        raise other_file
    try:
        # Files are replaced, never changed in place, so readers need no lock.
        with h5py.File(path, "r", locking=False) as file:
            if "gpurep_kind" not in file.attrs:
                raise other_file
            if (found := file.attrs["gpurep_kind"].decode()) != kind:
                raise InputError(f"{path} is a gpurep {found}, not a {kind}. {remedy}")
            if (version := int(file.attrs["format_version"])) > newest_version:
                raise InputError(
                    f"{path} is a {kind} of version {version}, from a newer gpurep; this one "
                    f"reads up to version {newest_version}. Upgrade gpurep."
                )
            yield file
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or incomplete ({error}). Restore a copy, or make the {kind} again."
        ) from error
