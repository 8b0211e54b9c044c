"""The `pca` command: principal components as PLINK defines them, and Fst between cohorts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gpurep.backend import Backend, resolve, with_limits
from gpurep.errors import InputError
from gpurep.grs.genotypes import AUTOSOMES, Genotypes, frequencies, minor_frequencies
from gpurep.grs.loading import Source, files_among, load
from gpurep.io.output import AnyPath, output_folder, write_provenance, write_table
from gpurep.progress import stage
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes import thinning
from gpurep_kernels.genotypes.packing import by_code, count_calls
from gpurep_kernels.genotypes.pairs import relationships
from gpurep_kernels.kernel import Array

if TYPE_CHECKING:
    from gpurep.io.tables import TableSource

MOST_PEOPLE = 50_000  # whose relationships take 10 GB
MOST_GROUPS = 50
DENSE_PEOPLE = 1500
ONE_THREAD_PEOPLE = 4096  # in products this short, BLAS's threads mostly wait for one another
CORE_SECONDS_A_PAIR_AND_VARIANT = 1e-11


@dataclass(frozen=True)
class Ancestry:
    """Each person's `components`, and `fst` for each pair of groups and for all."""

    components: pd.DataFrame
    eigenvalues: pd.DataFrame
    fst: pd.DataFrame
    variants: int


@with_limits
def pca(
    genotypes: Source,
    *,
    output: AnyPath | None = None,
    components: int = 10,
    thin: float | None = 0.2,
    groups: "TableSource | None" = None,
    group_column: str | None = None,
    draw: Callable[[Ancestry, Path], None] | None = None,
    backend: Backend = "auto",
    force: bool = False,
) -> Ancestry:
    """Find the principal components of the autosomal variants.

    Parameters
    ----------
    output
        A folder for the tables; `force` replaces earlier results there.
    thin
        The highest r² left between nearby variants; None uses all.
    groups, group_column
        A table of people and its column (by default `cohort`, `group` or `population`), for Fst.
        Genotypes that `merge` returned bring their own.
    draw
        Adds files to the folder, as `gpurep.report.grs.ancestry_page` does.
    """
    cohort = load(genotypes)
    if components < 1:
        raise InputError(f"components is {components}; give 1 or more.")
    labels, inputs = _labels(cohort, groups, group_column), [*cohort.inputs, *files_among(groups)]
    with output_folder(output, force=force, inputs=inputs) as folder:
        cost = CORE_SECONDS_A_PAIR_AND_VARIANT * len(cohort.people) ** 2 * len(cohort.variants)
        device = resolve(backend, core_seconds=cost)
        thinned, words = informative(cohort, device, thin)
        values, vectors = principal_components(thinned, words, device, components)
        names = [f"PC{number + 1}" for number in range(len(values))]
        table = cohort.people[["fid", "iid"]].assign(group=labels)
        result = Ancestry(
            table.join(pd.DataFrame(vectors, columns=names)),
            pd.DataFrame({"component": names, "eigenvalue": values}),
            _fst_table(cohort, labels, device),
            len(words),
        )
        if folder:
            for name in ("components", "eigenvalues", "fst"):
                write_table(getattr(result, name), folder / f"{name}.tsv")
            if draw:
                draw(result, folder)
            write_provenance(folder, "grs pca", {"components": components, "thin": thin}, inputs)
    return result


def informative(cohort: Genotypes, device: Device, thin: float | None) -> tuple[Genotypes, Array]:
    """The autosomal variants that thinning leaves, and their words."""
    if thin is not None and not 0 < thin <= 1:
        raise InputError(f"thin is {thin}; give an r² above 0 and up to 1.")
    numbers = pd.Index(AUTOSOMES).get_indexer(cohort.variants["chromosome"])
    order = np.lexsort((cohort.variants["position"], numbers))
    order = order[numbers[order] >= 0]
    if len(order) and thin is not None and thin < 1:
        words, founders = cohort.with_variants(order).words(device), cohort.founders
        rarity = minor_frequencies(count_calls(device, words, founders[None])[0])
        order = order[thinning.thin(device, words, founders, numbers[order], rarity, thin)]
        del words
    if len(order) == 0 or len(cohort.people) < 2:
        raise InputError(
            f"{cohort.name}: this needs two people, and variants that differ among them "
            f"on chromosomes 1 to 22."
        )
    kept = cohort.with_variants(order)
    return kept, kept.words(device)


def principal_components(
    cohort: Genotypes, words: Array, device: Device, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The relationship matrix's largest eigenvalues, and unit vectors as people x count."""
    from scipy import linalg
    from scipy.sparse.linalg import LinearOperator, eigsh

    people = len(cohort.people)
    if people > MOST_PEOPLE:
        raise InputError(
            f"There are {people:,} people, and components take {MOST_PEOPLE:,}. Use --keep."
        )
    count = min(count, people - 1, len(words))
    share = frequencies(count_calls(device, words, cohort.founders[None])[0])[:, None]
    deviation = np.sqrt(2 * share * (1 - share))
    tables = by_code((np.arange(3) - 2 * share) / np.where(deviation > 0, deviation, np.inf), 0)
    with stage("Relationships", len(words)) as advance:
        matrix = relationships(device, words, tables, people, advance)
    if people <= max(DENSE_PEOPLE, 4 * count):
        values, vectors = linalg.eigh(
            device.get(matrix).astype(float), subset_by_index=(people - count, people - 1)
        )
    else:

        def times(vector: np.ndarray) -> np.ndarray:
            return device.get(device.xp.matmul(matrix, device.put(vector.astype(np.float32))))

        operator = LinearOperator(matrix.shape, times, dtype=float)
        start = np.random.default_rng(0).normal(size=people)
        with threadpool_limits(1 if people <= ONE_THREAD_PEOPLE else None):
            values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-6)
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return values[::-1], (vectors * signs)[:, ::-1]


def _labels(cohort: Genotypes, groups: "TableSource | None", column: str | None) -> np.ndarray:
    if groups is None:
        return np.asarray(cohort.people.get("cohort", np.full(len(cohort.people), "")), object)
    from gpurep.grs.people import read_people, rows_of
    from gpurep.io.names import column_key
    from gpurep.io.tables import name_of

    table, name = read_people(groups), name_of(groups)
    wanted = [column] if column else ["cohort", "group", "population"]
    key = next((key for key in map(column_key, wanted) if key in table), None)
    if key is None:
        raise InputError(
            f"{name} has no column {' or '.join(wanted)}. Name one with --group-column."
        )
    labels = np.append(table[key].to_numpy(object), "")[rows_of(cohort.people, table, name)]
    if len(set(labels)) > MOST_GROUPS:
        raise InputError(
            f"{name} has {len(set(labels)):,} groups, and the limit is {MOST_GROUPS}. Join some."
        )
    return labels


def _fst_table(cohort: Genotypes, labels: np.ndarray, device: Device) -> pd.DataFrame:
    names, rows = sorted(set(labels) - {""}), []
    if len(names) > 1:
        autosomal = cohort.with_variants(cohort.variants["chromosome"].isin(AUTOSOMES).to_numpy())
        counts = autosomal.counts(device, *(labels == name for name in names))
        rows = [
            (names[a], names[b], *weir_cockerham(counts[[a, b]]))
            for a, b in combinations(range(len(names)), 2)
        ]
        rows += [("all", "all", *weir_cockerham(counts))] * (len(names) > 2)
    return pd.DataFrame(rows, columns=["group_1", "group_2", "fst", "mean_fst"])


def weir_cockerham(counts: np.ndarray) -> tuple[float, float]:
    """Fst (Weir and Cockerham 1984) as a ratio of sums over variants, and as a mean of ratios."""
    groups, sizes, shares = len(counts), counts[..., :3].sum(axis=2), frequencies(counts)
    with np.errstate(all="ignore"):
        total, mean_size = sizes.sum(axis=0), sizes.mean(axis=0)
        effective = (total - (sizes**2).sum(axis=0) / total) / (groups - 1)
        share, mixed = (sizes * shares).sum(axis=0) / total, counts[..., 1].sum(axis=0) / total
        spread = (sizes * (shares - share) ** 2).sum(axis=0) / ((groups - 1) * mean_size)
        rest = share * (1 - share) - spread * (groups - 1) / groups
        between = mean_size / effective * (spread - (rest - mixed / 4) / (mean_size - 1))
        within = (
            (rest - mixed * (2 * mean_size - 1) / (4 * mean_size)) * mean_size / (mean_size - 1)
        )
        whole = between + within + mixed / 2
        valid = np.isfinite(between / whole) & (sizes > 0).all(axis=0)
        ratio = between[valid].sum() / whole[valid].sum()
        return float(ratio), float((between / whole)[valid].sum() / valid.sum())
