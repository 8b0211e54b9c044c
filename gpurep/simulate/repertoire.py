"""One sample's reads, and their AIRR table."""

import numpy as np
import pyarrow as pa

from gpurep.io.arrays import name_column, text_column
from gpurep.simulate.recombination import Reads, inherit_and_mutate, spell
from gpurep.simulate.segments import segments, used_alleles

ISOTYPES = ("IGHM", "IGHD", "IGHG", "IGHA")
ROWS_A_LINEAGE = 10
# The chance for each base: sequencing errors, a lineage's founder, and each step within it.
ERROR_RATE, FOUNDER_RATE, STEP_RATE = 0.001, 0.04, 0.012


def expand(random: np.random.Generator, reads: Reads, share: float) -> np.ndarray:
    """Turn the first `share` of the rows into mutated lineages; return every row's isotype."""
    rows = np.arange(len(reads.lengths))
    expanded = int(share * len(rows))
    founders = -(-expanded // ROWS_A_LINEAGE)
    # The square makes a few lineages large. A member descends from the founder or the one before.
    lineage = np.sort((founders * random.random(expanded - founders) ** 2).astype(int))
    follows = (np.diff(lineage, prepend=-1) == 0) & (random.random(len(lineage)) < 0.5)
    parents, rates = rows.copy(), np.full(len(rows), ERROR_RATE)
    parents[founders:expanded] = np.where(follows, rows[founders:expanded] - 1, lineage)
    rates[:founders], rates[founders:expanded] = FOUNDER_RATE, STEP_RATE
    inherit_and_mutate(random, reads, reads.upstream, parents, rates)

    isotypes = (random.random(len(rows)) < 0.25).astype(np.int32)
    isotypes[:founders] += 2
    isotypes[founders:expanded] = isotypes[lineage]
    return isotypes


def airr_rows(
    reads: Reads, locus: str, isotypes: np.ndarray, counts: np.ndarray, first_id: int
) -> pa.Table:
    """The reads in the columns of an AIRR rearrangement table."""
    size, start = len(counts), reads.upstream

    def constant(text: str) -> pa.Array:
        return name_column(np.zeros(size, np.int32), [text])

    def calls(kind: str) -> pa.Array:
        names = [allele.name for allele in used_alleles(locus + kind)]
        return name_column(reads.calls[:, "VDJ".index(kind)], names)

    ends = start + reads.lengths.astype(np.int64)
    columns = {
        "sequence_id": np.arange(first_id, first_id + size),
        "sequence": constant(""),
        "rev_comp": constant("F"),
        "productive": constant("T"),
        "locus": constant(locus),
        **{f"{kind.lower()}_call": calls(kind) for kind in "VDJ"},
        "c_call": name_column(isotypes, ISOTYPES) if locus == "IGH" else constant(f"{locus}C"),
        **dict.fromkeys(("sequence_alignment", "germline_alignment"), constant("")),
        "junction": text_column(*spell(reads.bases, start, ends, False)),
        "junction_aa": text_column(*spell(reads.bases, start, ends, True)),
        **dict.fromkeys(("v_cigar", "d_cigar", "j_cigar"), constant("")),
        "duplicate_count": counts,
    }
    if start:
        everything = np.full(size, reads.bases.shape[1])
        columns["sequence"] = text_column(*spell(reads.bases, 0, everything, False))
        v_lengths = segments(f"{locus}V").anchors[reads.calls[:, 0]]
        columns["v_identity"] = (1 - reads.mutations / v_lengths).round(4)
    return pa.table(columns)
