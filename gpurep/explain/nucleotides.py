"""For each cluster, the nucleotides of the member that is nearest its consensus.

Any read with a member's amino acids may spell it, and the first spelling in order is taken.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurep.backend.threads import turn
from gpurep.features import Repertoires
from gpurep.features.lots import Lot
from gpurep.io.arrays import ragged
from gpurep.store import Store
from gpurep_kernels.device import Device
from gpurep_kernels.hamming import Ragged, content_hashes

FAR = 255  # more mismatches than any junction has residues
LEAST_PRUNED = 100_000  # rows
KEY = pa.string()  # Arrow groups by these several times faster than by large strings


def nearest_members(reads: pa.Table, clusters: np.ndarray, consensuses: pa.Array) -> pa.Table:
    """`cluster`, `junction_aa`, `apart` and `is_spelled`, of the reads that may be nearest."""
    inside = np.flatnonzero(clusters >= 0)
    junctions, clusters = reads["junction_aa"].take(inside), clusters[inside]
    letters, offsets = ragged(junctions)
    differ = letters != ragged(consensuses.take(clusters))[0]
    columns = {
        "cluster": clusters,
        "junction_aa": junctions.cast(KEY),
        "apart": np.add.reduceat(differ, offsets[:-1], dtype=np.uint8),
        "is_spelled": _in_frame(reads).take(inside),
    }
    return _pruned(pa.table(columns), np.full(len(consensuses), FAR, np.uint8))


class NearestMembers:
    """Gathers the `nearest_members` of many lots, and keeps those that may still be nearest."""

    def __init__(self, clusters: int) -> None:
        self.least = np.full(clusters, FAR, np.uint8)
        self.tables, self.room = list[pa.Table](), LEAST_PRUNED

    def add(self, table: pa.Table) -> None:
        self.tables.append(_pruned(table, self.least))
        if sum(map(len, self.tables)) > self.room:
            self.tables = [self._joined()]
            self.room = 2 * len(self.tables[0]) + LEAST_PRUNED

    def nucleotides(self, store: Store, device: Device) -> np.ndarray:
        """Each cluster's; "" where none is known."""
        found = np.full(len(self.least), "", object)
        if not self.tables:
            return found
        members = self._joined()
        if not len(members):
            return found
        spell = partial(_spellings, np.sort(_hashes(members, device)), device)
        columns, known = ("junction_aa", "junction"), []
        for table in Repertoires.load(store).each_lot(spell, device, "Spelling clusters", columns):
            known.append(table)
            if sum(map(len, known)) > 2 * len(members):
                known = [_first_spellings(pa.concat_tables(known))]
        spelled = _first_spellings(pa.concat_tables(known))
        places = pc.index_in(members["junction_aa"], spelled["junction_aa"])
        members = members.append_column("junction", spelled["junction"].take(places)).drop_null()
        members = members.sort_by([("apart", "ascending"), ("junction", "ascending")])
        clusters, firsts = np.unique(members["cluster"].to_numpy(), return_index=True)
        found[clusters] = members["junction"].take(firsts).to_numpy()
        return found

    def _joined(self) -> pa.Table:
        table = _pruned(pa.concat_tables(self.tables), self.least)
        return table.group_by(table.column_names).aggregate([])


def _pruned(members: pa.Table, least: np.ndarray) -> pa.Table:
    """Those no farther than their cluster's `least`, which spelled members first lower."""
    cluster, apart, is_spelled = (members[c].to_numpy() for c in ("cluster", "apart", "is_spelled"))
    np.minimum.at(least, cluster[is_spelled], apart[is_spelled])
    return members.filter(apart <= least[cluster])


def _in_frame(reads: pa.Table) -> pa.ChunkedArray:
    residues, nucleotides = (pc.binary_length(reads[c]) for c in ("junction_aa", "junction"))
    return pc.equal(pc.multiply(residues, 3), nucleotides)


def _hashes(reads: pa.Table, device: Device) -> np.ndarray:
    with turn(device) as own:
        return own.get(content_hashes(own, Ragged(*map(own.put, ragged(reads["junction_aa"])))))


def _spellings(wanted: np.ndarray, device: Device, lot: Lot) -> pa.Table:
    hashes = _hashes(lot.reads, device)
    order = np.argsort(hashes)  # a search for ascending values stays in the cache
    found = wanted.take(wanted.searchsorted(hashes[order]), mode="clip") == hashes[order]
    reads = lot.reads.take(order[found])
    reads = reads.filter(_in_frame(reads))
    columns = {"junction_aa": reads["junction_aa"].cast(KEY), "junction": reads["junction"]}
    return _first_spellings(pa.table(columns))


def _first_spellings(reads: pa.Table) -> pa.Table:
    table = reads.group_by("junction_aa", use_threads=False).aggregate([("junction", "min")])
    return table.rename_columns({"junction_min": "junction"})
