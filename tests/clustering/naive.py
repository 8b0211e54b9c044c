"""Slow references for distances and linkage, which use nothing of gpurep's."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

MASK = 2**64 - 1


def tie_hash(junction):
    """The hash that docs/clustering.md specifies."""
    state = len(junction)
    for start in range(0, len(junction), 8):
        state ^= int.from_bytes(junction[start : start + 8].encode(), "big")
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & MASK
        state = (state ^ state >> 27) * 0x94D049BB133111EB & MASK
        state ^= state >> 31
    return state >> 8


def hamming(a, b):
    return sum(x != y for x, y in zip(a, b, strict=True))


def scipy_clusters(junctions, limit, trim=0):
    """SciPy's complete linkage of one group, on the ranks of (distance, XOR of hashes)."""
    if len(junctions) == 1:
        return {frozenset(junctions)}
    letters = np.array([list(junction.encode()) for junction in junctions])
    letters = letters[:, trim : letters.shape[1] - trim]
    distances = np.rint(pdist(letters, "hamming") * letters.shape[1]).astype(np.uint64)
    hashes = np.array([tie_hash(junction) for junction in junctions], np.uint64)
    i, j = np.triu_indices(len(junctions), 1)
    ranks = rankdata(distances << np.uint64(56) | hashes[i] ^ hashes[j])
    labels = fcluster(linkage(ranks, "complete"), (distances <= limit).sum() + 0.25, "distance")
    return partition(junctions, labels)


def partition(items, labels):
    parts = {}
    for item, label in zip(items, labels, strict=True):
        parts.setdefault(label, set()).add(item)
    return set(map(frozenset, parts.values()))


def family(random, size, length, alphabet="ACDEFGHIKLMNPQRSTVWY", rate=0.1):
    """Up to `size` distinct sequences, each a mutated copy of an earlier one, so ties abound."""
    members = [random.choice(list(alphabet), length)]
    for _ in range(size - 1):
        parent = members[random.integers(len(members))]
        members.append(
            np.where(random.random(length) < rate, random.choice(list(alphabet), length), parent)
        )
    return sorted({"".join(member) for member in members})
