"""Single groups of junctions that are hard to cluster, each in its own way."""

import numpy as np

from gpurep.io.repertoires.sequences import AMINO_ACIDS

LETTERS = np.frombuffer(AMINO_ACIDS.encode(), np.uint8)
# Roughly the residues of TRB junctions' middles: glycine, serine and a few others dominate.
MIDDLE = np.array([7, 0.3, 6, 4, 2, 19, 1, 2, 1, 8, 1, 4, 6, 6, 8, 11, 8, 4, 1.5, 3])


def naive(size: int, random: np.random.Generator) -> np.ndarray:
    """Unrelated T-cell junctions of one V gene, J gene and length."""
    middles = random.choice(LETTERS, (size, 7), p=MIDDLE / MIDDLE.sum())
    ends = (np.tile(np.frombuffer(end, np.uint8), (size, 1)) for end in (b"CASS", b"EQYF"))
    return np.hstack([next(ends), middles, next(ends)])


def lineage(size: int, random: np.random.Generator) -> np.ndarray:
    """An expanded clone in which each member is one mutation from an earlier one."""
    members = random.choice(LETTERS, (1, 20))
    while len(members) < size:
        parents = members[random.integers(len(members), size=len(members) // 2 + 1)]
        members = np.vstack([members, _mutated(parents, random)])
    return members[:size]


def star(size: int, random: np.random.Generator) -> np.ndarray:
    """Sequencing errors around one junction: all are within three residues of it."""
    members = np.tile(random.choice(LETTERS, 20), (size, 1))
    return _mutated(_mutated(_mutated(members, random), random), random)


def chain(size: int, random: np.random.Generator) -> np.ndarray:
    """A walk in which each junction is one residue from the one before."""
    changes = np.arange(size)[:, None] * (random.integers(20, size=(size, 1)) == np.arange(20))
    return random.choice(LETTERS, (size, 20))[np.maximum.accumulate(changes), np.arange(20)]


def _mutated(members: np.ndarray, random: np.random.Generator) -> np.ndarray:
    members, count = members.copy(), len(members)
    members[np.arange(count), random.integers(1, 19, count)] = random.choice(LETTERS, count)
    return members


SHAPES = {"naive": naive, "lineage": lineage, "star": star, "chain": chain}
