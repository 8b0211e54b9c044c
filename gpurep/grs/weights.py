"""Reads a score's weights: a PGS Catalog file, or three columns of ID, allele and weight."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs.alleles import build_name
from gpurep.grs.bed import TEXT
from gpurep.grs.genotypes import chromosome_names
from gpurep.io import text
from gpurep.io.names import column_key
from gpurep.io.output import AnyPath
from gpurep.io.text import read_whole

SPELLINGS = {
    "id": ("hmrsid", "rsid", "id", "snp", "variant", "variantid", "marker"),
    "allele1": ("effectallele", "allele", "a1", "allele1", "ea"),
    "allele2": ("otherallele", "a2", "allele2", "hminferotherallele"),
    "weight": ("effectweight", "weight", "beta", "effect", "score"),
}
PLACES = (
    ("hmchr", "hmpos", "hmpos_build"),
    ("chrname", "chrposition", "genome_build"),
    ("chromosome", "position", "genome_build"),
    ("chr", "pos", "genome_build"),
)
DOSAGES = [f"dosage{copies}weight" for copies in range(3)]
COMPLEX = ("ishaplotype", "isdiplotype", "isinteraction")
# A header has one name of each set, which a title that speaks of alleles has not.
HEADER = (
    {*SPELLINGS["id"], *(place[0] for place in PLACES)},
    {*SPELLINGS["allele1"]},
    {*SPELLINGS["weight"], *DOSAGES},
)
FIRST_ROW = re.compile(r"rs\d+\t.*|[^#][^\t]*\t(?:[ACGT]+|[PID1-4*-]|<\w+>)", re.IGNORECASE)


@dataclass(frozen=True)
class Weights:
    """`values` are what 0, 1 and 2 copies of each variant's `allele1` add."""

    name: str
    variants: pd.DataFrame
    values: np.ndarray
    is_complex: np.ndarray
    build: str | None


def read_weights(source: AnyPath | pd.DataFrame, build: str | None) -> Weights:
    """Read weights, with the positions on `build` if the file has several."""
    notes: dict[str, str]
    if isinstance(source, pd.DataFrame):
        name, notes, table = (
            "the weights",
            {},
            source.astype(TEXT).fillna("").reset_index(drop=True),
        )
    else:
        name, (notes, table) = str(source), _read_text(Path(source))
    table = table.rename(columns=lambda heading: column_key(str(heading)))
    table = table.loc[:, ~table.columns.duplicated()]
    columns = {key: _first_filled(table, ways) for key, ways in SPELLINGS.items()}
    places = [each for each in PLACES if each[0] in table and each[1] in table]
    places.sort(key=lambda each: build is None or build_name(notes.get(each[2])) != build)
    if (
        table.empty
        or (columns["allele1"] == "").all()
        or not (places or (columns["id"] != "").any())
    ):
        raise InputError(
            f"{name} is not a table of weights. It needs effect_allele, effect_weight, and rsID or "
            "chr_name with chr_position; or three columns of ID, allele and weight."
        )
    chromosome, position, stated = places[0] if places else ("", "", "")
    variants = pd.DataFrame({key: columns[key] for key in ("id", "allele1", "allele2")})
    variants["allele2"] = variants["allele2"].mask(variants["allele2"].str.contains("/"), "")
    variants["chromosome"] = chromosome_names(_first_filled(table, (chromosome,)))
    variants["position"] = np.nan_to_num(_floats(_first_filled(table, (position,)))).astype(
        np.int64
    )

    def flag(*keys: str) -> np.ndarray:
        cells = [table[key].str.lower().isin(["true", "1"]) for key in keys if key in table]
        return np.any([np.zeros(len(table), bool), *cells], axis=0)

    copies = np.select(
        [flag("isdominant")[:, None], flag("isrecessive")[:, None]],
        [[0, 1, 1], [0, 0, 1]],
        [0, 1, 2],
    )
    values = _floats(columns["weight"])[:, None] * copies
    if set(DOSAGES) <= set(table):
        stated_values = np.column_stack([_floats(table[key]) for key in DOSAGES])
        values = np.where(np.isfinite(stated_values).all(axis=1)[:, None], stated_values, values)
    if (wrong := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
        raise InputError(
            f"{name}, row {table.index[wrong[0]]}: the weight is "
            f'"{columns["weight"].iloc[wrong[0]]}". '
            "Give a number, in a column named effect_weight."
        )
    return Weights(name, variants, values, flag(*COMPLEX), build_name(notes.get(stated)))


def _floats(cells: pd.Series) -> np.ndarray:
    cells = cells.str.replace(",", ".").str.replace("\u2212", "-")
    is_number = cells.str.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
    return cells.where(is_number).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def _first_filled(table: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    cells = pd.Series("", table.index, TEXT)
    for key in reversed([key for key in keys if key in table]):
        cells = table[key].str.strip().where(table[key] != "", cells)
    return cells


def _read_text(path: Path) -> tuple[dict[str, str], pd.DataFrame]:
    """The `#key=value` notes, and the cells by row number."""
    data = read_whole(path, "the path of the weights")
    notes = {}
    for number, raw, end in text.first_lines(memoryview(data + b"\n")):
        line = raw.decode(errors="replace")
        if note := re.match(r"#(\w+)=(.*)", line):
            notes[note[1].lower()] = note[2]
        for separator in (*text.SEPARATORS, None):
            cells = text.split_line(line, separator) if separator else line.split()
            if all(names & {*map(column_key, cells)} for names in HEADER):
                return notes, _cells(data[end:], separator, cells, number + 1, path)
            # Its weight does not tell a row from a title, or a mistyped one would be passed over.
            if len(cells) >= 3 and FIRST_ROW.fullmatch("\t".join(cells[:2])):
                names = ["id", "allele", "weight", *[""] * cells[3:].count("")]
                return notes, _cells(raw + b"\n" + data[end:], separator, names, number, path)
    return notes, pd.DataFrame()


def _cells(
    data: bytes, separator: str | None, names: list[str], first_row: int, path: Path
) -> pd.DataFrame:
    try:
        # The names come first as a row, so that a longer row is an error rather than an index.
        table = pd.read_csv(
            io.BytesIO((separator or " ").join("x" * len(names)).encode() + b"\n" + data),
            sep=separator or r"\s+",
            header=None,
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
        )[1:]
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read ({str(error).strip()}, where line 2 is row {first_row}). "
            "Save it as UTF-8, with one cell for each column; more than three need a header."
        ) from error
    table = table.set_axis(names, axis=1).set_axis(np.arange(len(table)) + first_row)
    return table[(table != "").any(axis=1) & ~table.iloc[:, 0].str.startswith("#")]
