"""Python's compiled regular expressions, anchored at each read's junction."""

import platform
import re
from pathlib import Path

import numpy as np
from protocol import THREADS, on_all_cores, serve, timed, without_pandas
from pyarrow import feather


def match(out: Path, rows: str, motifs: list[str], sites: list[list[tuple[int, str]]]) -> None:
    def count(share: int) -> list[int]:
        part, totals = table.slice(share * size, size), []
        reads = list(zip(*part.to_pydict().values(), strict=True))
        for letters in map(dict, sites):
            first = min(letters)
            text = "".join(letters.get(place, ".") for place in range(first, max(letters) + 1))
            fits = re.compile(re.sub(r"\.{4,}", lambda gap: f".{{{len(gap[0])}}}", text)).match
            totals.append(sum([n for read, start, n in reads if fits(read, start + first)]))
        return totals

    with timed():
        columns = ["sequence_aa", "junction_start_aa", "count"]
        table = feather.read_table(rows, columns, memory_map=True)
        size = -(-len(table) // THREADS)
        totals = np.sum(on_all_cores(count, range(THREADS)), axis=0)
    lines = (f"{motif}\t{total}\n" for motif, total in zip(motifs, totals, strict=True))
    (out / "counts.tsv").write_text("motif\treads\n" + "".join(lines))


if __name__ == "__main__":
    without_pandas()
    serve(f"Python {platform.python_version()}", match)
