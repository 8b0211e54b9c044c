"""Compare names as people type them."""

import re
import unicodedata
from collections.abc import Iterable

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def tidy(text: str) -> str:
    """Return text with single spaces, no invisible marks and one spelling for each accent."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def folded(text: str) -> str:
    """Return what is left of a value when letter case, spaces and a full stop do not matter."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().replace(" ", "").rstrip(".")


def wording(text: str) -> str:
    """Return `folded` text without the marks that join words. Signs stay: CD4+ is not CD4-."""
    return re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])", "", folded(text))


def column_key(heading: str) -> str:
    """Return what is left of a heading when letter case and punctuation do not matter."""
    return re.sub(r"[\W_]", "", heading).casefold()


def listed(names: Iterable[object], most: int = 8) -> str:
    """Return names for a message, cut short if there are many."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
