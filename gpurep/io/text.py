"""Open text files, and find the header in them."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from gpurep.errors import InputError

SEPARATORS = "\t,;|"
MOST_LINES_ABOVE_HEADER = 100
GZIP_ERRORS: tuple[Any, ...] = (EOFError, igzip.BadGzipFile, isal_zlib.error)

_UNPACK = "Unpack it, or pack it with gzip."
_OTHER_KINDS = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text. Save it as UTF-8.",
    (b"PK\x03\x04",): "a zip archive or a workbook. Unpack it, or save it as tab-separated text.",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): f"packed with bzip2, xz or zstd. {_UNPACK}",
    (b"\x1f\x8b",): "gzipped twice. Unpack it once.",
    (b"\x89HDF",): "an HDF5 file, such as a store. Give a sample sheet or repertoire tables.",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the file with `git lfs pull`.",
}


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    """Open a plain or gzipped file, whatever its name."""
    with path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            with igzip.open(file) as unpacked:
                yield unpacked
        else:
            yield file


def read_bytes(path: Path, most: int = -1) -> bytes:
    """A plain or gzipped file's bytes: all of them, or up to `most`."""
    try:
        with open_bytes(path) as file:
            return file.read(most)
    except GZIP_ERRORS as error:
        raise InputError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from error


def read_whole(path: Path, wanted: str) -> bytes:
    """All of a user's list or table, if it is text. `wanted` names it, if there is none."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give {wanted}.")
    data = read_bytes(path)
    refuse_other_kinds(data[:256], str(path))
    return data


def refuse_other_kinds(start: bytes, name: str) -> None:
    """Say what a file is, if its first bytes show that it is not text."""
    for signatures, kind in _OTHER_KINDS.items():
        if start.startswith(signatures):
            raise InputError(f"{name} is {kind}")
    if b"\0" in start[:256]:
        raise InputError(f"{name} is not UTF-8 text. Give a tab- or comma-separated UTF-8 table.")


def first_lines(data: memoryview) -> Iterator[tuple[int, bytes, int]]:
    """Yield the number, text and end of each line that might be the header."""
    lines = re.finditer(rb"(?:\xef\xbb\xbf)?([^\r\n]*)(\r\n?|\n|)", data)
    for number, line in zip(range(1, MOST_LINES_ABOVE_HEADER + 2), lines, strict=False):
        if line[2]:
            yield number, line[1], line.end()


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into cells. Quotes do not hide tabs, so a stray one does no harm there."""
    if separator != "\t" and '"' in line and len(line) < csv.field_size_limit():
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = (cell.strip() for cell in line.split(separator))
    return [
        cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in cells
    ]


def wrong_width(found: int, expected: int) -> str:
    """Explain a row with too few or too many cells."""
    remedy = (
        "Complete or delete the row; if the file was cut short, copy it again."
        if found < expected
        else "Remove the extra separator, or name every column in the header, row names included."
    )
    return f"it has {found} cell{'s' * (found != 1)} where the header has {expected}. {remedy}"
