"""The `qc` command: the filters of Abraham 2015, in PLINK's order."""

import json
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs import ancestry, bed, relatedness
from gpurep.grs.genotypes import AUTOSOMES, CASE, CONTROL, Genotypes, minor_frequencies
from gpurep.grs.loading import Source, load
from gpurep.io.output import AnyPath, write_json, write_table
from gpurep.progress import log
from gpurep.version import __version__
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.exact import fisher, hardy_weinberg
from gpurep_kernels.genotypes.packing import count_calls, count_missing

PAPER_DEVIATIONS = 3.0
CHANCE_OUTLIERS = 0.01  # the share of a uniform cohort that a round may drop by default
PEOPLE_A_COMPONENT = 10
OUTPUTS = (
    *bed.SUFFIXES,
    ".removed-people.tsv",
    ".removed-variants.tsv",
    ".related.tsv",
    ".qc.json",
)


@dataclass(frozen=True)
class Limits:
    """The settings of `qc`, which describes them."""

    maf: float = 0.01
    variant_missing: float = 0.1
    sample_missing: float = 0.1
    hwe: float = 5e-6
    differential: float = 1e-3
    rounds: int = 2
    components: int = 50
    outlier_sd: float | None = None
    max_ibd: float | None = None
    thin: float = 0.2

    def __post_init__(self) -> None:
        highest = {"maf": 0.5, "rounds": 20, "components": 1000, "outlier_sd": 1000}
        for name, value in asdict(self).items():
            if value is not None and not 0 <= value <= highest.get(name, 1):
                raise InputError(f"{name} is {value}; give 0 to {highest.get(name, 1)}.")


@dataclass
class Cleaned:
    """What `qc` kept, what each of its `steps` removed, and the `related` pairs that it found."""

    genotypes: Genotypes
    steps: pd.DataFrame = field(default_factory=pd.DataFrame)
    removed_people: pd.DataFrame = field(default_factory=pd.DataFrame)
    removed_variants: pd.DataFrame = field(default_factory=pd.DataFrame)
    related: pd.DataFrame = field(default_factory=pd.DataFrame)

    def drop(self, kind: str, gone: np.ndarray, reason: str, values: Any, limit: float) -> None:
        """Record the removal of `kind`, people or variants; the caller narrows `genotypes`."""
        columns = ["fid", "iid"] if kind == "people" else ["id", "chromosome", "position"]
        table, name = getattr(self.genotypes, kind), f"removed_{kind}"
        rows = table[columns].take(np.flatnonzero(gone))  # a mask would go through all the text
        rows = rows.assign(reason=reason, value=np.asarray(values, float)[gone])
        setattr(self, name, pd.concat([getattr(self, name), rows], ignore_index=True))
        step = {"step": reason, "of": kind, "limit": limit, "removed": len(rows)}
        self.steps = pd.DataFrame([*self.steps.to_dict("records"), step])


@with_limits
def qc(
    genotypes: Source,
    *,
    output: AnyPath | None = None,
    backend: Backend = "auto",
    force: bool = False,
    **settings: Any,
) -> Cleaned:
    """Remove poor variants, and people who are poorly typed, outlying or related.

    Parameters
    ----------
    output
        A prefix for PLINK files and the lists of what was removed; `force` replaces them.
    sample_missing, variant_missing
        The largest share of missing calls (0.1).
    hwe, differential
        The least P-value of Hardy-Weinberg's test in controls (5e-6), and of the test for a
        difference in missing calls between cases and controls (1e-3).
    maf
        The least minor allele frequency (0.01).
    rounds, components, outlier_sd
        Rounds (2) that remove people far from the median of any component (50). The paper's 3
        standard deviations are widened by default, until chance takes only 1% of people.
    max_ibd
        One of each pair that shares more goes: 0.05, or by default higher where the estimates'
        own error would pass that. 1 skips the step.
    thin
        The highest r² between the variants used for components and IBD (0.2).
    """
    cohort, rules = load(genotypes), Limits(**settings)
    with (
        bed.output_prefix(output, OUTPUTS, force, cohort.inputs)
        if output
        else nullcontext() as paths
    ):
        pairs = (rules.rounds + 0.2 * (rules.max_ibd != 1)) * len(cohort.people) ** 2
        cost = ancestry.CORE_SECONDS_A_PAIR_AND_VARIANT * pairs * len(cohort.variants)
        device = resolve(backend, core_seconds=cost)
        result = Cleaned(cohort)
        # One pass over the file each, which a GPU could not read any sooner.
        missing = _filter_calls(result, rules, device if backend != "auto" else resolve("cpu"))
        _filter_people(result, rules, device, missing)
        if paths:
            bed.write_bed(result.genotypes, paths)
            write_table(result.removed_people, paths[".removed-people.tsv"])
            write_table(result.removed_variants, paths[".removed-variants.tsv"])
            write_table(result.related, paths[".related.tsv"])
            record = {
                "version": __version__,
                "inputs": [str(path.resolve()) for path in cohort.inputs],
                "settings": asdict(rules),
                "steps": json.loads(result.steps.to_json(orient="records")),
            }
            write_json(record, paths[".qc.json"])
    return result


def _filter_calls(result: Cleaned, rules: Limits, device: Device) -> np.ndarray:
    """Apply the rules for calls, and return the share that each remaining person misses."""
    autosomal = result.genotypes.variants["chromosome"].isin(AUTOSOMES).to_numpy()
    result.drop("variants", ~autosomal, "not autosomal", autosomal * np.nan, np.nan)
    _keep_variants(result, autosomal)
    cohort = result.genotypes
    groups, people = _groups(cohort), len(cohort.people)
    # Groups overlap, so count each kind of person once: often there are only cases and controls.
    kinds, kind_of = np.unique(groups, axis=1, return_inverse=True)
    of_kind = kind_of.ravel() == np.arange(kinds.shape[1])[:, None]
    missing, parts = np.zeros(people), []
    for _, block in cohort.blocks():
        words = device.put(block)
        missing += count_missing(device, words, people)
        parts.append(count_calls(device, words, of_kind))
    missing, by_kind = missing / len(cohort.variants), np.concatenate(parts, axis=1)
    counts = np.stack([by_kind[members].sum(axis=0, dtype=np.int32) for members in kinds])
    gone = missing > rules.sample_missing
    _remove_people(result, gone, "missing calls", missing, rules.sample_missing, "--sample-missing")
    if gone.any():
        counts = counts - cohort.counts(device, *(groups & gone))
    everyone, founders, healthy, cases, controls = counts

    kept = np.ones(len(cohort.variants), bool)
    tests = [
        ("missing calls", everyone[:, 3] / (~gone).sum(), rules.variant_missing, np.greater),
        ("Hardy-Weinberg", hardy_weinberg(device, healthy), rules.hwe, np.less),
        ("minor allele frequency", minor_frequencies(founders), rules.maf, np.less),
    ]
    if cases[0].any() and controls[0].any():
        cells = [
            cell
            for group in (cases, controls)
            for cell in (group[:, 3], group[0].sum() - group[:, 3])
        ]
        tests.append(
            ("differential missingness", fisher(device, *cells), rules.differential, np.less)
        )
    else:
        log.warning(
            "There are not both cases and controls, so differential missingness is not tested."
        )
    for reason, values, limit, fails in tests:
        result.drop("variants", kept & fails(values, limit), reason, values, limit)
        kept &= ~fails(values, limit)
    _keep_variants(result, kept)
    return missing[~gone]


def _groups(cohort: Genotypes) -> np.ndarray:
    status, founders = cohort.people["status"].to_numpy(), cohort.founders
    healthy = founders & (status == CONTROL)
    if not healthy.any():
        log.warning("There are no controls, so Hardy-Weinberg's test uses all founders.")
    tested = healthy if healthy.any() else founders
    return np.stack([np.ones_like(founders), founders, tested, status == CASE, status == CONTROL])


def _keep_variants(result: Cleaned, kept: np.ndarray) -> None:
    steps = result.steps[(result.steps["of"] == "variants") & (result.steps["removed"] > 0)]
    causes = ", ".join(f"{step.step}: {step.removed:,}" for step in steps.itertuples())
    if not kept.any():
        raise InputError(
            f"{result.genotypes.name}: no variant passes ({causes}). Loosen those limits."
        )
    if kept.mean() < 0.5:
        log.warning("Most variants are removed (%s).", causes)
    result.genotypes = result.genotypes.with_variants(kept)


def _remove_people(
    result: Cleaned, gone: np.ndarray, reason: str, values: Any, limit: float, option: str
) -> None:
    result.drop("people", gone, reason, values, limit)
    left = (~gone).sum()
    if left < len(result.removed_people):
        raise InputError(
            f"{result.genotypes.name}: the rule for {reason} (at {limit:.3g}) would leave only "
            f"{left:,} of {left + len(result.removed_people):,} people. Raise {option}, or choose "
            "the people with --keep."
        )
    result.genotypes = result.genotypes.with_people(~gone)


def _filter_people(result: Cleaned, rules: Limits, device: Device, missing: np.ndarray) -> None:
    pairs = pd.DataFrame({"first": [], "second": [], "pi_hat": []}, dtype=int)
    result.related = relatedness.named_pairs(pairs, result.genotypes.people)
    if (rules.rounds * rules.components == 0 and rules.max_ibd == 1) or len(missing) < 2:
        return
    thinned, words = ancestry.informative(result.genotypes, device, rules.thin)
    count = min(rules.components, len(missing) // PEOPLE_A_COMPONENT)
    for number in range(1, rules.rounds * (count > 0) + 1):
        vectors = ancestry.principal_components(thinned, words, device, count)[1]
        distances = np.abs(
            (vectors - np.median(vectors, axis=0)) / vectors.std(axis=0, ddof=1)
        ).max(axis=1)
        limit = rules.outlier_sd or max(
            PAPER_DEVIATIONS, -NormalDist().inv_cdf(CHANCE_OUTLIERS / count / 2)
        )
        gone = distances > limit
        _remove_people(
            result, gone, f"PCA outliers, round {number}", distances, limit, "--outlier-sd"
        )
        if not gone.any():
            break
        del words
        thinned, missing = thinned.with_people(~gone), missing[~gone]
        words = thinned.words(device)
    if rules.max_ibd != 1:
        pairs, limit = relatedness.related_pairs(thinned, words, device, rules.max_ibd)
        result.related = relatedness.named_pairs(pairs, thinned.people)
        gone = np.isin(np.arange(len(missing)), relatedness.fewest_to_drop(pairs, missing))
        closest = np.zeros(len(missing))
        for side in ("first", "second"):
            np.maximum.at(closest, pairs[side], pairs["pi_hat"])
        _remove_people(result, gone, "relatedness", closest, limit, "--max-ibd")
