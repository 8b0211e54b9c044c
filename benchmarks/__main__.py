"""Runs gpurep beside its peers, checks their answers, and updates docs/performance.md."""

import argparse
import logging
import sys
from dataclasses import replace
from itertools import islice

from benchmarks import page, records
from benchmarks.contest import contest
from benchmarks.harness import WORK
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
    WORK.mkdir(exist_ok=True)
    wrong, unknown = [], {name.lower() for name in args.without}
    without = set(unknown)
    for job in args.only:
        cases = {}
        for case in islice(JOBS[job](args.size == "full", args.backend), args.first):
            unknown -= {peer.name.lower() for peer in case.peers}
            case = replace(case, peers=[p for p in case.peers if p.name.lower() not in without])
            rows = cases[case.title] = contest(case, args.backend, args.limit or LIMITS[args.size])
            print(f"{job}: {case.title}; ratios {' and '.join(page.ratios(rows))}")
            print(*(f"    {row['tool']}: {page.cell(row)}" for row in rows), sep="\n", flush=True)
            for row in rows:
                if row.get("disagrees"):
                    wrong.append(f"gpurep disagrees with {row['tool']} on {case.title}.")
                if row.get("stopped") == "failed":
                    wrong.append(f"{row['tool']} failed on {case.title}.")
        if not (wrong or args.no_save):
            records.save(args.backend, job, args.size, cases)
    if unknown:
        print(f"No peer of these jobs is named {', '.join(unknown)}.", file=sys.stderr)
    if wrong:
        sys.exit("\n".join(wrong))
    if not args.no_save:
        page.rewrite()


if __name__ == "__main__":
    main()
