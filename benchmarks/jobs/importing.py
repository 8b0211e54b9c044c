"""Importing repertoire tables."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pyarrow import feather

import gpurep
from benchmarks.cohorts import Cohort
from benchmarks.contest import Case, Peer
from benchmarks.jobs.answers import array

LEAST_KEPT = 0.85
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
            _imported,
            _agree,
        )


def _imported(out: Path) -> tuple[list[int], Counter | None]:
    """The rows read from each sample, in order of size, and any junctions that were saved."""
    if (store := out / "store.h5").exists():
        tables, sizes = [gpurep.Store(store).read(["junction_aa"])], gpurep.info(store)["rows_read"]
    else:
        tables = [feather.read_table(path, ["junction_aa"]) for path in out.glob("*.arrow")]
        sizes = array(out)
    junctions = (junction for each in tables for junction in each["junction_aa"].to_pylist())
    return sorted(sizes), Counter(junctions) if tables else None


def _agree(ours: tuple, theirs: tuple) -> bool:
    """pandas keeps every row, and gpurep all but the few that are unproductive."""
    (sizes, kept), (their_sizes, everything) = ours, theirs
    is_most = kept.total() > LEAST_KEPT * sum(sizes)
    return sizes == their_sizes and is_most and (everything is None or kept <= everything)
