"""What a store's file holds beside its reads; docs/store.md describes the format."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

import h5py
import numpy as np

from gpurep.io.repertoires.records import TableRecord

KIND = "store"
VERSION = 1


class Stratum(NamedTuple):
    """One sample's reads of one locus and isotype."""

    sample: int
    locus: str
    isotype: str
    rows: int
    reads: int


@dataclass
class Header:
    """All that is known of a store without touching its reads."""

    samples: list[dict[str, str]]
    tables: list[TableRecord]
    strata: list[Stratum]
    names: dict[str, list[str]]
    text_bytes: dict[str, list[int]]
    checksum: str

    def save(self, file: h5py.File) -> None:
        text = json.dumps(vars(self), default=vars).encode()
        file.create_dataset("header", data=np.frombuffer(text, np.uint8), fletcher32=True)
        file.attrs["checksum"] = np.bytes_(self.checksum)

    @classmethod
    def load(cls, file: h5py.File) -> Self:
        fields = json.loads(file["header"][:].tobytes())
        fields["tables"] = [TableRecord(**table) for table in fields["tables"]]
        fields["strata"] = [Stratum(*stratum) for stratum in fields["strata"]]
        return cls(**fields)
