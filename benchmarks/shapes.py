"""Single groups of junctions that are hard to cluster, each in its own way, and their times."""

import argparse
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks.harness import best_time, report
from gpurep.backend import resolve
from gpurep.clustering.clonotypes import Clonotypes
from gpurep.clustering.linkage import link
from gpurep.io.arrays import text_column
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


CASES = [
    (naive, 2_200_000, 0.15),
    (chain, 1_000_000, 0.15),
    (lineage, 1_000_000, 0.15),
    (lineage, 100_000, 0.6),
    (star, 100_000, 0.15),
    (star, 100_000, 0.6),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    backend = parser.parse_args().backend
    device, rows = resolve(backend), []
    for shape, size, threshold in CASES:
        letters, ones = shape(size, np.random.default_rng(0)), np.ones(size, np.int32)
        junctions = text_column(letters.ravel(), np.arange(size + 1) * letters.shape[1])
        reads = pa.table({"sample": ones, "count": ones, "junction_aa": junctions})
        clonotypes = Clonotypes.from_reads(reads, device, ignore_genes=True)
        seconds, labels = best_time(partial(link, clonotypes, threshold, device), 2)
        row = {"shape": shape.__name__, "clonotypes": len(clonotypes), "threshold": threshold}
        rows.append(row | {"clusters": labels.max() + 1, "seconds": seconds})
    report("Linkage of one group", rows, backend)


if __name__ == "__main__":
    main()
