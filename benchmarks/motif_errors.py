"""How often the motif search reports a significant family in cohorts with no signal."""

import argparse
import tempfile
from pathlib import Path

import gpurep
from benchmarks.harness import report

DESIGNS = {
    "even": {},
    "cases 5x deeper": {"case_depth": 5, "reads": 150},
    "controls 5x deeper": {"case_depth": 0.2},
    "paired, in batches": {"paired": True, "batches": 3},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    rows, cohorts = [], parser.parse_args().cohorts
    with tempfile.TemporaryDirectory() as scratch:
        for name, design in DESIGNS.items():
            reported = 0
            for seed in range(cohorts):
                settings = {"cases": 20, "controls": 20, "reads": 400, "clusters": 0} | design
                cohort = gpurep.simulate(Path(scratch, "cohort"), force=True, seed=seed, **settings)
                store = gpurep.import_(cohort.sheet, Path(scratch, "store.h5"), force=True)
                reported += gpurep.motifs(store, "case").summary["significant_families"] > 0
            rows.append({"design": name, "cohorts": cohorts, "with a finding": reported})
    report("Motif search with no signal", rows)


if __name__ == "__main__":
    main()
