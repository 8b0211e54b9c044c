"""Human immunoglobulin germline alleles, and the genetic code."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

BASES = "TCAG"
# The residue of the codon whose bases are, as places in BASES, the digits of its index in base 4.
GENETIC_CODE = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
# What precedes each anchor's codon: Y-[YFH] before V's cysteine; J's W or F is followed by G-x-G.
_BEFORE_ANCHOR = {
    "V": re.compile("(?:...)*TA[TC][TC][AT][TC](?=TG[TC])"),
    "J": re.compile(".*?(?=(?:TGG|TT[TC])GG....GG)"),
    "D": re.compile(""),
}


@dataclass(frozen=True)
class Allele:
    """`anchor` is where the codon of the junction's first (V) or last (J) residue starts."""

    name: str
    bases: str
    anchor: int

    @property
    def gene(self) -> str:
        return self.name.partition("*")[0]


@cache
def alleles(segment: str) -> tuple[Allele, ...]:
    """The alleles of a segment such as "IGHV" that have their anchor; none if it is not known."""
    file = files(__name__) / f"{segment}.fasta"
    found = []
    for record in file.read_text().split(">")[1:] if file.is_file() else []:
        name, *lines = record.split()
        bases = "".join(lines)
        if before := _BEFORE_ANCHOR[segment[-1]].match(bases):
            found.append(Allele(name, bases, before.end()))
    return tuple(found)
