"""Describe a store."""

import os
from collections import Counter

import pandas as pd

from gpurep.io.schema import DROP_REASONS
from gpurep.store.reader import Store, open_store


def info(store: Store | str | os.PathLike[str]) -> pd.DataFrame:
    """Describe every sample of a store, those that analyses leave out included.

    Returns
    -------
    One row a sample: the sheet's columns; `rows`, `reads` and `loci` after the store's
    filters; `left_out`, the reason why analyses skip it, if they do; and from its import,
    `format`, `rows_read`, `rows_kept` and a ``dropped_`` column for each reason.
    """
    opened = open_store(store)
    sheet, filters = opened.sheet, opened.filters
    loci: list[set[str]] = [set() for _ in sheet.index]
    for stratum in opened.header.strata:
        if filters.keeps_locus(stratum.locus) and filters.keeps_isotype(stratum.isotype):
            loci[stratum.sample].add(stratum.locus or "unknown")
    formats: dict[str, set[str]] = {name: set() for name in sheet["sample"]}
    tallies: dict[str, Counter[str]] = {name: Counter() for name in formats}
    for table in opened.header.tables:
        formats[table.sample].add(table.format)
        tallies[table.sample].update(table.dropped, read=table.rows_read, kept=table.rows_kept)
    headings = {"read": "rows_read", "kept": "rows_kept"} | {
        reason: f"dropped_{reason}" for reason in DROP_REASONS
    }
    return sheet.join(opened.census).assign(
        loci=[",".join(sorted(names)) for names in loci],
        format=[",".join(sorted(names)) for names in formats.values()],
        **{name: [tally[key] for tally in tallies.values()] for key, name in headings.items()},
    )
