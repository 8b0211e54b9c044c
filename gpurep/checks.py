"""Checks the numbers among a command's settings."""

from collections.abc import Mapping
from math import inf
from numbers import Real
from typing import Any

from gpurep.errors import InputError


def check_count(name: str, value: Any, least: float, most: float = inf) -> int:
    """A whole number as a plain `int`, which JSON and kernels can take; it may be NumPy's."""
    is_number = isinstance(value, Real)
    if not (is_number and least <= value <= most and value % 1 == 0):
        span = f"{least:,} or more" if most == inf else f"{least:,} to {most:,}"
        raise InputError(f"{name} is {value}; give a whole number, {span}.")
    return int(value)


def settle_numbers(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Check a frozen dataclass's fields, and make them plain numbers.

    A range of two integers asks for a whole number. A field that is None is left alone.
    """
    for name, (least, most) in ranges.items():
        if (value := getattr(settings, name)) is None:
            continue
        if isinstance(least + most, int):
            object.__setattr__(settings, name, check_count(name, value, least, most))
        elif least <= value <= most:
            object.__setattr__(settings, name, float(value))
        else:
            raise InputError(f"{name} is {value}; give {least:,} to {most:,}.")
