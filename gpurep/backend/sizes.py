"""Amounts of memory, as people write them."""

import re
from numbers import Real

from gpurep.errors import InputError

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?)b?|b)", re.IGNORECASE)


def parse_size(name: str, size: str | float) -> int:
    """The bytes in "4GB", "1.5 GiB" or "500m". Text needs a unit; a number is in bytes."""
    if isinstance(size, Real):
        amount = float(size)
    elif written := _SIZE.fullmatch(str(size).strip()):
        number, prefix, binary = written.groups()
        power = " kmgt".index((prefix or " ").lower())
        amount = float(number) * (1024 if binary else 1000) ** power
    else:
        amount = 0
    if not 1 <= amount < 2**63:
        raise InputError(f'{name} is "{size}"; give a size with its unit, such as 4GB or 500MB.')
    return int(amount)


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
