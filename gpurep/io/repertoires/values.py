"""Names, flags and numbers from a block's cells. Each distinct text is interpreted once."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurep.io.arrays import codes
from gpurep.io.repertoires.cells import Cells
from gpurep.io.repertoires.layout import Slots
from gpurep.io.schema import MAX_COUNT, TEXT

# Row i has the value values[indices[i]]; values[0] stands for blank.
Coded = tuple[np.ndarray, list[Any]]

_FLAGS = {
    **dict.fromkeys(("t", "true", "yes", "y", "1", "1.0", "in", "productive"), True),
    **dict.fromkeys(("f", "false", "no", "n", "0", "0.0", "out", "stop"), False),
    **dict.fromkeys(("unproductive", "non-productive", "nonproductive"), False),
    **dict.fromkeys(("unknown", "no results", "no rearrangement found", "none"), None),
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([., '\xa0\u202f]\d{3})+([.,]\d*)?")


def coded(cells: Cells, field: str, interpret: Callable[[str], Any], blank: Any) -> Coded:
    """Take each row's value from the first candidate that `interpret` does not find blank.

    `interpret` raises ValueError, with the end of a sentence, for a text that it refuses.
    """
    indices = np.zeros(len(cells), np.int32)
    numbers = {blank: 0}
    for slots in cells.layout.candidates[field]:
        if slots[0] < 0 or (open_rows := indices == 0).sum() == 0:
            continue
        found, texts = codes(_text(cells, slots, open_rows).dictionary_encode())
        lookup = np.zeros(len(texts), np.int32)
        for index, text in enumerate(texts):
            try:
                lookup[index] = numbers.setdefault(interpret(text), len(numbers)) if text else 0
            except ValueError as error:
                problem = f'{cells.layout.heading(slots[0])} is "{text[:40]}", {error}'
                raise cells.error(int((found == index).argmax()), problem) from None
        indices += lookup[found]
    return indices, list(numbers)


def decoded(values: Coded, dtype: Any) -> np.ndarray:
    """Return each row's value."""
    return np.array(values[1], dtype)[values[0]]


def _text(cells: Cells, slots: Slots, rows: np.ndarray) -> pa.Array:
    parts = [cells.text(cells.spans[:, slot] * rows[:, None]) for slot in slots if slot >= 0]
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*parts, pa.scalar("*", TEXT))  # a gene and its allele


def flag(text: str) -> int:
    """Return 1 for true, 0 for false and -1 for unknown."""
    word = text.lower().removesuffix(" (see comment)")
    if word not in _FLAGS:
        raise ValueError("which is neither true nor false. Write T or F, or leave it blank.")
    return -1 if _FLAGS[word] is None else int(bool(_FLAGS[word]))


@lru_cache(maxsize=1 << 14)
def count(text: str) -> int:
    """Return a count, which may be written as 6, 6.0, 6,0 or 6e0."""
    if _THOUSANDS.fullmatch(text):
        raise ValueError(
            "where the mark may stand for thousands or for decimals. Write counts in plain digits."
        )
    number = _number(text)
    if number < 0:
        raise ValueError("but a count cannot be negative. Correct or delete the row.")
    if number > MAX_COUNT:
        raise ValueError(f"above the limit of {MAX_COUNT:,}. Check that the column holds counts.")
    if not number.is_integer():
        raise ValueError("but a count is a whole number. Give counts, not frequencies.")
    return int(number)


def v_identity(cells: Cells) -> np.ndarray:
    """Return identities as fractions, whether they are written so or as percentages."""
    text = cells.text(cells.first_filled("v_identity"))
    try:
        filled = pc.if_else(pc.equal(text, ""), None, text)
        numbers = filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
        usual = not ((numbers < 0) | (numbers > 100)).any()
    except pa.ArrowInvalid:
        usual = False
    if not usual:
        numbers = decoded(coded(cells, "v_identity", _identity, math.nan), np.float64)
    return np.where(numbers > 1, numbers / 100, numbers).astype(np.float32)


def _identity(text: str) -> float:
    number = _number(text.removesuffix("%").strip())
    if not 0 <= number <= 100:
        raise ValueError("which is neither a fraction nor a percentage. Correct or empty the cell.")
    return number


def _number(text: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        raise ValueError("which is not a number. Correct or empty the cell.")
    return float(text.replace(",", "."))
