"""A cohort's genotypes, which stay packed at two bits and are read only when needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpurep.backend import spare_memory
from gpurep_kernels.cpu import CpuDevice
from gpurep_kernels.device import Device
from gpurep_kernels.genotypes.packing import by_code, count_calls, select_people, slots_of, unpack
from gpurep_kernels.kernel import Array

BLOCK_BYTES, BLOCK_SHARE = 1 << 24, 1 / 32  # at most; reading may take a byte for each call, twice
AUTOSOMES = [str(number) for number in range(1, 23)]
CASE, CONTROL, UNKNOWN = 2, 1, 0
Reader = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Genotypes:
    """Calls of `variants` in `people`.

    Attributes
    ----------
    variants
        `chromosome`, `id`, `centimorgans`, `position`, `allele1` (the one counted) and `allele2`.
    people
        `fid`, `iid`, `father`, `mother`, `sex`, and `status`: 2 case, 1 control, 0 unknown.
    read
        Gives the words of the variants with those numbers; see `gpurep_kernels.genotypes`.
    inputs
        The files that it comes from.
    build
        The genome build, if a file states it.
    """

    name: str
    variants: pd.DataFrame
    people: pd.DataFrame
    read: Reader = field(repr=False)
    inputs: tuple[Path, ...] = ()
    build: str | None = None

    def __repr__(self) -> str:
        return f"Genotypes({len(self.people):,} people, {len(self.variants):,} variants)"

    @property
    def founders(self) -> np.ndarray:
        """People without named parents, from whom PLINK takes frequencies; all, if none are."""
        founders = ((self.people["father"] == "0") & (self.people["mother"] == "0")).to_numpy()
        return founders if founders.any() else ~founders

    def with_variants(self, chosen: np.ndarray) -> "Genotypes":
        """Only the variants of a mask, or with those numbers."""
        rows = np.arange(len(self.variants))[chosen]
        variants = self.variants.take(rows).reset_index(drop=True)
        return replace(self, variants=variants, read=lambda asked: self.read(rows[asked]))

    def with_people(self, chosen: np.ndarray) -> "Genotypes":
        """Only the people of a mask, or with those numbers."""
        columns, cpu = np.arange(len(self.people))[chosen], CpuDevice()
        if np.array_equal(columns, np.arange(len(self.people))):
            return self
        people = self.people.take(columns).reset_index(drop=True)
        return replace(
            self, people=people, read=lambda asked: select_people(cpu, self.read(asked), columns)
        )

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the words, a few megabytes at a time."""
        room = min(BLOCK_BYTES, int(BLOCK_SHARE * spare_memory()))
        size, rows = max(1, 4 * room // len(self.people)), np.arange(len(self.variants))
        for first in range(0, len(rows), size):
            yield slice(first, first + size), self.read(rows[first : first + size])

    def words(self, device: Device) -> Array:
        """All calls, on the device."""
        width = self.read(np.arange(1)).shape[1]
        words = device.xp.empty((len(self.variants), width), np.uint32)
        for rows, block in self.blocks():
            words[rows] = device.put(block)
        return words

    def counts(self, device: Device, *groups: np.ndarray) -> np.ndarray:
        """Groups of people x variants x (0, 1, 2 copies, no call)."""
        masks = np.stack(groups)
        parts = [count_calls(device, device.put(block), masks) for _, block in self.blocks()]
        return np.concatenate(parts, axis=1)

    def dosages(self) -> np.ndarray:
        """Variants x people: copies of `allele1`, or NaN. It takes 16 times the bed file's size."""
        cpu, copies = CpuDevice(), np.tile(np.arange(3), (len(self.variants), 1))
        values = unpack(cpu, self.words(cpu), by_code(copies, np.nan).astype(np.float32))
        return values[:, slots_of(len(self.people))]


def frequencies(counts: np.ndarray) -> np.ndarray:
    """The frequency of `allele1`; 0 where nobody has a call."""
    called = counts[..., 0] + counts[..., 1] + counts[..., 2]
    return (counts[..., 1] / 2 + counts[..., 2]) / np.maximum(called, 1)


def minor_frequencies(counts: np.ndarray) -> np.ndarray:
    return np.minimum(frequencies(counts), frequencies(counts[..., 2::-1]))


def chromosome_names(names: pd.Series) -> pd.Series:
    """One spelling for each chromosome: chr1 is 1, and 23 is X."""
    usual = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}
    places, distinct = pd.factorize(names, use_na_sentinel=False)
    bare = (str(name).upper().removeprefix("CHR") for name in distinct)
    spelled = pd.Index([usual.get(name, name) for name in bare], dtype="string[pyarrow]")
    return pd.Series(spelled.take(places), names.index)


def in_memory(
    name: str, variants: pd.DataFrame, people: pd.DataFrame, words: np.ndarray
) -> Genotypes:
    """Genotypes from words, with PLINK's blanks for the columns that the frames lack."""
    blanks = {"fid": "0", "iid": "", "father": "0", "mother": "0", "sex": "0", "status": UNKNOWN}
    people = pd.DataFrame({key: people.get(key, blank) for key, blank in blanks.items()})
    columns = ["chromosome", "id", "centimorgans", "position", "allele1", "allele2"]
    variants = variants.reindex(columns=columns, fill_value="0")
    return Genotypes(name, variants, people, words.__getitem__)
