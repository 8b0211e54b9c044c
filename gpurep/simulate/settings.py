"""What a simulated cohort looks like, and what is planted in it."""

from dataclasses import dataclass

from gpurep.checks import settle_numbers
from gpurep.errors import InputError
from gpurep.motifs.notation import Motif
from gpurep.simulate.segments import LOCI

FRAMESHIFT_MOTIF = "(TNEQPESRDTA,14)"
MAX_SUBJECTS = 50_000


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The settings of `simulate`.

    Parameters
    ----------
    cases, controls
        Subjects with each label.
    reads
        Rows a sample and locus, on average. A row's count is often above 1.
    depth_spread, case_depth
        The standard deviation of log depth, and how many times deeper cases are sequenced.
    loci
        Any of IGH, IGK and IGL. Signals are planted in the first.
    whole
        Write whole mutated sequences, and not just junctions.
    public, expanded
        The shares of rows that are public clonotypes, and members of mutated lineages.
    paired
        Each subject gives one sample with each label; `cases` is the number of subjects.
    batches
        Deal subjects into this many batches, each with a slight bias in gene usage.
    clusters, carriers, control_carriers
        Planted clusters, and the chance that a case, or a control, carries each.
    kmer_share
        The share of a case's reads whose junction gets a planted 4-mer.
    gene_fold
        How many times more often cases use three V genes.
    motif, frameshift
        Plant this motif by substitution, or the frameshift of Apeltsin 2017 by two indels.
    motif_cases, motif_reads
        How many cases carry it (default: two thirds), in how many reads (default: three each).
    decoys
        The share of subjects, of either label, with reads that carry single parts of it.
    """

    cases: int = 15
    controls: int = 15
    reads: int = 3000
    depth_spread: float = 0.4
    case_depth: float = 1.0
    loci: tuple[str, ...] = ("IGH",)
    whole: bool = False
    public: float = 0.02
    expanded: float = 0.2
    paired: bool = False
    batches: int = 1
    clusters: int = 10
    carriers: float = 0.6
    control_carriers: float = 0.0
    kmer_share: float = 0.0
    gene_fold: float = 1.0
    motif: str | None = None
    frameshift: bool = False
    motif_cases: int | None = None
    motif_reads: int | None = None
    decoys: float = 0.3
    seed: int = 0

    def __post_init__(self) -> None:
        loci = self.loci.replace(",", " ").split() if isinstance(self.loci, str) else self.loci
        object.__setattr__(self, "loci", tuple(dict.fromkeys(locus.upper() for locus in loci)))
        if not self.loci or not set(self.loci) <= set(LOCI):
            raise InputError(f"loci is {', '.join(self.loci)}; give any of {', '.join(LOCI)}.")
        self._check_ranges()
        if self.cases + self.controls == 0 or (self.paired and not self.cases):
            raise InputError("The cohort has no subjects; give some cases or controls.")
        if self.frameshift and (self.motif or not self.whole or self.loci[0] != "IGH"):
            raise InputError("frameshift needs whole IGH sequences (--whole), and no other motif.")
        if self.planted_motif and self.carrier_count > min(self.cases, self.planted_reads):
            raise InputError("motif_cases must be at most cases and motif_reads.")

    def _check_ranges(self) -> None:
        shares = ("public", "carriers", "control_carriers", "kmer_share", "decoys")
        ranges = dict.fromkeys(shares, (0, 1.0)) | {
            "cases": (0, MAX_SUBJECTS),
            "controls": (0, MAX_SUBJECTS),
            "reads": (1, 10**9),
            "depth_spread": (0, 3.0),
            "case_depth": (0.001, 1000),
            "expanded": (0, 0.95),
            "batches": (1, MAX_SUBJECTS),
            "clusters": (0, 10_000),
            "gene_fold": (0, 1000.0),
            "motif_cases": (1, MAX_SUBJECTS),
            "motif_reads": (1, 10**7),
            "seed": (0, 2**63),
        }
        settle_numbers(self, ranges)

    @property
    def planted_motif(self) -> Motif | None:
        text = FRAMESHIFT_MOTIF if self.frameshift else self.motif
        return Motif.parse(text) if text else None

    @property
    def carrier_count(self) -> int:
        return max(1, self.cases * 2 // 3) if self.motif_cases is None else self.motif_cases

    @property
    def planted_reads(self) -> int:
        return 3 * self.carrier_count if self.motif_reads is None else self.motif_reads
