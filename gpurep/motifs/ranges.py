"""Checks the numbers among the settings of a search or a simulation."""

from collections.abc import Mapping

from gpurep.errors import InputError


def settle_numbers(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Check a frozen dataclass's fields, and make them plain numbers, as JSON and kernels need.

    A range of two integers asks for a whole number. A field that is None is left alone.
    """
    for name, (least, most) in ranges.items():
        if (value := getattr(settings, name)) is None:
            continue
        whole = isinstance(least + most, int)
        if not least <= value <= most or (whole and value % 1):
            kind = "a whole number, " if whole else ""
            raise InputError(f"{name} is {value}; give {kind}{least:,} to {most:,}.")
        object.__setattr__(settings, name, int(value) if whole else float(value))
