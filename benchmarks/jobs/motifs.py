"""Matching motifs, and searching for them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyarrow import feather

from benchmarks.cohorts import Cohort
from benchmarks.contest import Case, Peer
from benchmarks.jobs.answers import table
from gpurep.motifs.notation import Motif
from gpurep.motifs.stored import OFFSET_LIMITS

PRIME = "(TNE,14),(DTA,6),(CAR,0)"


def motifs_from_reads(cohort: Cohort, count: int) -> list[Motif]:
    """The paper's prime motif, then four triplets from each of some random reads."""
    random, motifs = np.random.default_rng(0), [Motif.parse(PRIME)]
    reads = feather.read_table(cohort.rows, ["sequence_aa", "junction_start_aa"])
    for read in reads.take(random.choice(len(reads), count - 1)).to_pylist():
        text, start = read.values()
        places = [*random.choice(np.arange(-90, 0), 2), 3, 6]
        motifs.append(Motif.parse(",".join(f"({text[start + p :][:3]},{-p})" for p in places)))
    return motifs


def matching(full: bool, backend: str) -> Iterator[Case]:
    cohort = Cohort("whole IGH", 97, 5e5 if full else 2e4)
    for count in (1, 171) if full else (171,):
        motifs = motifs_from_reads(cohort, count)
        given = {"store": cohort.store, "rows": cohort.rows, "motifs": list(map(str, motifs))}
        given["sites"] = [[(site.offset, site.letters) for site in each.sites] for each in motifs]
        command = ["match", cohort.store, *motifs]
        yield Case(
            f"{count} motif{'s' * (count > 1)}; {cohort}",
            "match",
            given,
            lambda out, c=command: [[*c, "-o", out / "reads.tsv", "--counts", out / "counts.tsv"]],
            [Peer("re", "re")],
            lambda out: table(out / "counts.tsv").groupby("motif")["reads"].sum().to_dict(),
        )


def search(full: bool, backend: str) -> Iterator[Case]:
    cohort = Cohort("whole IGH", 97, 3e4 if full else 2e3)
    command = ["motifs", cohort.store, "--case", "case", "--preset", "haystack"]
    yield Case(
        f"The paper's heuristic; {cohort}",
        "motifs",
        {"store": cohort.store, "rows": cohort.rows, "limits": OFFSET_LIMITS},
        lambda out: [[*command, "--direction", "case", "-o", out]],
        [Peer("SQLite", "sqlite")],
        _motifs,
        patience=4,
    )


def _motifs(out: Path) -> set[str]:
    return {str(Motif.parse(text)) for text in table(out / "motifs.tsv")["motif"]}
