"""Time a whole import beside pandas.read_csv and scirpy's read_airr, on IgBLAST-wide tables.

The full measurements are `--files 100 --rows 1e6` and `--files 2000 --rows 5e5`. `--memory` skips
the peers and the widening, so that 1e7 rows fit on a disk. scirpy is timed on some of the files
and scaled, if `--scirpy` names a Python that has it.
"""

import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import gpurep
from benchmarks.harness import best_time, options, report, run_command
from gpurep.backend import available_threads
from gpurep.io.output import write_table
from gpurep.store import READ_COLUMNS

SCIRPY_ROWS = 20_000
SCIRPY = """
import sys, time, pandas, scirpy
def read(path):  # read_airr needs cells, so each read is one
    table = pandas.read_csv(path, sep="\\t", dtype=str).assign(cell_id=lambda t: t.sequence_id)
    table.to_csv(sys.argv[1], sep="\\t", index=False)
    started = time.perf_counter()
    scirpy.io.read_airr(sys.argv[1])
    return time.perf_counter() - started
print(sum(map(read, sys.argv[2:])))
"""
# Where IgBLAST's regions lie in a typical heavy chain.
REGIONS = {
    "fwr1": (0, 75),
    "cdr1": (75, 99),
    "fwr2": (99, 150),
    "cdr2": (150, 174),
    "fwr3": (174, 288),
    "cdr3": (288, 333),
    "fwr4": (333, 366),
}
SEGMENTS = {"v": (0, 294), "d": (300, 318), "j": (321, 369)}


def widened(table: pa.Table, seed: int) -> pa.Table:
    """Add the other columns of IgBLAST's AIRR output, with values of the usual length and kind."""
    random, rows = np.random.default_rng(seed), len(table)
    bases = table["sequence"]
    residues = pc.binary_join_element_wise(*[table["junction_aa"]] * 7, "")
    columns = dict(zip(table.column_names, table.columns, strict=True))

    def add_text(name: str, start: int, stop: int) -> None:
        columns[name] = pc.utf8_slice_codeunits(bases, start, stop)
        columns[f"{name}_aa"] = pc.utf8_slice_codeunits(residues, 0, (stop - start) // 3)

    def add_places(name: str, start: int, stop: int) -> None:
        columns[f"{name}_start"] = start + random.integers(1, 9, rows)
        columns[f"{name}_end"] = stop + random.integers(1, 9, rows)

    for name in ("stop_codon", "vj_in_frame", "v_frameshift", "complete_vdj"):
        columns[name] = table["productive"]
    for name in ("sequence_alignment", "germline_alignment"):
        add_text(name, 0, 369)
    for name, span in REGIONS.items():
        add_text(name, *span)
        add_places(name, *span)
    for gene, span in SEGMENTS.items():
        for kind in ("sequence", "germline"):
            add_text(f"{gene}_{kind}_alignment", *span)
            add_places(f"{gene}_{kind}", *span)
        add_places(f"{gene}_alignment", *span)
        columns[f"{gene}_cigar"] = [f"{span[0]}S{span[1] - span[0]}M{369 - span[1]}S"] * rows
        for name in ("score", "support", "identity"):
            columns.setdefault(f"{gene}_{name}", random.uniform(80, 100, rows).round(3))
    for name, start in (("np1", 294), ("np2", 318)):
        columns[name] = pc.utf8_slice_codeunits(bases, start, start + 6)
    for name in ("np1", "np2", "junction", "junction_aa"):
        columns[f"{name}_length"] = pc.binary_length(columns[name])
    return pa.table(columns)


def make_cohort(folder: Path, files: int, rows: int, seed: int, wide: bool, gzip: bool) -> Path:
    sheet = folder / "sheet.tsv"
    if sheet.exists():
        return sheet
    shutil.rmtree(folder, ignore_errors=True)
    sizes = {"cases": files // 2, "controls": files - files // 2, "reads": rows // files}
    samples = pd.read_csv(gpurep.simulate(folder, whole=True, seed=seed, **sizes).sheet, sep="\t")
    for number, name in enumerate(samples["file"] if wide else ()):
        as_text = csv.ConvertOptions(column_types={"productive": "string", "rev_comp": "string"})
        table = csv.read_csv(folder / name, None, csv.ParseOptions(delimiter="\t"), as_text)
        (folder / name).unlink()
        samples.loc[number, "file"] = name = name + ".gz" * gzip
        write_table(widened(table, number), folder / name)
    write_table(samples, sheet)
    return sheet


def rows_in(path: Path) -> int:
    return len(pd.read_csv(path, sep="\t"))


def rows_by_processes(paths: list[Path]) -> int:
    with ProcessPoolExecutor(available_threads()) as pool:
        return sum(pool.map(rows_in, paths))


def scirpy_seconds(python: str, paths: list[Path], rows: pd.Series, scratch: Path) -> float:
    chosen = 1 + int((rows.cumsum() < SCIRPY_ROWS).sum())
    command = [python, "-c", SCIRPY, scratch, *paths[:chosen]]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return float(finished.stdout.split()[-1]) * rows.sum() / rows[:chosen].sum()


def main() -> None:
    parser = options(__doc__, rows=1e5)
    parser.add_argument("--files", type=int, default=10)
    parser.add_argument("--gzip", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--scirpy", metavar="PYTHON")
    given = parser.parse_args()
    shape = (given.files, given.rows, given.seed, not given.memory, given.gzip)
    folder = given.work / "-".join(map(str, ("tables", *shape)))
    sheet, output = make_cohort(folder, *shape), folder / "store.h5"
    paths = [folder / name for name in pd.read_csv(sheet, sep="\t")["file"]]

    repeats = 1 if given.memory else 2
    ours, store = best_time(lambda: gpurep.import_(sheet, output, force=True), repeats)
    command, peak = run_command("import", sheet, "-o", output, "--force")
    rows = gpurep.info(store)["rows_read"]
    times = {"gpurep.import_": ours, "gpurep import": command}
    if not given.memory:
        times["read_csv"], counted = best_time(lambda: sum(map(rows_in, paths)), 1)
        times["read_csv, a process a core"], _ = best_time(lambda: rows_by_processes(paths), 1)
        assert counted == rows.sum()
    if given.scirpy:
        times["read_airr"] = scirpy_seconds(given.scirpy, paths, rows, folder / "scirpy.tsv")
    results = [
        {"job": job, "seconds": seconds, "x API": seconds / ours, "x command": seconds / command}
        for job, seconds in times.items()
    ]
    gigabytes = sum(path.stat().st_size for path in paths) / 1e9
    report(
        f"{len(paths)} files, {rows.sum():,} rows, {gigabytes:.2f} GB; peak {peak:.2f} GB", results
    )

    junctions = ["sample", "count", "v_gene", "j_gene", "junction_aa"]
    jobs = {
        "read junctions and genes": lambda: store.read(junctions),
        "read everything": lambda: sum(map(len, store.batches(READ_COLUMNS, 100_000))),
    }
    timed = [{"job": job, "seconds": best_time(run)[0]} for job, run in jobs.items()]
    report(f"The store, {output.stat().st_size / 1e9:.2f} GB", timed)


if __name__ == "__main__":
    main()
