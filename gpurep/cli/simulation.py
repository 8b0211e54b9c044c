"""The command that simulates a cohort."""

from typing import Annotated

import typer

import gpurep
from gpurep.cli.limits import with_limits
from gpurep.cli.options import Force, OutputFolder, Seed

commands = typer.Typer()
Option = typer.Option


@commands.command()
@with_limits
def simulate(
    output: OutputFolder,
    cases: Annotated[int, Option(help="Subjects labelled case.")] = 15,
    controls: Annotated[int, Option(help="Subjects labelled control.")] = 15,
    reads: Annotated[int, Option(help="Rows a sample and locus, on average.")] = 3000,
    depth_spread: Annotated[float, Option(help="Standard deviation of log depth.")] = 0.4,
    case_depth: Annotated[float, Option(help="How many times deeper cases are.")] = 1.0,
    loci: Annotated[str, Option(help="Any of IGH,IGK,IGL; signals go in the first.")] = "IGH",
    whole: Annotated[bool, Option("--whole", help="Write whole mutated sequences.")] = False,
    public: Annotated[float, Option(help="Share of rows that are public clonotypes.")] = 0.02,
    expanded: Annotated[float, Option(help="Share of rows in mutated lineages.")] = 0.2,
    paired: Annotated[bool, Option("--paired", help="Give each subject both labels.")] = False,
    batches: Annotated[int, Option(help="Batches, each with a bias in gene usage.")] = 1,
    clusters: Annotated[int, Option(help="Clusters to plant; 0 for none.")] = 10,
    carriers: Annotated[float, Option(help="Chance that a case carries each cluster.")] = 0.6,
    control_carriers: Annotated[float, Option(help="The same for a control.")] = 0.0,
    kmer_share: Annotated[float, Option(help="Share of case reads given a 4-mer.")] = 0.0,
    gene_fold: Annotated[float, Option(help="How much more cases use three V genes.")] = 1.0,
    motif: Annotated[str | None, Option(help="A motif to plant in cases.")] = None,
    frameshift: Annotated[
        bool, Option("--frameshift", help="Plant the frameshift of Apeltsin 2017; needs --whole.")
    ] = False,
    motif_cases: Annotated[int | None, Option(help="Carriers.  [default: two thirds]")] = None,
    motif_reads: Annotated[int | None, Option(help="Its reads.  [default: 3 a carrier]")] = None,
    decoys: Annotated[float, Option(help="Share of subjects with each part alone.")] = 0.3,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Write a cohort with known answers.

    The folder gets manifest.tsv, AIRR tables and truth.json. For genotypes, use `grs simulate`.
    """
    print(f"Sample sheet: {gpurep.simulate(**locals()).sheet}")
