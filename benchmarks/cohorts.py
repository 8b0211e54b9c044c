"""The benchmarks' simulated inputs, made once and kept between runs."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, feather

import gpurep
from benchmarks.harness import WORK
from benchmarks.igblast import widened
from benchmarks.shapes import LETTERS, MIDDLE
from gpurep.io.output import write_table
from gpurep.store import Store

SIMULATED = {
    "naive IGH": {"expanded": 0.0},
    "expanded IGH": {"expanded": 0.6},
    "IGH": {"clusters": 6, "carriers": 0.3, "kmer_share": 0.002},
    "IgBLAST IGH": {"whole": True},
    # The finding of Apeltsin 2017.
    "whole IGH": {"whole": True, "frameshift": True, "motif_cases": 35, "motif_reads": 104}
    | {"clusters": 0, "cases": 51, "controls": 46},
}
V_GENES = "20-1 5-1 28 19 7-2 7-9 6-5 12-3 27 29-1 2 9 4-1 11-2 18 30 3-1 6-1 10-3 15".split()  # noqa: SIM905
J_ENDS = {"2-7": "EQYF", "2-1": "NEQFF", "2-3": "DTQYF", "1-1": "TEAFF", "2-5": "ETQYF"}
J_ENDS |= {"1-2": "YGYTF", "2-2": "GELFF", "1-5": "NQPQHF", "1-6": "SPLHF", "1-4": "EKLFF"}
PUBLIC_CLONES, CASE_CLONES = 20_000, 12


@dataclass(frozen=True)
class Cohort:
    """About `size` rows in `samples` samples. `kind` is "TRB" or one of `SIMULATED`."""

    kind: str
    samples: int
    size: float
    gzip: bool = False

    def __str__(self) -> str:
        rows = f"{self.size / 1e6:g} M" if self.size >= 1e6 else f"{self.size / 1e3:g} k"
        return f"{self.kind}, {rows} rows in {self.samples:,}{' gzipped' * self.gzip} samples"

    @property
    def folder(self) -> Path:
        return WORK / f"{self.kind.replace(' ', '-')}-{self.samples}-{self.size:.0f}-{self.gzip}"

    @cached_property
    def sheet(self) -> Path:
        sheet = self.folder / "sheet.tsv"
        if not sheet.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            write_table(self._t_cells() if self.kind == "TRB" else self._b_cells(), sheet)
        return sheet

    @cached_property
    def store(self) -> Path:
        if not (path := self.folder / "store.h5").exists():
            gpurep.import_(self.sheet, path)
        return path

    @cached_property
    def rows(self) -> Path:
        """The store's cleaned rows as an uncompressed Arrow file, which peers read at no cost."""
        if not (path := self.folder / "rows.arrow").exists():
            store, whole = Store(self.store), ["sequence_aa", "junction_start_aa"]
            columns = ["sample", "count", "v_gene", "j_gene", "junction_aa"]
            table = store.read(columns + whole * (self.kind == "whole IGH"))
            labels = pa.array(store.samples["label"]).dictionary_encode().take(table["sample"])
            table = table.append_column("label", labels).combine_chunks()
            feather.write_feather(table, path, "uncompressed", chunksize=len(table))
        return path

    def _b_cells(self) -> pd.DataFrame:
        sizes = {"cases": self.samples // 2, "controls": self.samples - self.samples // 2}
        settings = sizes | SIMULATED[self.kind] | {"reads": int(self.size // self.samples)}
        sheet = pd.read_csv(gpurep.simulate(self.folder, seed=1, **settings).sheet, sep="\t")
        as_text = csv.ConvertOptions(column_types={"productive": "string", "rev_comp": "string"})
        for number, name in enumerate(sheet["file"] if self.kind == "IgBLAST IGH" else ()):
            table = csv.read_csv(
                self.folder / name, None, csv.ParseOptions(delimiter="\t"), as_text
            )
            (self.folder / name).unlink()
            sheet.loc[number, "file"] = name = name + ".gz" * self.gzip
            write_table(widened(table, number), self.folder / name)
        return sheet

    def _t_cells(self) -> pd.DataFrame:
        """Mostly private clones, a twentieth public ones, and a few that only cases share."""
        self.folder.mkdir(parents=True)
        random, rows = np.random.default_rng(1), int(self.size // self.samples)
        public, marks = _t_clones(PUBLIC_CLONES, random), _t_clones(CASE_CLONES, random)
        names = [f"S{number:04}" for number in range(self.samples)]
        labels = np.resize(["case", "control"], self.samples)
        for name, label in zip(names, labels, strict=True):
            shared = public.iloc[np.unique(random.integers(PUBLIC_CLONES, size=rows // 20))]
            carried = marks[random.random(CASE_CLONES) < 0.25 * (label == "case")]
            table = pd.concat([_t_clones(rows - len(shared), random), shared, carried])
            table["duplicate_count"] = random.zipf(2.5, len(table))
            write_table(table.assign(productive="T", locus="TRB"), self.folder / f"{name}.tsv")
        return pd.DataFrame(
            {"subject": names, "label": labels, "file": [f"{n}.tsv" for n in names]}
        )


def _t_clones(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Junctions like those of TRB: a fixed start, a short biased middle, and a J gene's end."""

    def skewed(names: list[str]) -> np.ndarray:
        weights = 1 / (np.arange(len(names)) + 3)
        return random.choice(names, count, p=weights / weights.sum()).astype(object)

    v, j = skewed(V_GENES), skewed(list(J_ENDS))
    middles = random.choice(LETTERS, (count, 14), p=MIDDLE / MIDDLE.sum())
    middles[np.arange(14) >= 2 + random.binomial(12, 0.38, (count, 1))] = 0
    middles = middles.view("S14")[:, 0].astype(str).astype(object)
    starts = np.where(np.isin(v, ["20-1", "29-1"]), "CSAR", "CASS").astype(object)
    junctions = starts + middles + np.array([J_ENDS[gene] for gene in j], object)
    return pd.DataFrame({"v_call": "TRBV" + v, "j_call": "TRBJ" + j, "junction_aa": junctions})
