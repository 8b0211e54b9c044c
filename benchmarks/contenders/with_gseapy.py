# /// script
# requires-python = ">=3.11"
# dependencies = ["gseapy>=1.1"]
# ///
"""GSEApy's preranked enrichment."""

from pathlib import Path

import gseapy
import numpy as np
import pandas as pd
from protocol import THREADS, serve, timed


def enrichment(out: Path, problem: str) -> None:
    table = pd.DataFrame(dict(np.load(problem))).rename(index="C{}".format)
    importance = table.pop("importance")
    sets = {
        f"{name} {value}": list(members)
        for name in table
        for value, members in table.groupby(name).groups.items()
    }
    with timed():
        found = gseapy.prerank(importance, sets, min_size=5, max_size=len(table), threads=THREADS)
    np.save(out / "answer.npy", found.res2d["ES"].to_numpy(float))


if __name__ == "__main__":
    serve(f"GSEApy {gseapy.__version__}", enrichment)
