"""Makes the reads that carry a planted signal."""

from collections.abc import Sequence

import numpy as np

from gpurep.errors import InputError
from gpurep.germline import GENETIC_CODE
from gpurep.motifs.notation import AMINO_ACIDS, Motif
from gpurep.simulate.recombination import NO_BASE, Reads
from gpurep.simulate.segments import RESIDUES, encode
from gpurep_kernels.motifs.matching import Site

# IGHV3's QMNSLRAEDTA, which starts 14 residues before the junction.
_GERMLINE_WINDOW = encode("CAAATGAACAGCCTGAGAGCCGAGGACACGGCT")
_SHIFTED_WINDOW = np.r_[encode("A"), _GERMLINE_WINDOW[:23], _GERMLINE_WINDOW[24:]]
_WINDOW_START = -14 * 3
_PLACE_VALUES = np.array([16, 4, 1])


def write_residue(reads: Reads, rows: np.ndarray, columns: np.ndarray, residue: str) -> None:
    """Give each row a codon for `residue`, starting at its entry of `columns`."""
    codon = GENETIC_CODE.rindex(residue) // _PLACE_VALUES % 4
    reads.bases[rows[:, None], columns[:, None] + np.arange(3)] = codon


def vary(random: np.random.Generator, reads: Reads) -> None:
    """Change one inner residue in about half of the junctions."""
    for row in np.flatnonzero(random.random(len(reads.lengths)) < 0.5):
        column = reads.upstream + 3 * random.integers(3, reads.lengths[row] // 3 - 3, 1)
        write_residue(reads, np.array([row]), column, random.choice(list(AMINO_ACIDS)))


def write_kmer(random: np.random.Generator, reads: Reads, kmer: str, share: float) -> None:
    """Put `kmer` somewhere inside a share of the junctions."""
    room = reads.lengths // 3 - 5 - len(kmer)
    rows = np.flatnonzero((random.random(len(room)) < share) & (room > 0))
    first = reads.upstream + 3 * (3 + random.integers(0, room[rows]))
    for step, residue in enumerate(kmer):
        write_residue(reads, rows, first + 3 * step, residue)


def _columns(reads: Reads, site: Site) -> np.ndarray:
    return reads.upstream + 3 * site.offset + site.from_end * (reads.lengths.astype(int) - 3)


def _residues(reads: Reads, site: Site) -> np.ndarray:
    cells = np.take_along_axis(reads.bases, _columns(reads, site)[:, None] + np.arange(3), axis=1)
    return RESIDUES[cells @ _PLACE_VALUES]


def able_to_carry(reads: Reads, motif: Motif) -> Reads:
    """The reads that cover every site, each once, and whose anchors the motif would not change."""
    columns = np.stack([_columns(reads, site) for site in motif.sites], axis=1)
    width = reads.bases.shape[1]
    inside = np.take_along_axis(reads.bases, columns.clip(0, width - 1), axis=1) != NO_BASE
    apart = np.diff(np.sort(columns)).all(axis=1)
    able = reads.take(((columns >= 0) & (columns < width) & inside).all(axis=1) & apart)
    for site in motif.sites:
        place = _columns(able, site) - able.upstream
        on_anchor = (place == 0) | (place == able.lengths - 3)
        able = able.take(~on_anchor | np.isin(_residues(able, site), list(site.letters.encode())))
    if not len(able.lengths):
        raise InputError(
            f"Simulated reads cannot carry {motif}. Keep it inside the read and off the junction's "
            "anchors, and add --whole if it reaches beyond the junction."
        )
    return able


def write_sites(reads: Reads, sites: Sequence[Site]) -> None:
    rows = np.arange(len(reads.lengths))
    for site in sites:
        write_residue(reads, rows, _columns(reads, site), site.letters[0])


def write_frameshift(reads: Reads) -> None:
    """Insert an A before the glutamine's codon, and delete a G eight codons on."""
    start = reads.upstream + _WINDOW_START
    reads.bases[:, start : start + len(_SHIFTED_WINDOW)] = _SHIFTED_WINDOW


def with_germline_window(reads: Reads) -> Reads:
    """The reads in which `write_frameshift` amounts to just its two indels."""
    start = reads.upstream + _WINDOW_START
    window = reads.bases[:, start : start + len(_GERMLINE_WINDOW)]
    return reads.take((window == _GERMLINE_WINDOW).all(axis=1))


def decoy_parts(motif: Motif) -> list[tuple[Site, ...]]:
    """The motif's parts, with long ones cut into triplets."""
    return [part[at : at + 3] for part in motif.parts() for at in range(0, len(part), 3)]


def write_decoy(reads: Reads, motif: Motif, part: tuple[Site, ...]) -> None:
    """Give the reads one part of the motif, and spoil the other parts away from the anchors."""
    write_sites(reads, part)
    for other in decoy_parts(motif):
        free = [site for site in other if site.offset != 0]
        if other != part and free:
            site = free[len(free) // 2]
            rows = np.flatnonzero(np.isin(_residues(reads, site), list(site.letters.encode())))
            spoiler = min(set(AMINO_ACIDS).difference(site.letters), default="A")
            write_residue(reads, rows, _columns(reads, site)[rows], spoiler)
