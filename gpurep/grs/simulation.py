"""The `simulate` command, for genotypes."""

from contextlib import nullcontext
from dataclasses import dataclass

import pandas as pd

from gpurep.backend import Backend, resolve, with_limits
from gpurep.grs import bed
from gpurep.grs.genotypes import Genotypes, in_memory
from gpurep.io.output import AnyPath, write_table
from gpurep.simulate.genotypes import simulate_genotypes

CORE_SECONDS_A_CALL = 2e-9


@dataclass(frozen=True)
class Simulated:
    """`effects` are the true weights outside HLA; `truth` has people's populations and types."""

    genotypes: Genotypes
    effects: pd.DataFrame
    truth: pd.DataFrame


@with_limits
def simulate(
    output: AnyPath | None = None,
    *,
    people: int = 2000,
    variants: int = 20_000,
    causal: int = 20,
    heritability: float = 0.3,
    populations: int = 1,
    relatives: int = 0,
    missing: float = 0.01,
    seed: int = 0,
    backend: Backend = "auto",
    force: bool = False,
) -> Simulated:
    """Simulate cases (40%) and controls, with blocks of linked variants and an HLA-like locus.

    Parameters
    ----------
    output
        A prefix for PLINK files, ``.effects.tsv`` and ``.truth.tsv``; `force` replaces them.
    causal, heritability
        Variants outside the locus that act on the liability, and their share of its variance.
        The locus has another 0.3.
    populations
        Equal groups whose allele frequencies have drifted apart.
    relatives
        The last so many people are children of the first.
    missing
        The share of calls that fail, outside the locus.
    """
    suffixes = (*bed.SUFFIXES, ".effects.tsv", ".truth.tsv")
    with bed.output_prefix(output, suffixes, force, ()) if output else nullcontext() as paths:
        device = resolve(backend, core_seconds=CORE_SECONDS_A_CALL * people * variants)
        made = simulate_genotypes(
            device,
            people,
            variants,
            causal=causal,
            heritability=heritability,
            populations=populations,
            relatives=relatives,
            missing=missing,
            seed=seed,
        )
        names = {
            "id": "rsID",
            "allele1": "effect_allele",
            "effect": "effect_weight",
            "allele2": "other_allele",
        }
        effects = made.variants.query("effect != 0")[list(names)].rename(columns=names)
        genotypes = in_memory(
            str(output or "the simulated cohort"), made.variants, made.people, made.words
        )
        if paths:
            bed.write_bed(genotypes, paths)
            write_table(effects, paths[".effects.tsv"])
            write_table(made.people, paths[".truth.tsv"])
    return Simulated(genotypes, effects.reset_index(drop=True), made.people)
