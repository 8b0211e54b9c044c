"""Identity by descent, by PLINK's method of moments (Purcell 2007)."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs.ancestry import informative
from gpurep.grs.genotypes import Genotypes
from gpurep.grs.loading import Source, load
from gpurep.progress import log, stage
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import count_calls, select_people
from gpurep_kernels.genotypes.pairs import shared_states
from gpurep_kernels.kernel import Array

PAPER_LIMIT, DUPLICATE_LIMIT = 0.05, 0.9
FALSE_PAIRS = 0.01  # expected above the default limit, in the whole cohort
NOISE_PEOPLE, LEAST_NOISE_PEOPLE, LEAST_VARIANTS = 400, 10, 100
MOST_PAIRS = 20_000_000
CORE_SECONDS_A_PAIR_AND_VARIANT = 2e-12


@with_limits
def related(
    genotypes: Source,
    *,
    max_ibd: float | None = None,
    thin: float | None = 0.2,
    backend: Backend = "auto",
) -> pd.DataFrame:
    """List the pairs of people who share more than `max_ibd` of their genomes by descent.

    Parameters
    ----------
    max_ibd
        By default 0.05, or higher where the estimates' own error would pass that.
    thin
        The highest r² left between nearby variants; None uses all autosomal variants.

    Returns
    -------
    `fid_1`, `iid_1`, `fid_2`, `iid_2` and `pi_hat`.
    """
    cohort = load(genotypes)
    cost = CORE_SECONDS_A_PAIR_AND_VARIANT * len(cohort.people) ** 2 * len(cohort.variants)
    device = resolve(backend, core_seconds=cost)
    pairs, _ = related_pairs(*informative(cohort, device, thin), device, max_ibd)
    return named_pairs(pairs, cohort.people)


def named_pairs(pairs: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    names = {
        f"{column}_{side}": people[column].to_numpy()[pairs[place]]
        for side, place in enumerate(("first", "second"), 1)
        for column in ("fid", "iid")
    }
    return pd.DataFrame(names).assign(pi_hat=pairs["pi_hat"].to_numpy())


def related_pairs(
    cohort: Genotypes, words: Array, device: Device, limit: float | None
) -> tuple[pd.DataFrame, float]:
    """The `first` and `second` person of each pair above the limit, by number; and the limit."""
    xp, people = device.xp, len(cohort.people)
    expected = _expected_states(count_calls(device, words, cohort.founders[None])[0])
    if limit is None:
        limit = _noise_limit(device, words, people, expected)
        if limit > PAPER_LIMIT:
            log.warning(
                "With %s variants, chance takes unrelated pairs past the paper's IBD of %g, so the "
                "limit is %.2f. --max-ibd sets another.",
                f"{len(words):,}",
                PAPER_LIMIT,
                limit,
            )
    found: list[list[np.ndarray]] = []
    with stage("Identity by descent", people**2) as advance:
        for first, counts in shared_states(device, words, people):
            shares, stop = _pi_hat(xp, counts, expected), counts.shape[2]
            below = xp.arange(first, stop)[:, None] > xp.arange(stop)
            rows, columns = xp.nonzero((shares > limit) & below)
            found.append(
                [device.get(each) for each in (columns, rows + first, shares[rows, columns])]
            )
            if sum(len(each[0]) for each in found) > MOST_PAIRS:
                raise InputError(
                    f"Over {MOST_PAIRS:,} pairs pass an IBD of {limit:g}. Raise --max-ibd."
                )
            advance(stop**2 - first**2)
    joined = map(np.concatenate, zip(*found, strict=True))
    pairs = pd.DataFrame(dict(zip(("first", "second", "pi_hat"), joined, strict=True)))
    return pairs.sort_values(["first", "second"], ignore_index=True), limit


def _expected_states(counts: np.ndarray) -> tuple[float, float, float]:
    """P(IBS 0 | IBD 0), P(IBS 1 | IBD 0) and P(IBS 1 | IBD 1), without replacing alleles."""
    x, y = counts[:, 1] + 2.0 * counts[:, 2], counts[:, 1] + 2.0 * counts[:, 0]
    x, y = (each[(x > 0) & (y > 0) & (x + y > 3)] for each in (x, y))
    if not len(x):
        raise InputError(
            "No variant differs among the founders, so IBD cannot be estimated. Give --max-ibd 1."
        )
    n = x + y
    four = n * (n - 1) * (n - 2) * (n - 3)
    opposed = 2 * x * (x - 1) * y * (y - 1) / four
    half = 4 * x * y * ((x - 1) * (x - 2) + (y - 1) * (y - 2)) / four
    return float(opposed.mean()), float(half.mean()), float((2 * x * y / (n * (n - 1))).mean())


def _pi_hat(xp: Any, counts: Array, expected: tuple[float, float, float]) -> Array:
    called = xp.maximum(counts[2], 1).astype(np.float64)
    z0 = counts[0] / called / max(expected[0], 1e-12)
    z1 = (counts[1] / called - z0 * expected[1]) / expected[2]
    z2 = 1 - z0 - z1
    # As in PLINK: a share above 1 takes all, and those below 0 are dropped.
    total = xp.maximum(z0, 0) + xp.maximum(z1, 0) + xp.maximum(z2, 0)
    shares = (xp.maximum(z1, 0) / 2 + xp.maximum(z2, 0)) / total
    shares = xp.where(z1 > 1, 0.5, xp.where(z2 > 1, 1.0, shares))
    return xp.where((z0 > 1) | (counts[2] == 0), 0.0, shares)


def _noise_limit(
    device: Device, words: Array, people: int, expected: tuple[float, float, float]
) -> float:
    """What unrelated pairs would reach, judged from the upper flank of a sample of all pairs."""
    if len(words) < LEAST_VARIANTS:
        return 1.0
    if people < LEAST_NOISE_PEOPLE:
        return DUPLICATE_LIMIT
    some = np.unique(np.linspace(0, people - 1, NOISE_PEOPLE).astype(int))
    _, counts = next(shared_states(device, select_people(device, words, some), len(some)))
    shares = device.get(_pi_hat(device.xp, counts, expected))[np.tril_indices(len(some), -1)]
    (low, high), z = np.quantile(shares, [0.75, 0.95]), NormalDist().inv_cdf
    deviation = (high - low) / (z(0.95) - z(0.75))
    reach = high + deviation * (-z(FALSE_PAIRS / (people * (people - 1) / 2)) - z(0.95))
    return float(np.clip(reach, PAPER_LIMIT, 1))


def fewest_to_drop(pairs: pd.DataFrame, missing: np.ndarray) -> list[int]:
    """People whose removal leaves no pair.

    The one with most relatives goes first; then the one with more `missing` calls, then the later.
    """
    relatives: dict[int, set[int]] = {}
    for a, b in zip(pairs["first"].tolist(), pairs["second"].tolist(), strict=True):
        relatives.setdefault(a, set()).add(b)
        relatives.setdefault(b, set()).add(a)
    counts = np.bincount(np.concatenate([pairs["first"], pairs["second"]]), minlength=len(missing))
    ties, dropped = np.argsort(np.argsort(missing, kind="stable")) / len(missing), []
    while counts.any():
        person = int(np.argmax(counts + ties))
        dropped.append(person)
        counts[person] = 0
        for other in relatives.pop(person):
            relatives[other].remove(person)
            counts[other] -= 1
    return dropped
