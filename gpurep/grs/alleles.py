"""Finds listed variants among a cohort's, whichever way round or on whichever strand they are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpurep.errors import InputError

MATCHES, AMBIGUOUS = ("auto", "id", "position"), ("auto", "keep", "drop")
BASES = ("A", "C", "G", "T")  # the complement of base i is base 3 - i
OTHER_STRAND = str.maketrans("ACGT", "TGCA")
UNSTATED = 4
LEAST_WITNESSES = 3  # variants that must show the strand, before A/T and C/G follow them
FOUND = ("same", "swapped", "flipped", "flipped and swapped")
BUILDS = {"36": "GRCh36", "18": "GRCh36", "37": "GRCh37", "19": "GRCh37", "38": "GRCh38"}


def build_name(text: str | None) -> str | None:
    """One name for a human genome build: hg19 is GRCh37. None if it is not known."""
    return BUILDS.get((text or "").split(".")[0].strip()[-2:])


def align(
    listed: pd.DataFrame,
    variants: pd.DataFrame,
    names: tuple[str, str],
    builds: tuple[str | None, str | None],
    match: str = "auto",
    ambiguous: str = "auto",
) -> pd.DataFrame:
    """Where each listed variant is. Both frames have the columns of `Genotypes.variants`.

    Returns
    -------
    Its `row` among the variants (-1 if it is not usable), whether its first allele is `swapped`
    to second there, and an `outcome`: one of `FOUND`, or why not.
    """
    for option, value, allowed in (("match", match, MATCHES), ("ambiguous", ambiguous, AMBIGUOUS)):
        if value not in allowed:
            raise InputError(f'{option} is "{value}"; give {", ".join(allowed)}.')
    ours, theirs = _candidates(listed, variants, names, builds, match)
    (a, b), (x, y) = _allele_codes(listed.take(ours), variants.take(theirs))
    fits = [_fits(p, q, x, y) for p, q in ((a, b), (b, a))]
    is_snp = (np.maximum(a, b) <= UNSTATED) & (np.maximum(x, y) < UNSTATED)
    a, b = (np.where(each < UNSTATED, 3 - each, each) for each in (a, b))
    fits += [is_snp & _fits(p, q, x, y) for p, q in ((a, b), (b, a))]
    way = np.where(np.any(fits, axis=0), np.argmax(fits, axis=0), len(FOUND) + 1)
    unsure = (fits[0] | fits[1]) & (fits[2] | fits[3])
    best = np.lexsort((way, ours))
    best = best[np.diff(ours[best], prepend=-1) > 0]
    ours, theirs, way, unsure, is_snp = (each[best] for each in (ours, theirs, way, unsure, is_snp))
    direct, flipped = (((way // 2 == half) & is_snp & ~unsure).sum() for half in (0, 1))
    if ambiguous == "auto" and flipped >= LEAST_WITNESSES and flipped > 100 * direct:
        way = np.where(unsure, np.where(fits[2][best], 2, 3), way)
    elif ambiguous != "keep" and not (
        ambiguous == "auto" and direct >= LEAST_WITNESSES and direct > 100 * flipped
    ):
        way = np.where(unsure, len(FOUND), way)

    ways, rows = np.full(len(listed), len(FOUND) + 2), np.full(len(listed), -1)
    ways[ours], rows[ours] = way, theirs
    outcomes = pd.Categorical.from_codes(
        ways, [*FOUND, "ambiguous strand", "other alleles", "absent"]
    )
    rows[ways >= len(FOUND)] = -1
    return pd.DataFrame({"row": rows, "swapped": ways % 2 == 1, "outcome": outcomes})


def outcomes(outcome: pd.Series) -> str:
    return ", ".join(
        f"{count:,} {name}" for name, count in outcome.value_counts(sort=False).items() if count
    )


def _candidates(
    listed: pd.DataFrame,
    variants: pd.DataFrame,
    names: tuple[str, str],
    builds: tuple[str | None, str | None],
    match: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that have an ID in common, or else a position."""
    ids = (pa.array(each["id"], pa.large_string()) for each in (listed, variants))
    by_id = pc.index_in(*ids).fill_null(-1).to_numpy(zero_copy_only=False)
    named = np.flatnonzero((by_id >= 0) & ~listed["id"].isin(["", "."]).to_numpy())
    here, there = listed["position"].to_numpy(), variants["position"].to_numpy()
    if match == "id":
        return _with_other_alts(named, by_id[named], variants)
    placed = named[(here[named] > 0) & (there[by_id[named]] > 0)]
    moved = np.abs(here[placed] - there[by_id[placed]]) > 1  # some files count from 0
    differ = None not in builds and builds[0] != builds[1] and (here > 0).any()
    if differ or moved.sum() > len(moved) / 2:
        how = (
            " and ".join(map(str, builds))
            if differ
            else (f"{moved.sum():,} of {len(moved):,} shared IDs are at other positions")
        )
        raise InputError(
            f"{names[0]} and {names[1]} are on different genome builds ({how}). Use files of "
            "one build, or --match id if both have rsIDs."
        )
    named = named[: 0 if match == "position" else None]
    wanted = (here > 0) & ~np.isin(np.arange(len(here)), named)
    # SNP2HLA gives all markers of a gene one position and the same two alleles.
    is_marker = (listed["allele1"] == "P") | (listed["allele2"] == "P")
    wanted &= ~(is_marker | listed["id"].str.startswith("HLA_")).to_numpy(bool)
    tables = [
        pd.DataFrame(
            {
                "chromosome": each["chromosome"].to_numpy(object)[rows],
                "position": place[rows],
                key: rows,
            }
        )
        for each, place, key, rows in (
            (listed, here, "ours", np.flatnonzero(wanted)),
            (variants, there, "theirs", np.flatnonzero(np.isin(there, here[wanted]))),
        )
    ]
    pairs = tables[0].merge(tables[1])
    ours, theirs = _with_other_alts(named, by_id[named], variants)
    return np.append(ours, pairs["ours"]), np.append(theirs, pairs["theirs"])


def _with_other_alts(
    ours: np.ndarray, theirs: np.ndarray, variants: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs by ID, and those in which rs2 names a further ALT allele of its site, as in rs2:G."""
    later = np.flatnonzero(np.diff(variants["position"].to_numpy()) == 0) + 1
    cells = variants[["id", "allele1"]].take(later).to_numpy()
    sites = pd.DataFrame(
        [
            (name.removesuffix(f":{allele}"), row)
            for row, (name, allele) in zip(later, cells, strict=True)
            if name.endswith(f":{allele}")
        ],
        columns=["id", "theirs"],
    )
    if sites.empty:
        return ours, theirs
    pairs = sites.merge(pd.DataFrame({"id": variants["id"].to_numpy(object)[theirs], "ours": ours}))
    return np.append(ours, pairs["ours"]), np.append(theirs, pairs["theirs"])


def _allele_codes(*tables: pd.DataFrame) -> np.ndarray:
    """Tables x 2 x rows: a base's place in `BASES`, `UNSTATED`, or a higher number."""
    cells = pd.concat([table[f"allele{n}"] for table in tables for n in (1, 2)])
    places, distinct = pd.factorize(cells)
    known = {base: place for place, base in enumerate(BASES)} | dict.fromkeys(
        ("", "0", "."), UNSTATED
    )
    codes = np.array([known.setdefault(each.upper(), len(known)) for each in distinct], int)
    return codes[places].reshape(len(tables), 2, -1)


def _fits(a: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether (a, b) is (x, y): one allele agrees, and the other agrees or is unstated."""
    first, second = (a == x) & (a != UNSTATED), (b == y) & (b != UNSTATED)
    return first & (second | (b == UNSTATED) | (y == UNSTATED)) | second & (
        (a == UNSTATED) | (x == UNSTATED)
    )
