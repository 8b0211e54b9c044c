"""How often the tests of `explain` find signals, true or false."""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gpurep
from benchmarks.harness import report
from gpurep.features.kmers import RESIDUES
from gpurep.germline import BASES, GENETIC_CODE
from gpurep.store import Store

GENE, KMER = "IGHV1-18", "WHM"


def planted_cohort(folder: Path, signal: str, seed: int, **settings: Any) -> Store:
    """A simulated cohort, with 60 more clusters that each occur in a third of the cases.

    They share `GENE` if `signal` is "gene", or `KMER` if it is "kmer"; "none" adds no clusters.
    """
    settings = {"cases": 15, "controls": 15, "reads": 1500, "public": 0.1} | settings
    cohort = gpurep.simulate(folder / "cohort", clusters=0, seed=seed, force=True, **settings)
    store = gpurep.import_(cohort.sheet, folder / "store.h5", force=True)
    if signal == "none":
        return store
    random, sheet = np.random.default_rng(seed), store.samples
    reads = store.read(["sample", "v_call", "j_call", "junction_aa", "junction"]).to_pandas()
    codon_of = dict(zip(GENETIC_CODE, map("".join, product(BASES, repeat=3)), strict=True))
    cases, added = np.flatnonzero(sheet["label"] == "case"), []
    for model in reads[reads["junction_aa"].str.len() > 12].sample(60, random_state=seed).iloc:
        middle = KMER if signal == "kmer" else "".join(random.choice(list(RESIDUES), 3))
        codons = "".join(codon_of[residue] for residue in middle)
        cluster = {
            "v_call": GENE if signal == "gene" else model["v_call"],
            "j_call": model["j_call"],
            "junction_aa": model["junction_aa"][:4] + middle + model["junction_aa"][7:],
            "junction": model["junction"][:12] + codons + model["junction"][21:],
        }
        added += [cluster | {"sample": s} for s in random.choice(cases, len(cases) // 3, False)]
    reads = pd.concat([reads, pd.DataFrame(added)], ignore_index=True)
    names = sheet.loc[reads.pop("sample"), ["sample", "subject", "label"]].to_numpy()
    reads[["sample_id", "subject_id", "label"]] = names
    return gpurep.import_(reads, folder / "store.h5", force=True)


def error_rates(cohorts: int, seed: int, backend: str) -> list[dict[str, Any]]:
    """The share of cohorts with any finding; where one was planted, with that finding."""
    scenarios: dict[str, tuple[str, dict[str, Any]]] = {
        "no signal": ("none", {}),
        "no signal, cases 5x deeper": ("none", {"case_depth": 5, "reads": 700}),
        "clusters of one gene": ("gene", {}),
        "clusters with one 3-mer": ("kmer", {}),
    }
    rows = []
    for name, (signal, settings) in scenarios.items():
        found = []
        for number in range(cohorts if signal == "none" else max(1, cohorts // 4)):
            with tempfile.TemporaryDirectory() as folder:
                store = planted_cohort(Path(folder), signal, seed + number, **settings)
                found.append(_findings(store, signal, seed + number, backend))
        rows.append({"cohort": name, "cohorts": len(found), **pd.DataFrame(found).mean()})
    return rows


def _findings(store: Store, signal: str, seed: int, backend: str) -> dict[str, bool]:
    result = gpurep.classify(store, "case", holdouts=20, permutations=0, backend=backend)
    told = gpurep.explain(result, store=store, seed=seed, backend=backend)
    sets = told.sets[told.sets["set"] == GENE] if signal == "gene" else told.sets
    kmers = told.kmers[told.kmers["kmer"] == KMER] if signal == "kmer" else told.kmers
    return {
        "sets: paper": (sets["fdr"] < 0.05).any(),
        "sets: calibrated": sets["significant"].any(),
        "k-mers: paper": (kmers["fdr"] < 0.05).any(),
        "k-mers: calibrated": kmers["significant"].any(),
        "MIL": told.summary["mil"]["significant"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    report("Share of cohorts with a finding", error_rates(given.cohorts, given.seed, "cpu"))


if __name__ == "__main__":
    main()
