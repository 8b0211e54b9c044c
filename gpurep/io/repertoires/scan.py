"""Kernels that find cells in text. A cell is a span, (start, end), of one array of bytes.

Arrow's parser copies every cell of a row to keep a few, and knows no line numbers; this one
only notes where the wanted cells lie.
"""

import numpy as np

from gpurep.io.repertoires.intrinsics import copy_bytes, kernel, places_of, word_at
from gpurep_kernels.primitives import lowest_bit

TAB, NEWLINE, RETURN, SPACE, QUOTE, APOSTROPHE = b"\t\n\r \"'"
PLUS, MINUS, EQUALS, AT = b"+-=@"
_BLANK_WORDS = (
    *(b"NA", b"None", b"null", b".", b"na", b"none", b"NULL", b"N/A", b"n/a", b"#N/A", b"<NA>"),
    *(b"NaN", b"nan", b"-", b"unresolved", b"no data", b"region_not_covered"),
)
_BLANKS = np.array([[len(word), *word.ljust(20)] for word in _BLANK_WORDS], np.uint8)
_STARTS_A_BLANK = np.isin(np.arange(256), _BLANKS[:, 1])
_MULTIPLIER = 0x2545F4914F6CDD1D


@kernel
def _marks(data: np.ndarray, base: int, separator: int, quote: int) -> int:
    """Return a bit for each of the next 64 bytes that may end a cell or open a quote."""
    if base + 64 <= len(data):
        line_ends = places_of(data, base, NEWLINE) | places_of(data, base, RETURN)
        return line_ends | places_of(data, base, separator) | places_of(data, base, quote)
    marks = 0
    for at in range(base, len(data)):
        byte = data[at]
        marks |= ((byte == NEWLINE) | (byte == RETURN) | (byte == separator) | (byte == quote)) << (
            at - base
        )
    return marks


@kernel
def _is_empty(data: np.ndarray, start: int, end: int, separator: int) -> bool:
    while start < end and (
        data[start] <= SPACE or data[start] == separator or data[start] == QUOTE
    ):
        if data[start] == 0:  # the mark of a file that a crash left unfinished
            return False
        start += 1
    return start == end


@kernel
def _holds(data: np.ndarray, start: int, end: int, word: np.ndarray) -> bool:
    if end - start != len(word):
        return False
    same = 0
    while same < len(word) and data[start + same] == word[same]:
        same += 1
    return same == len(word)


@kernel
def split_rows(
    data: np.ndarray,
    separator: int,
    slot_of: np.ndarray,
    most_cells: int,
    header: np.ndarray,
    line: int,
    spans: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill `spans` for each whole row, and `rows` with its line number, start and end.

    Empty rows and repeats of the header are skipped, as are empty cells past the last column, up
    to `most_cells`. Returns the rows found, the bytes used, the next line's number and, if that
    line has too few or too many cells, how many it has (else 0).
    """
    quote = NEWLINE if separator == TAB else QUOTE  # quotes do not hide tabs
    width = len(slot_of)
    found = cells = row_start = cell_start = surplus_start = lines_in_quotes = 0
    quoted, closed_at = False, -2
    for base in range(0, len(data), 64):
        marks = _marks(data, base, separator, quote)
        while marks:
            at = base + lowest_bit(np.uint64(marks))
            marks &= marks - 1
            byte = data[at]
            if byte == QUOTE:
                if quoted:
                    quoted, closed_at = False, at
                else:
                    quoted = at == closed_at + 1 or _is_empty(data, cell_start, at, separator)
                continue
            if quoted:
                lines_in_quotes += byte == NEWLINE
                continue
            if byte == NEWLINE and at > 0 and data[at - 1] == RETURN:
                row_start = cell_start = at + 1
                continue
            if cells < width:
                surplus_start = at
                if slot_of[cells] >= 0:
                    spans[found, slot_of[cells], 0] = cell_start
                    spans[found, slot_of[cells], 1] = at
            cells += 1
            cell_start = at + 1
            if byte == separator:
                continue
            if not (
                _is_empty(data, row_start, at, separator) or _holds(data, row_start, at, header)
            ):
                if not width <= cells <= most_cells or not _is_empty(
                    data, surplus_start, at, separator
                ):
                    return found, row_start, line, cells
                rows[found, 0], rows[found, 1], rows[found, 2] = line, row_start, surplus_start
                found += 1
            line += 1 + lines_in_quotes
            row_start, cells, lines_in_quotes = at + 1, 0, 0
    return found, row_start, line, 0


@kernel
def _trimmed(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end:
        if data[start] <= SPACE:
            start += 1
        elif data[end - 1] <= SPACE:
            end -= 1
        elif end - start > 1 and data[start] == 0xC2 and data[start + 1] == 0xA0:  # no-break space
            start += 2
        elif end - start > 1 and data[end - 2] == 0xC2 and data[end - 1] == 0xA0:
            end -= 2
        else:
            break
    return start, end


@kernel
def _unquoted(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Take the quotes off a cell, and turn doubled ones into one, in place."""
    source = target = start + 1
    while source < end - 1:
        data[target] = data[source]
        source += 2 if data[source] == QUOTE and data[source + 1] == QUOTE else 1
        target += 1
    return _trimmed(data, start + 1, target)


@kernel
def tidy_cells(data: np.ndarray, spans: np.ndarray, slots_with_blanks: int) -> None:
    """Narrow each span to its value: no spaces, quotes or formula guard, and empty for NA."""
    for row in range(spans.shape[0]):
        for slot in range(spans.shape[1]):
            start, end = _trimmed(data, spans[row, slot, 0], spans[row, slot, 1])
            if end - start > 1 and data[start] == QUOTE and data[end - 1] == QUOTE:
                start, end = _unquoted(data, start, end)
            first = start
            while first < end and (data[first] == APOSTROPHE or data[first] == SPACE):
                first += 1
            if start < first < end and data[start] == APOSTROPHE:
                byte = data[first]
                start += (byte == PLUS) | (byte == MINUS) | (byte == EQUALS) | (byte == AT)
            if slot < slots_with_blanks and start < end and _STARTS_A_BLANK[data[start]]:
                for blank in _BLANKS:
                    if _holds(data, start, end, blank[1 : 1 + blank[0]]):
                        end = start
            spans[row, slot, 0], spans[row, slot, 1] = start, end


@kernel
def gather(data: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Copy cells to where `offsets` puts them in `out`."""
    for row in range(len(starts)):
        copy_bytes(out, offsets[row], data, starts[row], offsets[row + 1] - offsets[row])


@kernel
def mix_in(hashes: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> None:
    """Fold a text column into each row's hash."""
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state = hashes[row] + end - at
        while at < end:
            whole_word = at + 8 <= end
            state = (state ^ (word_at(data, at) if whole_word else data[at])) * _MULTIPLIER
            state ^= state >> 29
            at += 8 if whole_word else 1
        hashes[row] = state * _MULTIPLIER
