"""Reads VCF and PLINK 2 files into packed calls. A site gives one variant for each ALT allele."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs.bed import BIM, FAM, TEXT, checked_people, checked_variants, read_columns
from gpurep.grs.genotypes import Genotypes, in_memory
from gpurep_kernels.genotypes.packing import pack

CODES = np.array([3, 2, 0, 1], np.uint8)  # for 0, 1 and 2 copies, and no call
SEXES = {"1": "1", "M": "1", "2": "2", "F": "2"}
BUILD_BY_LENGTH = {"247249719": "GRCh36", "249250621": "GRCh37", "248956422": "GRCh38"}  # of chr1


def read_vcf(path: Path) -> Genotypes:
    import cyvcf2

    cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors, but not a warning for each undeclared contig
    sites, rows = [], []
    try:
        file = cyvcf2.VCF(str(path))
        for site in file if file.samples else ():
            calls = site.genotype.array()[:, :-1]
            first, last = calls[:, 0], calls[:, -1]
            last = np.where(last == -2, first, last)  # haploid calls count twice, as in PLINK
            for number, allele in enumerate(site.ALT or ["0"], 1):
                name = _name(site.ID or ".", allele, number)
                sites.append((site.CHROM, name, "0", str(site.POS), allele, site.REF))
                rows.append(_packed(first, last, number))
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(
            f"{path} cannot be read as a VCF file with GT calls, after {len(sites):,} variants "
            f"({error}). Check that it is whole, and that no sample's name is repeated."
        ) from error
    if not sites:
        raise InputError(f"{path} has no samples or no variants. Give a VCF file with GT calls.")
    variants = checked_variants(pd.DataFrame(sites, columns=BIM, dtype=TEXT), path)
    people = pd.DataFrame({"iid": [re.sub(r"\s", "_", name) for name in file.samples]})
    found = in_memory(str(path), variants, people, np.concatenate(rows))
    return replace(found, inputs=(path,), build=_build(file.raw_header))


class _Pgen:
    """An open pgen file, which a worker that is sent it opens again."""

    def __init__(self, path: Path, people: int, offsets: np.ndarray) -> None:
        import pgenlib

        self.arguments = path.resolve(), people, offsets
        file = pgenlib.PgenReader(bytes(path), people, len(offsets) - 1, allele_idx_offsets=offsets)
        self.read = file.read

    def __reduce__(self) -> tuple:
        return type(self), self.arguments


def read_pgen(prefix: str) -> Genotypes:
    pgen, pvar, psam = (Path(prefix + suffix) for suffix in (".pgen", ".pvar", ".psam"))
    (sites, header), (known, _) = _headed(pvar), _headed(psam)
    if not {"CHROM", "POS", "ID", "REF", "ALT"} <= set(sites) or "IID" not in known:
        raise InputError(
            f"{pvar} or {psam.name} lacks a column. Make them with plink2 --make-pgen."
        )
    columns = {"FID": "0", "IID": "", "PAT": "0", "MAT": "0", "SEX": "0"}
    status = next((name for name in known if name not in (*columns, "SID")), "")
    cells = [known.get(name, blank) for name, blank in (columns | {status: "0"}).items()]
    people = checked_people(pd.DataFrame(dict(zip(FAM, cells, strict=True))), psam)
    people["sex"] = people["sex"].str.upper().map(SEXES).fillna("0")
    sites = sites.assign(ALT=sites["ALT"].str.split(",")).explode("ALT")
    origins, numbers = sites.index.to_numpy(), sites.groupby(level=0).cumcount().to_numpy() + 1
    names = list(map(_name, sites["ID"], sites["ALT"], numbers))
    table = sites.assign(ID=names, CM="0")[["CHROM", "ID", "CM", "POS", "ALT", "REF"]]
    table = table.set_axis(BIM, axis=1).astype(TEXT).reset_index(drop=True)
    table["allele1"] = table["allele1"].replace(".", "0")
    offsets = np.append(0, (np.bincount(origins) + 1).cumsum()).astype(np.uintp)

    def damaged(error: Exception) -> InputError:
        return InputError(
            f"{pgen} is cut short, or does not belong with {pvar.name} and {psam.name} "
            f"({str(error).strip()}). Copy the three again."
        )

    try:
        file = _Pgen(pgen, len(people), offsets)
    except RuntimeError as error:
        raise damaged(error) from error

    def read(rows: np.ndarray) -> np.ndarray:
        copies = np.empty((len(rows), len(people)), np.int8)
        try:
            for row, own in zip(rows, copies, strict=True):
                file.read(origins[row], own, numbers[row])
        except RuntimeError as error:
            raise damaged(error) from error
        return pack(CODES[copies.view(np.uint8) & 3])  # no call is -9

    variants = checked_variants(table, pvar)
    return Genotypes(prefix, variants, people, read, (pgen, pvar, psam), _build(header))


def _packed(first: np.ndarray, last: np.ndarray, allele: int) -> np.ndarray:
    copies = (first == allele).astype(np.uint8) + (last == allele)
    return pack(CODES[np.where((first < 0) | (last < 0), 3, copies)][None])


def _name(site: str, allele: str, number: int) -> str:
    return site if number == 1 or site == "." else f"{site}:{allele}"


def _headed(path: Path) -> tuple[pd.DataFrame, str]:
    """A table whose last line that starts with # is its header, and all those lines."""
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = list(takewhile(lambda line: line.startswith("#"), file))
    if not lines:
        raise InputError(f"{path} has no header line. Make it with plink2 --make-pgen.")
    return read_columns(path, tuple(lines[-1][1:].split()), len(lines)), "".join(lines)


def _build(header: str) -> str | None:
    length = re.search(r"##contig=<ID=(?:chr)?1,[^>]*?length=(\d+)", header)
    return BUILD_BY_LENGTH.get(length[1]) if length else None
