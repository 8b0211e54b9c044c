"""PLINK 1 files. The bed file's bytes are the kernels' own format, so they are never unpacked."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpurep.errors import InputError
from gpurep.grs.genotypes import CASE, CONTROL, UNKNOWN, Genotypes, chromosome_names
from gpurep.io.arrays import whole
from gpurep.io.lines import joined_lines
from gpurep.io.output import AnyPath, output_file
from gpurep.io.parallel import chain_ahead
from gpurep_kernels.genotypes.packing import pack, width_of

MAGIC, MAGIC_BY_PERSON = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
SUFFIXES = (".bed", ".bim", ".fam")
BIM = ("chromosome", "id", "centimorgans", "position", "allele1", "allele2")
FAM = ("fid", "iid", "father", "mother", "sex", "status")
ROWS_CHECKED = 500
TEXT = pd.StringDtype("pyarrow")


def read_bed(prefix: str) -> Genotypes:
    bed, bim, fam = (Path(prefix + suffix) for suffix in SUFFIXES)
    variants, people = checked_variants(read_columns(bim, BIM), bim), read_fam(fam)
    with bed.open("rb") as file:
        if (start := file.read(3)) not in (MAGIC, MAGIC_BY_PERSON):
            raise InputError(f"{bed} is not a PLINK bed file. Make it with plink --make-bed.")
    lines, calls = (len(variants), len(people))[:: 1 if start == MAGIC else -1]
    shape = lines, -(-calls // 4)
    if (size := bed.stat().st_size - 3) != shape[0] * shape[1]:
        raise InputError(
            f"{bed} holds {size:,} bytes of calls, but the {len(variants):,} variants of "
            f"{bim.name} and {len(people):,} people of {fam.name} need {shape[0] * shape[1]:,}. "
            "The bed file is cut short, or the three do not belong together. Copy them again."
        )

    whole_path = bed.resolve()  # a worker may start in another folder

    def stored() -> np.ndarray:
        return np.memmap(whole_path, np.uint8, "r", 3, shape)  # afresh, so no pages pile up

    def read(rows: np.ndarray) -> np.ndarray:
        if start == MAGIC_BY_PERSON:
            return pack((stored()[:, rows // 4] >> (rows % 4 * 2).astype(np.uint8)).T & 3)
        words = np.empty((len(rows), 4 * width_of(len(people))), np.uint8)
        is_run = len(rows) and (np.diff(rows) == 1).all()
        words[:, : shape[1]] = stored()[slice(rows[0], rows[-1] + 1) if is_run else rows]
        return words.view(np.uint32)

    if start == MAGIC:
        _check_last_byte(stored()[:ROWS_CHECKED, -1], len(people), bed, fam)
    return Genotypes(prefix, variants, people, read, (bed, bim, fam))


def _check_last_byte(last: np.ndarray, people: int, bed: Path, fam: Path) -> None:
    """A fam file that is up to three people off fits the bed file's size, but not its padding."""
    used = (people - 1) % 4 + 1
    too_few = used < 4 and len(np.unique(last >> 2 * used)) > 1
    too_many = len(last) == ROWS_CHECKED and used > 1 and not (last >> 2 * used - 2).any()
    if too_few or too_many:
        raise InputError(
            f"{fam} lists {'fewer' if too_few else 'more'} people than {bed.name} has calls for. "
            "Restore the fam file that came with it; to leave people out, use --remove."
        )


def read_columns(path: Path, names: tuple[str, ...], skip: int = 0) -> pd.DataFrame:
    """A table without a header, separated by tabs or spaces, as text."""
    data = path.read_bytes().split(b"\n", skip)[-1]
    wrong: list[csv.InvalidRow] = []

    def note(row: csv.InvalidRow) -> str:
        wrong.append(row)
        return "error"

    if b" " in data or b"\t\t" in data or data.rstrip(b"\r\n").endswith(b"\t"):
        data = b"\n".join(b"\t".join(line.split()) for line in data.splitlines())
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=note),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        cause = f"it is empty, or not UTF-8 text ({error})"
        if wrong:
            row = data.splitlines().index(wrong[0].text.encode()) + 1 + skip
            cause = f"row {row} has {wrong[0].actual_columns} columns, and needs {len(names)}"
        raise InputError(f"{path}: {cause}. Restore the file, or correct it.") from error
    return table.to_pandas(types_mapper=lambda _: TEXT)


def checked_variants(variants: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Variants with whole positions and usual chromosome names. Only "." may name several."""
    if (wrong := np.flatnonzero(~variants["position"].str.fullmatch(r"-?\d{1,15}"))).size:
        raise InputError(
            f"{path}, variant {wrong[0] + 1}: its position is "
            f'"{variants["position"].iloc[wrong[0]]}". '
            "Give a whole number."
        )
    named = variants["id"][variants["id"] != "."]
    if len(pc.unique(pa.array(named))) < len(named):
        _refuse_repeats(named, path, "variant", "as plink2 --set-all-var-ids does")
    positions = pc.cast(pa.array(variants["position"]), pa.int64()).to_numpy()
    return variants.assign(position=positions, chromosome=chromosome_names(variants["chromosome"]))


def read_fam(path: Path) -> pd.DataFrame:
    return checked_people(read_columns(path, FAM), path)


def checked_people(people: pd.DataFrame, path: Path) -> pd.DataFrame:
    """People with a `status`. Any other phenotype than PLINK's cases and controls is unknown."""
    _refuse_repeats(people["fid"] + " " + people["iid"], path, "person", "by family or own ID")
    cells = people["status"].mask(people["status"].str.upper().isin(["NA", "NAN"]), "0")
    values = pd.to_numeric(cells, errors="coerce").fillna(-1).to_numpy(float)
    is_binary = np.isin(values, (CASE, CONTROL, UNKNOWN, -9)).all()
    # Any other phenotype is kept as it was written, so that `qc` loses nothing.
    kept = {} if is_binary else {"phenotype": people["status"]}
    return people.assign(status=(values.clip(0) * is_binary).astype(int), **kept)


def _refuse_repeats(names: pd.Series, path: Path, kind: str, how: str) -> None:
    if (again := names[names.duplicated()]).size:
        first = names.index[names == again.iloc[0]][0]
        raise InputError(
            f'{path}: the ID "{again.iloc[0]}" is repeated, for {kind} {first + 1} and {kind} '
            f"{again.index[0] + 1}. Give each its own name, {how}."
        )


@contextmanager
def output_prefix(
    prefix: AnyPath, suffixes: Iterable[str], force: bool, inputs: Iterable[AnyPath]
) -> Iterator[dict[str, Path]]:
    """Yield temporary paths by suffix, as `output_file` does for one."""
    base, inputs = str(prefix).removesuffix(".bed"), list(inputs)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        files = {suffix: stack.enter_context(ExitStack()) for suffix in suffixes}
        yield {
            suffix: file.enter_context(output_file(base + suffix, force=force, inputs=inputs))
            for suffix, file in files.items()
        }
        # Each waits for the disk, so they wait together. The first still arrives last.
        list(pool.map(ExitStack.close, list(files.values())[1:]))


def write_bed(genotypes: Genotypes, paths: dict[str, Path]) -> None:
    people = genotypes.people
    size, spare = -(-len(people) // 4), -len(people) % 4

    def unpadded() -> Iterator[np.ndarray]:
        for _, words in genotypes.blocks():
            rows = words.view(np.uint8)[:, :size].copy()
            rows[:, -1] &= 0xFF >> 2 * spare
            yield rows

    with paths[".bed"].open("wb") as file, closing(chain_ahead([unpadded()])) as blocks:
        file.write(MAGIC)
        file.writelines(rows.data for rows in blocks)
    status = people["status"].replace(UNKNOWN, -9).astype(str)
    _write_columns(genotypes.variants[list(BIM)], paths[".bim"])
    status = people["phenotype"].fillna(status) if "phenotype" in people else status
    _write_columns(people.assign(status=status)[list(FAM)], paths[".fam"])


def _write_columns(table: pd.DataFrame, path: Path) -> None:
    """Unlike `write_table`, this leaves names exactly as they are, for PLINK to read."""
    columns = pa.Table.from_pandas(table, preserve_index=False).columns
    cells = [whole(column.cast(pa.large_string())) for column in columns]
    path.write_bytes(joined_lines(cells).data)
