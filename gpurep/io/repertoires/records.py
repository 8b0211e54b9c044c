"""The account that an import keeps of each table, and the checks made on it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from gpurep.errors import InputError
from gpurep.io.names import listed


@dataclass
class TableRecord:
    """What became of the rows of one file, or of one sample in a table of many."""

    sample: str
    file: str
    species: str
    format: str = ""
    rows_read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    fingerprint: int = 0

    @property
    def rows_kept(self) -> int:
        return self.rows_read - sum(self.dropped.values())

    def add(self, format: str, rows_read: int, dropped: dict[str, int], fingerprint: int) -> None:
        self.format = format
        self.rows_read += rows_read
        for reason, rows in dropped.items():
            self.dropped[reason] = self.dropped.get(reason, 0) + rows
        self.fingerprint = (self.fingerprint + fingerprint) % 2**64


def describe_drops(dropped: dict[str, int]) -> str:
    """Return, for instance, "3 non productive, 1 no j gene"."""
    return ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in dropped.items() if n)


def refuse_no_reads(records: list[TableRecord]) -> None:
    """Raise, with the reasons, if no row was kept."""
    if any(record.rows_kept for record in records):
        return
    dropped: Counter[str] = sum((Counter(record.dropped) for record in records), Counter())
    files = listed(dict.fromkeys(record.file for record in records), 3) or "the table"
    why = f"all {dropped.total():,} rows were dropped ({describe_drops(dropped)})"
    raise InputError(
        f"No reads to import from {files}: {why if dropped else 'there are no rows'}. "
        "Give tables with productive rearrangements that have a V gene, a J gene and a junction."
    )


def refuse_same_reads(records: list[TableRecord]) -> None:
    """Raise if two files, or two samples however pooled, hold the same reads."""
    by_sample = defaultdict(list)
    for record in records:
        if record.rows_kept:
            by_sample[record.sample].append(record)
    parts = [[record] for pooled in by_sample.values() for record in pooled]
    parts += [pooled for pooled in by_sample.values() if len(pooled) > 1]
    first: dict[int, str] = {}
    for part in parts:
        fingerprint = sum(record.fingerprint for record in part) % 2**64
        name = f'{listed(record.file for record in part)} (sample "{part[0].sample}")'
        if fingerprint in first:
            raise InputError(
                f"{name} has the same reads as {first[fingerprint]}, so they could be in both "
                "training and test. Leave one out, or correct its path."
            )
        first[fingerprint] = name
