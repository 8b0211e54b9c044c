"""The centre of each cluster: the commonest letter at each place."""

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.distinct import empty_ragged
from gpurep_kernels.hamming import Ragged
from gpurep_kernels.kernel import Array, kernel
from gpurep_kernels.primitives import as_int


@kernel
def _vote(cluster: int, sequences: Ragged, members: Array, offsets: Array, centres: Ragged) -> None:
    start, stop, to = offsets[cluster], offsets[cluster + 1], centres.offsets[cluster]
    length = centres.offsets[cluster + 1] - to
    if stop - start == 1:  # as most clusters are
        only = np.uint64(sequences.offsets[members[start]])
        for at in range(np.uint64(length)):
            centres.letters[np.uint64(to) + np.uint64(at)] = sequences.letters[only + np.uint64(at)]
        return
    for place in range(length):
        # Count the letters that occur, one after another, so that no table of counts is needed.
        letter = as_int(sequences.letters[sequences.offsets[members[start]] + place])
        best, best_votes, counted, left = letter, 0, 0, stop - start
        while left >= max(1, best_votes):
            counted |= 1 << (letter & 31)
            votes, uncounted = 0, letter
            for member in range(start, stop):
                other = as_int(sequences.letters[sequences.offsets[members[member]] + place])
                votes += other == letter
                if not (counted >> (other & 31)) & 1:
                    uncounted = other
            if votes > best_votes or (votes == best_votes and letter < best):
                best, best_votes = letter, votes
            letter, left = uncounted, left - votes
        centres.letters[to + place] = best


def consensus(device: Device, sequences: Ragged, members: Array, offsets: Array) -> Ragged:
    """For each cluster, the sequence with the least summed distance to its members.

    Cluster `c` is `members[offsets[c]:offsets[c + 1]]`. Ties go to the earlier letter.
    """
    lengths = device.xp.diff(sequences.offsets).astype(np.uint8)
    centres = empty_ragged(device, lengths[members[offsets[:-1]]])
    device.launch(_vote, len(offsets) - 1, sequences, members, offsets, centres)
    return centres
