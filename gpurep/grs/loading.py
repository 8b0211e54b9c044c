"""Opens genotypes in any format, and narrows them to the people asked for."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpurep.errors import InputError
from gpurep.grs import bed, formats
from gpurep.grs.genotypes import Genotypes
from gpurep.io.output import AnyPath

if TYPE_CHECKING:
    from gpurep.io.tables import TableSource

Source = Genotypes | AnyPath
VCF_SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")
SETS = {bed.SUFFIXES: bed.read_bed, (".pgen", ".pvar", ".psam"): formats.read_pgen}


def load(
    source: Source,
    *,
    markers: Source | None = None,
    phenotypes: "TableSource | None" = None,
    case: str | None = None,
    keep: "TableSource | None" = None,
    remove: "TableSource | None" = None,
    hla: "TableSource | None" = None,
    subgroup: str | None = None,
) -> Genotypes:
    """Open genotypes. Every function of `gpurep.grs` takes the result in place of a path.

    Parameters
    ----------
    source
        The prefix of PLINK 1 or PLINK 2 files, one of those files, or a VCF or BCF file.
    markers
        More genotypes of the same people, such as SNP2HLA's, to join the variants.
    phenotypes, case
        A table of each person's status, in place of the fam file's; and the cases' label in it,
        unless the labels are 1 and 2, 0 and 1, or control and case.
    keep, remove
        Lists of people.
    hla, subgroup
        What `hla` returned or wrote, and whom to keep by it, such as ``"DQ2.5"`` or ``"high"``.
    """
    genotypes = source if isinstance(source, Genotypes) else _open(str(source))
    tables = [phenotypes, keep, remove, hla]
    if all(each is None for each in (*tables, markers, case, subgroup)):
        return genotypes
    from gpurep.grs import heterodimers, merging, people  # slow to import

    if markers is not None:
        genotypes = merging.with_markers(genotypes, load(markers))
    table, kept = genotypes.people, np.ones(len(genotypes.people), bool)
    if phenotypes is not None:
        status = people.status_of(table, phenotypes, case)
        table = table.assign(status=status).drop(columns="phenotype", errors="ignore")
    elif case is not None:
        raise InputError("--case names a label in a table. Add --phenotypes FILE.")
    if keep is not None:
        kept &= people.is_listed(table, keep)
    if remove is not None:
        kept &= ~people.is_listed(table, remove)
    if hla is not None and subgroup is None:
        raise InputError("--hla chooses people here. Add --subgroup, such as --subgroup DQ2.5.")
    if subgroup is not None:
        kept &= heterodimers.in_subgroup(table, hla, subgroup)
    if not kept.any():
        raise InputError(
            f"{genotypes.name}: nobody is left. Check --keep, --remove and --subgroup."
        )
    inputs = (*genotypes.inputs, *files_among(*tables))
    return replace(genotypes, people=table, inputs=inputs).with_people(kept)


def files_among(*sources: Any) -> list[Path]:
    """The sources that are files, rather than frames or None."""
    paths = [
        Path(each) for each in sources if each is not None and not isinstance(each, pd.DataFrame)
    ]
    return [path for path in paths if path.is_file()]


def is_genotypes(name: str) -> bool:
    """Whether a path is meant as genotypes, rather than as a table."""
    suffixes = (*VCF_SUFFIXES, *(suffix for each in SETS for suffix in each))
    return name.lower().endswith(suffixes) or not Path(name).is_file()


def _open(name: str) -> Genotypes:
    if name.lower().endswith(VCF_SUFFIXES) and Path(name).is_file():
        return formats.read_vcf(Path(name))
    for suffixes, read in sorted(SETS.items(), key=lambda item: not name.endswith(item[0])):
        prefix = name[: name.rindex(".")] if name.endswith(suffixes) else name
        lacking = [prefix + suffix for suffix in suffixes if not Path(prefix + suffix).is_file()]
        if not lacking:
            return read(prefix)
        if Path(prefix + suffixes[0]).is_file() or len(lacking) == 1:
            raise InputError(f"{lacking[0]} is missing. Keep {', '.join(suffixes)} files together.")
    raise InputError(
        f"{name}: there is no such file. For genotypes, give the prefix of bed, bim and fam "
        "files or of pgen, pvar and psam files, or a VCF file."
    )
