"""Importing repertoire tables."""

from collections.abc import Iterator
from pathlib import Path

import gpurep
from benchmarks.cohorts import Cohort
from benchmarks.contest import Case, Peer
from benchmarks.jobs.answers import array

QUICK = [Cohort("IgBLAST IGH", 10, 2e4)]
FULL = [
    Cohort("IgBLAST IGH", 20, 4e5),
    Cohort("IgBLAST IGH", 20, 2e5, gzip=True),
    Cohort("TRB", 1000, 1e6),
]


def tables(full: bool, backend: str) -> Iterator[Case]:
    peers = [
        Peer("pandas, tuned", "pandas", variant="tuned"),
        Peer("pandas, defaults", "pandas", variant="defaults"),
        Peer("scirpy", "scirpy", "scirpy"),
    ]
    for cohort in FULL if full else QUICK:
        yield Case(
            str(cohort),
            "load",
            {"sheet": cohort.sheet},
            lambda out, sheet=cohort.sheet: [["import", sheet, "-o", out / "store.h5"]],
            peers[: 2 if cohort.gzip else 3],
            _rows_read,
        )


def _rows_read(out: Path) -> list[int]:
    """Of each sample, in order of size."""
    store = out / "store.h5"
    return sorted(gpurep.info(store)["rows_read"] if store.exists() else array(out))
