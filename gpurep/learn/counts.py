"""Checks the settings that are whole numbers."""

from numbers import Integral

from gpurep.errors import InputError


def check_count(name: str, value: object, least: int, most: int | None = None) -> int:
    """The value as a plain `int`, which JSON can hold; it may have been NumPy's."""
    if not (isinstance(value, Integral) and least <= int(value) <= (most or int(value))):
        limit = f" to {most:,}" if most else ""
        raise InputError(f"{name} is {value}; give a whole number from {least}{limit}.")
    return int(value)
