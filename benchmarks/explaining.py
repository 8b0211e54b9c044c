"""Speed of `explain` and the report, and how often their tests find signals, true or false."""

import json
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gpurep
from benchmarks.harness import best_time, options, report, run_command, simulated_store
from gpurep.backend import available_threads, resolve
from gpurep.explain.sets import set_enrichment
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


def against_gseapy(seed: int, backend: str) -> list[dict[str, Any]]:
    import gseapy

    random, rows = np.random.default_rng(seed), []
    for count in (500, 5000, 20_000):
        importance = random.normal(size=count)
        sets = {"v_gene": 50, "j_gene": 6, "length": 20}
        attributes = pd.DataFrame(
            {name: random.integers(n, size=count) for name, n in sets.items()}
        )
        names = pd.Index([f"C{number}" for number in range(count)])
        members = {
            f"{name} {value}": names[cells == value].tolist()
            for name, cells in attributes.items()
            for value in cells.unique()
        }
        ours = partial(set_enrichment, importance, attributes, 1000, seed, resolve(backend))
        settings = {"min_size": 5, "max_size": count, "threads": available_threads()}
        theirs = partial(gseapy.prerank, pd.Series(importance, names), members, **settings)
        own, peer = best_time(ours)[0], best_time(theirs, 1)[0]
        rows.append({"clusters": count, "gpurep s": own, "GSEApy s": peer, "ratio": peer / own})
    return rows


def whole_jobs(work: Path, rows: int, subjects: int, backend: str) -> list[dict[str, Any]]:
    """Whole commands, and the steps of `run` as it timed them."""
    store = simulated_store(work, rows, cases=subjects // 2, controls=subjects // 2)
    shared = "--backend", backend, "--force"
    classify = run_command("classify", store.path, "--case", "case", "-o", work / "c", *shared)
    explain = run_command("explain", work / "c", *shared)
    gpurep.export(store, work / "all.tsv", force=True)
    run_command("run", work / "all.tsv", "--case", "case", "-o", work / "r", "--no-motifs", *shared)
    seconds = json.loads((work / "r" / "summary.json").read_text())["seconds"]
    return [
        {
            "subjects": subjects,
            "rows": rows,
            "classify s": classify[0],
            "explain s": explain[0],
            **{f"run: {step} s": seconds[step] for step in ("classify", "explain", "report")},
            "page MB": (work / "r" / "report.html").stat().st_size / 1e6,
        }
    ]


def main() -> None:
    parser = options(__doc__, rows=1e5)
    parser.add_argument("--only", choices=["sets", "job", "errors"])
    parser.add_argument("--subjects", type=int, default=30)
    parser.add_argument("--cohorts", type=int, default=8)
    given = parser.parse_args()
    parts = {
        "sets": partial(against_gseapy, given.seed),
        "job": partial(whole_jobs, given.work, given.rows, given.subjects),
        "errors": partial(error_rates, given.cohorts, given.seed),
    }
    for name, part in parts.items():
        if given.only in (None, name):
            report(name, part(given.backend), given.backend)


if __name__ == "__main__":
    main()
