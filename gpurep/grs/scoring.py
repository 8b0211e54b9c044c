"""The `score` command."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs.alleles import align, build_name, outcomes
from gpurep.grs.genotypes import Genotypes
from gpurep.grs.loading import Source, files_among, load
from gpurep.grs.weights import Weights, read_weights
from gpurep.io.output import AnyPath, output_file, write_table
from gpurep.progress import log
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import by_code, count_calls, sum_variants

LEAST_WEIGHT = 0.75


@dataclass(frozen=True)
class Scores:
    """Each person's `score`, each weight's `outcome`, and the share of the weight `found`."""

    scores: pd.DataFrame
    variants: pd.DataFrame
    found: float

    @property
    def outcomes(self) -> str:
        return outcomes(self.variants["outcome"])


@with_limits
def score(
    genotypes: Source,
    weights: AnyPath | pd.DataFrame,
    *,
    output: AnyPath | None = None,
    match: str = "auto",
    ambiguous: str = "auto",
    build: str | None = None,
    min_weight: float | None = None,
    backend: Backend = "auto",
    force: bool = False,
) -> Scores:
    """Sum each person's weighted dosages. A missing call counts as the cohort's mean.

    Parameters
    ----------
    weights
        A PGS Catalog file, three columns of ID, allele and weight, or what `train` gives.
    output
        A TSV file of `fid`, `iid` and `score`; `force` replaces an existing one.
    match
        By ``"id"``, by ``"position"``, or ``"auto"`` for the ID and then the position.
    ambiguous
        ``"keep"`` or ``"drop"`` A/T and C/G variants. ``"auto"`` gives them the strand of the
        other variants if those agree on one, and otherwise drops them.
    build
        The genotypes' genome build, where their files do not state it.
    min_weight
        The least share of the absolute weights that must be found (0.75). Giving it also lets
        haplotypes, diplotypes and interactions be left out.
    """
    cohort = load(genotypes)
    if build is not None and build_name(build) is None:
        raise InputError(f'build is "{build}"; give GRCh36, GRCh37 or GRCh38.')
    if min_weight is not None and not 0 <= min_weight <= 1:
        raise InputError(f"min_weight is {min_weight}; give 0 to 1.")
    build = build_name(build) or cohort.build
    if cohort.build not in (None, build):
        raise InputError(f"{cohort.name} is on {cohort.build}, not {build}. Leave out --build.")
    listed, inputs = read_weights(weights, build), [*cohort.inputs, *files_among(weights)]
    with output_file(output, force=force, inputs=inputs) as path:
        names = listed.name, cohort.name
        found = align(
            listed.variants, cohort.variants, names, (listed.build, build), match, ambiguous
        )
        _refuse_repeats(listed, found)
        _leave_out_complex(listed, found, cohort, allowed=min_weight is not None)
        used = np.flatnonzero(found["row"] >= 0)
        used = used[np.argsort(found["row"].to_numpy()[used], kind="stable")]
        values = np.where(
            found["swapped"].to_numpy()[:, None], listed.values[:, ::-1], listed.values
        )
        device = resolve(backend, core_seconds=0)  # reading the file is most of the work
        matched = cohort.with_variants(found["row"].to_numpy()[used])
        sums, called = _sums(matched, values[used], device)
        outcome = found["outcome"].cat.add_categories("no calls")
        outcome.iloc[used[~called]] = "no calls"
        sizes = np.ptp(listed.values, axis=1)
        share = float(sizes[used[called]].sum() / (sizes.sum() or 1))
        least = LEAST_WEIGHT if min_weight is None else min_weight
        if share < least - 1e-9 or not called.any():
            raise InputError(
                f"Only {share:.1%} of the weight of {listed.name} was found in {cohort.name}, and "
                f"{least:.0%} is needed ({outcomes(outcome)}). Check that their IDs or genome "
                "builds agree, impute the genotypes, or see --ambiguous and --min-weight."
            )
        variants = listed.variants.assign(outcome=outcome.array).reset_index(drop=True)
        result = Scores(cohort.people[["fid", "iid"]].assign(score=sums), variants, share)
        if path:
            write_table(result.scores, path)
    return result


def _sums(cohort: Genotypes, values: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Each person's score, and which variants anybody has a call of."""
    people, founders = len(cohort.people), cohort.founders
    sums, called = np.zeros(people), np.zeros(len(values), bool)
    groups = np.unique([founders, np.ones(people, bool)], axis=0)
    for rows, block in cohort.blocks():
        words = device.put(block)
        counts = count_calls(device, words, groups)[..., :3]
        counts = np.where(counts[0].any(axis=1, keepdims=True), counts[0], counts[-1])
        called[rows] = counts.any(axis=1)
        means = (counts * values[rows]).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        sums += sum_variants(device, words, by_code(values[rows], means), people)
    return sums, called


def _refuse_repeats(listed: Weights, found: pd.DataFrame) -> None:
    """A variant may have a weight for each allele, or a dominant and a recessive one."""
    shape = np.sign(np.diff(listed.values, axis=1)) != 0
    keys = (8 * found["row"] + 4 * found["swapped"] + shape @ [2, 1])[found["row"] >= 0]
    if (again := keys[keys.duplicated()]).size:
        rows = listed.variants.index[keys.index[keys == again.iloc[0]]]
        raise InputError(
            f"{listed.name}, row {rows[1]}: the same variant and allele as in row {rows[0]} "
            "is repeated. Delete one of them."
        )


def _leave_out_complex(
    listed: Weights, found: pd.DataFrame, cohort: Genotypes, allowed: bool
) -> None:
    """A haplotype can be scored only from a marker of its presence, such as SNP2HLA's."""
    found["outcome"] = found["outcome"].cat.add_categories("haplotype or interaction")
    unusable = listed.is_complex & (
        (found["row"] < 0).to_numpy() | (listed.variants["allele1"] != "P").to_numpy()
    )
    if not unusable.any():
        return
    problem = (
        f"{listed.name}, row {listed.variants.index[unusable][0]}: {unusable.sum()} rows are "
        f"haplotypes, diplotypes or interactions, of which {cohort.name} has no markers"
    )
    if not allowed:
        raise InputError(f"{problem}. To score the rest, give --min-weight.")
    log.warning("%s, so they are left out.", problem)
    found.loc[unusable, ["row", "outcome"]] = -1, "haplotype or interaction"
