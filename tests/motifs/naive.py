"""Slow references for motifs, which use nothing of gpurep's."""

import re


def matches(motif, read):
    """Whether a read, with `sequence_aa`, `junction_aa` and `junction_start_aa`, has the motif."""
    start = read["junction_start_aa"]
    for pattern, place in re.findall(r"\(([^,]+),([^)]+)\)", motif):
        last = start + len(read["junction_aa"]) - 1
        at = last + int(place[3:]) if place.startswith("end") else start - int(place)
        if at < 0 or not re.match(pattern, read["sequence_aa"][at:]):
            return False
    return True
