"""Aligns reads to their germline V allele, in nucleotides, which shows frameshifts."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import pandas as pd
from Bio.Align import PairwiseAligner

from gpurep.germline import Allele, alleles

ALIGNMENT_COLUMNS = ["sample", "sequence_id", "germline", "indels", "read", "germline_sequence"]
INDEL_COLUMNS = ["indel", "rows", "of", "share"]


@cache
def _aligner() -> PairwiseAligner:
    # The end scores spare a read that starts before its V gene, or within it.
    aligner = PairwiseAligner(
        match_score=2, mismatch_score=-3, open_gap_score=-8, extend_gap_score=-1
    )
    aligner.left_gap_score = 0
    return aligner


@cache
def _germline(call: str) -> Allele | None:
    """The allele that was called, or else its gene's first."""
    known = alleles(call[:4]) if call[:2] == "IG" and call[3:4] == "V" else ()
    same_gene = [allele for allele in known if allele.gene == call.partition("*")[0]]
    return next(
        (allele for allele in same_gene if allele.name == call), next(iter(same_gene), None)
    )


def _indels(germline: str, read: str, blocks: Any) -> Iterator[str]:
    """Each gap between aligned blocks, moved as far from the junction as it can go."""
    in_germline, in_read = blocks.tolist()
    for block in range(1, len(in_read)):
        gaps = (("deletion", germline, in_germline), ("insertion", read, in_read))
        for kind, bases, spans in gaps:
            start, stop, moved = spans[block - 1][1], spans[block][0], 0
            while (
                start < stop and start > spans[block - 1][0] and bases[start - 1] == bases[stop - 1]
            ):
                start, stop, moved = start - 1, stop - 1, moved + 1
            if start < stop:
                place = in_germline[block - 1][1] - moved - (len(germline) - 3)
                yield f"{kind} of {bases[start:stop]} at {place}"


def align_to_germline(reads: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each read's alignment up to the junction's first codon, and how many carry each indel.

    Places count germline bases from that codon. Reads without nucleotides before the junction,
    or without a known human germline, are left out.
    """
    records, found = [], Counter[str]()
    for read in reads.itertuples():
        allele = _germline(read.v_call)
        if allele is None or read.junction_start <= 0:
            continue
        germline, bases = (
            allele.bases[: allele.anchor + 3],
            read.sequence[: read.junction_start + 3],
        )
        alignment = _aligner().align(germline, bases)[0]
        indels = list(_indels(germline, bases, alignment.aligned))
        found.update(indels)
        lines = alignment[1], alignment[0]
        records.append((read.sample, read.sequence_id, allele.name, "; ".join(indels), *lines))
    commonest = sorted(found.items(), key=lambda item: (-item[1], item[0]))
    shares = [(indel, rows, len(records), rows / len(records)) for indel, rows in commonest]
    return pd.DataFrame(records, columns=ALIGNMENT_COLUMNS), pd.DataFrame(
        shares, columns=INDEL_COLUMNS
    )
