"""Runs gpurep beside its peers, checks their answers, and updates docs/performance.md."""

import argparse
import logging
import sys
from dataclasses import replace
from itertools import islice

from benchmarks import page, records
from benchmarks.contest import contest
from benchmarks.jobs import JOBS

LIMITS = {"quick": 10, "full": 25}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--size", choices=LIMITS, default="quick")
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB")
    parser.add_argument("--limit", type=float, help=f"a peer's seconds; by default {LIMITS}")
    parser.add_argument("--first", type=int, metavar="N", help="only each job's first N inputs")
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="as in the table")
    parser.add_argument("--no-save", action="store_true", help="only print the results")
    parser.epilog = f"The jobs are {', '.join(JOBS)}."
    args = parser.parse_args()
    logging.getLogger("gpurep").setLevel(logging.ERROR)
    wrong = []
    for job in args.only:
        cases = {}
        for case in islice(JOBS[job](args.size == "full", args.backend), args.first):
            case = replace(case, peers=[p for p in case.peers if p.name not in args.without])
            rows = cases[case.title] = contest(case, args.backend, args.limit or LIMITS[args.size])
            print(f"{job}: {case.title}; ratios {' and '.join(page.ratios(rows))}")
            print(*(f"    {row['tool']}: {page.cell(row)}" for row in rows), sep="\n", flush=True)
            wrong += [f"{row['tool']} on {case.title}" for row in rows if row.get("disagrees")]
        if not (wrong or args.no_save):
            records.save(args.backend, job, args.size, cases)
    if wrong:
        sys.exit(f"gpurep disagrees with {'; '.join(wrong)}.")
    if not args.no_save:
        page.rewrite()


if __name__ == "__main__":
    main()
