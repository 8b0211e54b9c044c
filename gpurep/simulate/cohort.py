"""Draws a cohort: its samples, what they share, and which of them carry each signal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from enum import IntEnum, auto
from typing import Any

import numpy as np
import pyarrow as pa

from gpurep.motifs.notation import AMINO_ACIDS, Motif
from gpurep.simulate import planting
from gpurep.simulate.recombination import Reads, recombine
from gpurep.simulate.repertoire import airr_rows, expand
from gpurep.simulate.segments import LOCI, gene_usage, personal_usage, used_alleles
from gpurep.simulate.settings import Scenario

ROWS_AT_ONCE = 200_000
PUBLIC_CLONOTYPES = 5000
PERSISTENT_SHARE = 0.05  # of a paired sample's rows, which its twin may have too
SUBJECT_SPREAD, BATCH_SPREAD = 0.25, 0.15  # standard deviations of log gene usage
MOTIF_CANDIDATES = 20_000
LEAST_PLANTED_RESIDUES = 14  # so that two variants, a mismatch each, are within 0.15


class _Stream(IntEnum):
    """Independent random streams, so that changing one setting leaves the other draws alone."""

    PUBLIC = auto()
    SIGNAL = auto()
    MOTIF = auto()
    BATCH = auto()
    SUBJECT = auto()
    DEPTH = auto()
    CARRIER = auto()
    READS = auto()


@dataclass
class Sample:
    name: str
    subject: str
    is_case: bool
    number: int  # among the samples with this label
    batch: int
    rows: int
    planted: list[Reads] = field(default_factory=list)


class Cohort:
    """Everything about a cohort but its background reads, which `tables` draws on demand."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        controls = scenario.cases if scenario.paired else scenario.controls
        self.samples = [self._sample(True, number) for number in range(scenario.cases)]
        self.samples += [self._sample(False, number) for number in range(controls)]
        # Few added bases make a rearrangement likely, which is what makes clonotypes public.
        self.public = {
            locus: self._common(_Stream.PUBLIC, locus, PUBLIC_CLONOTYPES, insertion_scale=0.15)
            for locus in scenario.loci
        }
        random = self._random(_Stream.SIGNAL)
        self.kmer = "".join(random.choice(list(AMINO_ACIDS.replace("C", "")), 4, replace=False))
        self.genes = random.choice(list(gene_usage(f"{scenario.loci[0]}V"))[:15], 3, False).tolist()
        self.truth: dict[str, Any] = {
            "settings": asdict(scenario),
            "clusters": self._plant_clusters(),
            "motif": self._plant_motif(motif) if (motif := scenario.planted_motif) else None,
            "kmer": self.kmer if scenario.kmer_share else None,
            "genes": self.genes if scenario.gene_fold != 1 else [],
        }

    def tables(self, sample: Sample) -> Iterator[pa.Table]:
        """The sample's AIRR table, in pieces."""
        scenario, written = self.scenario, 0
        for locus in scenario.loci:
            random = self._random(_Stream.READS, sample.is_case, sample.number, LOCI.index(locus))
            signalled = sample.is_case and locus == scenario.loci[0]
            usage, persistent = self._subject(sample, locus, signalled)
            for start in range(0, sample.rows, ROWS_AT_ONCE):
                size = min(ROWS_AT_ONCE, sample.rows - start)
                reads = recombine(random, locus, usage, size, scenario.whole)
                _borrow(random, reads, self.public[locus], scenario.public)
                _borrow(random, reads, persistent, PERSISTENT_SHARE * scenario.paired)
                isotypes = expand(random, reads, scenario.expanded)
                counts = np.minimum(random.zipf(2.8, size), 1000)
                if signalled:
                    planting.write_kmer(random, reads, self.kmer, scenario.kmer_share)
                yield airr_rows(reads, locus, isotypes, counts, written + 1)
                written += size
        if sample.planted:
            reads = Reads(*map(np.concatenate, zip(*sample.planted, strict=True)))
            ones = np.ones(len(reads.lengths), np.int64)
            yield airr_rows(reads, scenario.loci[0], 0 * ones, ones, written + 1)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.scenario.seed, spawn_key=stream))

    def _sample(self, is_case: bool, number: int) -> Sample:
        scenario, label = self.scenario, "case" if is_case else "control"
        spread = scenario.depth_spread
        depth = self._random(_Stream.DEPTH, is_case, number).lognormal(-(spread**2) / 2, spread)
        rows = max(1, round(scenario.reads * depth * (scenario.case_depth if is_case else 1)))
        name = f"{label}-{number + 1:03d}"
        subject = f"subject-{number + 1:03d}" if scenario.paired else name
        return Sample(name, subject, is_case, number, number % scenario.batches + 1, rows)

    def _common(self, stream: int, locus: str, count: int, insertion_scale: float = 1) -> Reads:
        random = self._random(stream, LOCI.index(locus))
        usage = [personal_usage(locus + kind, random, 0, {}) for kind in "VDJ"]
        return recombine(random, locus, usage, count, self.scenario.whole, insertion_scale)

    def _subject(
        self, sample: Sample, locus: str, signalled: bool
    ) -> tuple[list[np.ndarray], Reads]:
        """The subject's gene usage in this sample, and the clones that both its samples draw on."""
        scenario = self.scenario
        folds = dict.fromkeys(self.genes if signalled else (), scenario.gene_fold)
        if scenario.batches > 1:
            random = self._random(_Stream.BATCH, sample.batch)
            for gene in gene_usage(f"{locus}V"):
                folds[gene] = folds.get(gene, 1) * random.lognormal(0, BATCH_SPREAD)
        identity = sample.is_case or scenario.paired, sample.number, LOCI.index(locus)
        random = self._random(_Stream.SUBJECT, *identity)
        usage = [personal_usage(locus + kind, random, SUBJECT_SPREAD, folds) for kind in "VDJ"]
        clones = 1 + int(scenario.paired * PERSISTENT_SHARE * scenario.reads)
        return usage, recombine(random, locus, usage, clones, scenario.whole)

    def _plant_clusters(self) -> list[dict[str, Any]]:
        scenario, locus = self.scenario, self.scenario.loci[0]
        drawn = self._common(_Stream.SIGNAL, locus, 200 + 3 * scenario.clusters)
        long_enough = drawn.lengths >= 3 * LEAST_PLANTED_RESIDUES
        founders = drawn.take(np.argsort(~long_enough, kind="stable")[: scenario.clusters])
        carriers: list[list[str]] = [[] for _ in range(scenario.clusters)]
        for sample in self.samples:
            random = self._random(_Stream.CARRIER, sample.is_case, sample.number)
            chance = scenario.carriers if sample.is_case else scenario.control_carriers
            carried = np.flatnonzero(random.random(scenario.clusters) < chance)
            variants = founders.take(carried.repeat(random.integers(1, 4, len(carried))))
            planting.vary(random, variants)
            sample.planted.append(variants)
            for cluster in carried:
                carriers[cluster].append(sample.name)
        unused = np.zeros(scenario.clusters, np.int64)
        junctions = airr_rows(founders, locus, unused, unused, 0)["junction_aa"].to_pylist()
        return [
            {
                "v_gene": used_alleles(f"{locus}V")[v].gene,
                "j_gene": used_alleles(f"{locus}J")[j].gene,
                "junction_aa": junction,
                "samples": names,
            }
            for (v, _, j), junction, names in zip(founders.calls, junctions, carriers, strict=True)
        ]

    def _plant_motif(self, motif: Motif) -> dict[str, Any]:
        scenario, random = self.scenario, self._random(_Stream.MOTIF)
        pool = self._common(_Stream.MOTIF, scenario.loci[0], MOTIF_CANDIDATES)
        if scenario.frameshift:
            pool = planting.with_germline_window(pool)
        expand(random, pool, 0)
        pool = planting.able_to_carry(pool, motif)

        def draw(count: int) -> Reads:
            return pool.take(random.integers(len(pool.lengths), size=count))

        carriers = np.sort(random.choice(scenario.cases, scenario.carrier_count, replace=False))
        extra = random.choice(len(carriers), scenario.planted_reads - len(carriers))
        counts = 1 + np.bincount(extra, minlength=len(carriers))
        for carrier, count in zip(carriers, counts, strict=True):
            reads = draw(count)
            if scenario.frameshift:
                planting.write_frameshift(reads)
            else:
                planting.write_sites(reads, motif.sites)
            self.samples[carrier].planted.append(reads)
        parts = planting.decoy_parts(motif)
        for sample in self.samples if len(parts) > 1 else ():
            for part in parts:
                if random.random() < scenario.decoys:
                    sample.planted.append(draw(1))
                    planting.write_decoy(sample.planted[-1], motif, part)
        names = [self.samples[carrier].name for carrier in carriers]
        return {"motif": str(motif), "reads": dict(zip(names, counts.tolist(), strict=True))}


def _borrow(random: np.random.Generator, reads: Reads, pool: Reads, share: float) -> None:
    """Replace a share of the reads by the pool's, of which the first are much the commonest."""
    rows = np.flatnonzero(random.random(len(reads.lengths)) < share)
    reads.put(rows, pool.take((len(pool.lengths) * random.random(len(rows)) ** 2).astype(int)))
