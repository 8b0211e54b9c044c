"""The `merge` command, and joining more markers to the same people."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs import bed
from gpurep.grs.alleles import OTHER_STRAND, align, outcomes
from gpurep.grs.genotypes import Genotypes
from gpurep.grs.loading import Source, load
from gpurep.io.output import AnyPath, write_table
from gpurep.progress import log
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.genotypes.packing import LOW_BITS, select_people, width_of


def merge(
    cohorts: Sequence[Source],
    *,
    output: AnyPath | None = None,
    match: str = "auto",
    ambiguous: str = "auto",
    force: bool = False,
) -> Genotypes:
    """Put the people of several cohorts together, on the variants that all of them have.

    Parameters
    ----------
    cohorts
        The first gives the variants' names and strands.
    output
        A prefix for PLINK files, and for ``.cohorts.tsv``, which `pca` takes as its groups.
    match, ambiguous
        As for `score`.
    """
    parts = [load(each) for each in cohorts]
    if len(parts) < 2:
        raise InputError("Merging needs two cohorts or more. Give another.")
    labels = [Path(part.name).name for part in parts]
    labels = labels if len(set(labels)) == len(labels) else [part.name for part in parts]
    tables = [part.people.assign(cohort=label) for part, label in zip(parts, labels, strict=True)]
    people = pd.concat(tables, ignore_index=True)
    if (again := people[people.duplicated(["fid", "iid"])]).size:
        fid, iid, cohort = again.iloc[0][["fid", "iid", "cohort"]]
        raise InputError(
            f'{cohort}: the ID "{fid} {iid}" is repeated from an earlier cohort ({len(again):,} '
            "are). Remove people who are in both, and rename those who only share an ID."
        )
    variants = parts[0].variants.copy()
    rows, swaps = [np.arange(len(variants))], [np.zeros(len(variants), bool)]
    for part in parts[1:]:
        names, builds = (parts[0].name, part.name), (parts[0].build, part.build)
        found = align(variants, part.variants, names, builds, match, ambiguous)
        log.info("%s: %s", part.name, outcomes(found["outcome"]))
        rows.append(found["row"].to_numpy())
        swaps.append(found["swapped"].to_numpy())
        theirs = part.variants[["allele1", "allele2"]].to_numpy()[rows[-1]]
        is_flipped = found["outcome"].str.startswith("flipped").to_numpy(bool)
        for side, column in enumerate(("allele1", "allele2")):  # one that was not seen before
            unseen = (variants[column] == "0").to_numpy() & (rows[-1] >= 0)
            alleles = theirs[unseen, side ^ swaps[-1][unseen]]
            variants.loc[unseen, column] = [
                allele.translate(OTHER_STRAND) if flip else allele
                for allele, flip in zip(alleles, is_flipped[unseen], strict=True)
            ]
    shared = np.min(rows, axis=0) >= 0
    if not shared.any():
        raise InputError(
            "The cohorts share no variant. Check that their IDs or genome builds agree."
        )
    starts = np.cumsum([0, *(16 * width_of(len(part.people)) for part in parts[:-1])])
    columns = np.concatenate(
        [start + np.arange(len(part.people)) for start, part in zip(starts, parts, strict=True)]
    )

    def read(asked: np.ndarray) -> np.ndarray:
        blocks = [
            _swapped(part.read(own[asked]), swap[asked])
            for part, own, swap in zip(parts, rows, swaps, strict=True)
        ]
        return select_people(CpuDevice(), np.hstack(blocks), columns)

    inputs = tuple(path for part in parts for path in part.inputs)
    merged = Genotypes("the merged cohorts", variants, people, read, inputs, parts[0].build)
    merged = merged.with_variants(shared)
    if output:
        with bed.output_prefix(output, (*bed.SUFFIXES, ".cohorts.tsv"), force, inputs) as paths:
            bed.write_bed(merged, paths)
            write_table(people[["fid", "iid", "cohort"]], paths[".cohorts.tsv"])
    return merged


def _swapped(words: np.ndarray, swap: np.ndarray) -> np.ndarray:
    """Exchange the two homozygotes in some rows."""
    homozygous = ~(words ^ words >> 1) & np.where(swap, LOW_BITS, np.uint32(0))[:, None]
    return words ^ (homozygous | homozygous << 1)


def with_markers(cohort: Genotypes, extra: Genotypes) -> Genotypes:
    """The cohort with the `extra` variants that it lacks, such as SNP2HLA's."""
    from gpurep.grs.people import rows_of  # slow to import

    places = rows_of(cohort.people, extra.people, extra.name)
    if (places < 0).any():
        log.warning("%d people are not in %s, and are left out.", (places < 0).sum(), extra.name)
    base, extra = cohort.with_people(places >= 0), extra.with_people(places[places >= 0])
    extra = extra.with_variants(~extra.variants["id"].isin(base.variants["id"]).to_numpy())

    def read(asked: np.ndarray) -> np.ndarray:
        words, own = (
            np.empty((len(asked), width_of(len(base.people))), np.uint32),
            asked < len(base.variants),
        )
        words[own], words[~own] = (
            base.read(asked[own]),
            extra.read(asked[~own] - len(base.variants)),
        )
        return words

    # SNP2HLA's positions are those of its reference panel, whatever the cohort's build.
    variants = pd.concat([base.variants, extra.variants.assign(position=0)], ignore_index=True)
    return replace(base, variants=variants, read=read, inputs=base.inputs + extra.inputs)
