"""Read a user's list or table into memory at once."""

from pathlib import Path

from gpurep.errors import InputError
from gpurep.io import text


def read_whole(path: Path, wanted: str) -> bytes:
    """The bytes of a plain or gzipped text file. `wanted` names it, if there is none."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give {wanted}.")
    data = text.read_bytes(path)
    text.refuse_other_kinds(data[:256], str(path))
    return data
