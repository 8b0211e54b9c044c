"""Classes of residues that a search treats as one letter."""

from gpurep.errors import InputError
from gpurep.motifs.notation import AMINO_ACIDS

CONJOINT_CLASSES = ("AGV", "ILFP", "YMTS", "HNQW", "RK", "DE", "C")  # Shen et al. 2007
NAMED = {
    "exact": "",
    "conservative": "AG,DE,FWY,ILMV,KR,NQ,ST",
    "conjoint": ",".join(CONJOINT_CLASSES),
}


def residue_classes(alphabet: str) -> list[str]:
    """The classes of a named alphabet, or of one like "ST,DE"; other residues stand alone."""
    listed = NAMED.get(alphabet.strip().lower(), alphabet).upper().replace(",", " ").split()
    letters = "".join(listed)
    is_word = alphabet.strip().isalpha() and alphabet.strip().islower() and len(listed) == 1
    if len(set(letters)) < len(letters) or set(letters) - set(AMINO_ACIDS) or (letters and is_word):
        raise InputError(
            f'alphabet is "{alphabet}"; give {", ".join(NAMED)}, or classes of amino acids in '
            "capitals, such as ST,DE,ILMV, with no residue twice."
        )
    return sorted(["".join(sorted(group)) for group in listed] + [*set(AMINO_ACIDS) - set(letters)])
