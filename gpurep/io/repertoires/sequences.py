"""Kernels that translate junctions and find them in reads."""

import string

import numpy as np

from gpurep.germline import BASES as CODON_BASES
from gpurep.germline import GENETIC_CODE
from gpurep.io.repertoires.intrinsics import copy_bytes, kernel, word_at

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
SOUND, MISSING, OUT_OF_FRAME, BAD_RESIDUE = range(4)
# The rows of ALPHABETS. MiXCR writes what it imputed from the germline in small letters.
BASES, READ_BASES, RESIDUES, READ_RESIDUES = range(4)
GAP, BREAK, UNKNOWN_BASE = b"\0,N"
# immunoSEQ's reads may end this many residues before the junction does.
MOST_OVERHANG = 3
LEAST_OVERLAP = 6
# Below this, two sequences are not aligned to each other.
LEAST_IDENTITY = 0.5


def _table(sources: str, targets: str | list[int], otherwise: np.ndarray | int) -> np.ndarray:
    table = np.full(256, otherwise, np.uint8)
    table[list(sources.encode())] = list(targets.encode()) if isinstance(targets, str) else targets
    return table


_UPPER, _LOWER = string.ascii_uppercase, string.ascii_lowercase
_DNA = _UPPER.replace("U", "T")
_PROTEIN = _UPPER.translate(str.maketrans("BJOUZ", "XXXXX"))
_GAPS = _table(".- ", [GAP] * 3, BREAK)
ALPHABETS = np.stack(
    [
        _table(_UPPER + _LOWER, _DNA * 2, _GAPS),
        _table(_UPPER, _DNA, _GAPS),
        _table(_UPPER + _LOWER + "*?#", _PROTEIN * 2 + "*XX", _GAPS),
        _table(_UPPER + "*", _PROTEIN + "*", _GAPS),
    ]
)
_CAPITAL = _table(_LOWER, _UPPER, np.arange(256))
_IS_RESIDUE = _table(AMINO_ACIDS, [1] * len(AMINO_ACIDS), 0)
_COMPLEMENT = _table("ACGTRYKMBVDH", "TGCAYRMKVBHD", np.arange(256))
_BASE_CODE = _table(CODON_BASES + CODON_BASES.lower(), [0, 1, 2, 3] * 2, 4)
_CODONS = np.full((8, 8, 8), ord("X"), np.uint8)
_CODONS[:4, :4, :4] = np.frombuffer(GENETIC_CODE.encode(), np.uint8).reshape(4, 4, 4)


@kernel
def _spell(letters: np.ndarray, alphabet: int, out: np.ndarray) -> int:
    """Write letters in a standard spelling and without gaps; return how many."""
    size = np.uint64(0)
    for letter in letters:
        out[size] = spelled = ALPHABETS[np.uint8(alphabet), letter]
        size += np.uint64(spelled != GAP)
    return np.int64(size)  # type: ignore[return-value]


@kernel
def _translate(bases: np.ndarray, out: np.ndarray) -> int:
    for at in range(len(bases) // 3):
        first, second, third = bases[3 * at], bases[3 * at + 1], bases[3 * at + 2]
        out[at] = _CODONS[_BASE_CODE[first], _BASE_CODE[second], _BASE_CODE[third]]
    return len(bases) // 3


@kernel
def _last_place(text: np.ndarray, word: np.ndarray) -> int:
    """Return where `word` last occurs, or -1. Junctions lie near a read's end."""
    for at in range(len(text) - len(word), -1, -1):
        if len(word) < 8 or word_at(text, at) == word_at(word, 0):
            differences = 0
            for index in range(len(word)):
                differences |= text[np.uint64(at + index)] ^ word[index]
            if not differences:
                return at
    return -1


@kernel
def _turn_over(bases: np.ndarray) -> None:
    for left in range((len(bases) + 1) // 2):
        right = len(bases) - 1 - left
        bases[left], bases[right] = _COMPLEMENT[bases[right]], _COMPLEMENT[bases[left]]


@kernel
def read_junctions(
    data: np.ndarray,
    aa_spans: np.ndarray,
    nt_spans: np.ndarray,
    productive: np.ndarray,
    out: np.ndarray,
    faults: np.ndarray,
) -> None:
    """Write clean junctions to `out`, point the spans at them there, and note their faults."""
    size = 0
    for row in range(len(faults)):
        bases = out[
            size : size + _spell(data[nt_spans[row, 0] : nt_spans[row, 1]], BASES, out[size:])
        ]
        for at in range(len(bases)):
            bases[at] = UNKNOWN_BASE if bases[at] == BREAK else bases[at]
        nt_spans[row, 0], nt_spans[row, 1] = size, size + len(bases)
        size += len(bases)
        given = data[aa_spans[row, 0] : aa_spans[row, 1]]
        for at in range(len(given)):
            out[size + at] = _CAPITAL[given[at]]
        length = len(given) if len(given) else _translate(bases, out[size:])
        aa_spans[row, 0], aa_spans[row, 1] = size, size + length
        fault = SOUND if length else MISSING
        for residue in out[size : size + length]:
            if not _IS_RESIDUE[residue]:
                fault = BAD_RESIDUE
        if len(bases) % 3 and not (productive[row] and len(given)):
            fault = OUT_OF_FRAME
        faults[row] = fault
        size += length


@kernel
def _find_coded(bases: np.ndarray, residues: np.ndarray, scratch: np.ndarray) -> int:
    """Return where `bases` code for `residues` or, at the read's end, for nearly all of them."""
    for frame in range(3):
        translated = scratch[: _translate(bases[frame:], scratch)]
        at = _last_place(translated, residues)
        for overhang in range(1, MOST_OVERHANG + 1):
            overlap = len(residues) - overhang
            if at < 0 and LEAST_OVERLAP <= overlap <= len(translated):
                tail = len(translated) - overlap
                at = tail if _last_place(translated[tail:], residues[:overlap]) == 0 else -1
        if at >= 0:
            return frame + 3 * at
    return -1


@kernel
def _find_junction(
    bases: np.ndarray, junction: np.ndarray, junction_aa: np.ndarray, scratch: np.ndarray
) -> int:
    """Find the junction on either strand, and leave `bases` on that strand.

    Tools disagree on whether `sequence` has been turned over when rev_comp is set, so the
    junction decides.
    """
    for attempt in range(0 if len(junction) == 3 * len(junction_aa) else 2, 4):
        at = (
            _last_place(bases, junction)
            if attempt < 2
            else _find_coded(bases, junction_aa, scratch)
        )
        if at >= 0:
            return at
        _turn_over(bases)
    return -1


@kernel
def _stretch_around(text: np.ndarray, at: int) -> tuple[int, int]:
    """Return the unbroken part of a read that holds place `at`."""
    breaks = 0
    for index in range(len(text)):
        breaks |= text[index] == BREAK
    if not breaks:
        return 0, len(text)
    start = end = at
    while start > 0 and text[start - 1] != BREAK:
        start -= 1
    while end < len(text) and text[end] != BREAK:
        end += 1
    return start, end


@kernel
def _assemble(data: np.ndarray, spans: np.ndarray, source: np.ndarray, out: np.ndarray) -> int:
    """Join a source's cells; a blank one breaks the read."""
    size = 0
    for slot in source[2 : 2 + source[1]]:
        if slot >= 0 and spans[slot, 0] < spans[slot, 1]:
            size += _spell(data[spans[slot, 0] : spans[slot, 1]], source[0], out[size:])
        elif size:
            out[size] = BREAK
            size += 1
    return size


@kernel
def anchor_reads(
    data: np.ndarray,
    spans: np.ndarray,
    sources: np.ndarray,
    junctions: np.ndarray,
    aa_spans: np.ndarray,
    nt_spans: np.ndarray,
    scratch: np.ndarray,
    nt: np.ndarray,
    aa: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Write each row's read to `nt` and `aa`, from the first source that reaches past the junction.

    A source is (alphabet, number of slots, slots...). `offsets` and `starts`, the junction's
    place, have a row for nucleotides and one for amino acids.
    """
    for row in range(len(spans)):
        junction = junctions[nt_spans[row, 0] : nt_spans[row, 1]]
        junction_aa = junctions[aa_spans[row, 0] : aa_spans[row, 1]]
        nt_out, aa_out = nt[offsets[0, row] :], aa[offsets[1, row] :]
        nt_size, nt_start, aa_size, aa_start = 0, -1, 0, 0
        for index in range(len(sources)):
            read = scratch[0][: _assemble(data, spans[row], sources[index], scratch[0])]
            in_bases = sources[index, 0] < RESIDUES
            if in_bases:
                at = _find_junction(read, junction, junction_aa, scratch[1])
            else:
                at = _last_place(read, junction_aa)
            start, end = _stretch_around(read, max(at, 0))
            if in_bases and (at >= 0 or (not nt_size and end == len(read))):
                copy_bytes(nt_out, 0, read, start, end - start)
                nt_size = end - start
                nt_start = at - start if 0 <= at <= end - 3 * len(junction_aa) else -1
            if at < 0:
                continue
            if in_bases:
                aa_start = (at - start) // 3
                aa_size = _translate(read[at - 3 * aa_start : end], aa_out)
            else:
                aa_start, aa_size = at - start, end - start
                copy_bytes(aa_out, 0, read, start, aa_size)
            if aa_start or aa_size > len(junction_aa):
                break
        copy_bytes(aa_out, aa_start, junction_aa, 0, len(junction_aa))
        offsets[0, row + 1] = offsets[0, row] + nt_size
        offsets[1, row + 1] = offsets[1, row] + max(aa_size, aa_start + len(junction_aa))
        starts[0, row], starts[1, row] = nt_start, aa_start


@kernel
def measure_identity(
    data: np.ndarray,
    read_spans: np.ndarray,
    germline_spans: np.ndarray,
    junctions: np.ndarray,
    nt_spans: np.ndarray,
    identity: np.ndarray,
) -> None:
    """Where `identity` is NaN, compare read and germline alignments before the junction."""
    for row in range(len(identity)):
        read = data[read_spans[row, 0] : read_spans[row, 1]]
        germline = data[germline_spans[row, 0] : germline_spans[row, 1]]
        junction = junctions[nt_spans[row, 0] : nt_spans[row, 1]]
        if not np.isnan(identity[row]) or len(read) != len(germline) or not len(junction):
            continue
        for at in range(len(read)):
            read[at] = _CAPITAL[read[at]]
        compared = same = 0
        for at in range(_last_place(read, junction)):
            one, other = _BASE_CODE[read[at]], _BASE_CODE[germline[at]]
            compared += (one | other) < 4
            same += (one < 4) & (one == other)
        if same > LEAST_IDENTITY * compared:
            identity[row] = same / compared
