"""Motifs as users write them: `(TNE,14),(DTA,6),(CAR,0)` or `(FDY,end-3)`."""

import re
from dataclasses import dataclass
from itertools import groupby

from gpurep.errors import InputError
from gpurep.io.repertoires.sequences import AMINO_ACIDS
from gpurep_kernels.motifs.matching import Site

MAX_OFFSET = 100_000
_RESIDUE = r"[A-Z]|\[[A-Z]+\]"
_PART = re.compile(rf"\(((?:{_RESIDUE})+),(?:([+-]?\d{{1,9}})|END([+-]\d{{1,9}})?)\)[,;]?")
_EXAMPLE = "Write it like (TNE,14),(DTA,6),(CAR,0) or (FDY,end-3), in quotes in a shell."


@dataclass(frozen=True, order=True)
class Motif:
    """Residues at fixed places; `sites` is sorted, and names no place twice."""

    sites: tuple[Site, ...]

    @classmethod
    def parse(cls, text: str) -> "Motif":
        """Read a motif. Spaces and letter case do not matter; `[ST]` allows either residue."""
        packed = "".join(text.split()).upper().replace("\N{MINUS SIGN}", "-")
        if not packed or _PART.sub("", packed):
            raise InputError(f'Cannot read the motif "{text}". {_EXAMPLE}')
        allowed: dict[tuple[bool, int], set[str]] = {}
        for residues, before_start, after_end in _PART.findall(packed):
            first = -int(before_start) if before_start else int(after_end or 0)
            if abs(first) > MAX_OFFSET:
                raise InputError(f'The motif "{text}" lies outside any read. {_EXAMPLE}')
            for step, residue in enumerate(re.findall(_RESIDUE, residues)):
                letters = set(residue.strip("[]"))
                if odd := letters.difference(AMINO_ACIDS):
                    raise InputError(
                        f'The motif "{text}" has {min(odd)}, which is none of the 20 amino acids. '
                        "For a gap, end the part and start another."
                    )
                place = (not before_start, first + step)
                allowed[place] = allowed.get(place, letters) & letters
                if not allowed[place]:
                    raise InputError(
                        f'The motif "{text}" asks for different residues at one place, so nothing '
                        "can match it. A part's number counts back from the junction's cysteine."
                    )
        return cls(
            tuple(Site(*place, "".join(sorted(allowed[place]))) for place in sorted(allowed))
        )

    def parts(self) -> list[tuple[Site, ...]]:
        """The runs of adjacent sites."""
        runs = groupby(enumerate(self.sites), lambda at: (at[1].from_end, at[1].offset - at[0]))
        return [tuple(site for _, site in run) for _, run in runs]

    def __str__(self) -> str:
        return ",".join(map(_part_text, self.parts()))


def _part_text(part: tuple[Site, ...]) -> str:
    residues = "".join(s.letters if len(s.letters) == 1 else f"[{s.letters}]" for s in part)
    place = f"end{part[0].offset:+d}" if part[0].from_end else str(-part[0].offset)
    return f"({residues},{place})"
