"""For each cluster, the nucleotides of the member that is nearest its consensus.

Any read with a member's amino acids may spell it, and the first spelling in order is taken.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurep.features import Repertoires
from gpurep.features.lots import Lot
from gpurep.io.arrays import ragged
from gpurep.store import Store
from gpurep_kernels.device import Device

FAR = 255  # more mismatches than any junction has residues
LEAST_PRUNED = 100_000  # rows


def nearest_members(reads: pa.Table, clusters: np.ndarray, consensuses: pa.Array) -> pa.Table:
    """`cluster`, `junction_aa`, `apart` and `is_spelled`, of the reads that may be nearest."""
    inside = np.flatnonzero(clusters >= 0)
    junctions, clusters = reads["junction_aa"].take(inside), clusters[inside]
    letters, offsets = ragged(junctions)
    differ = letters != ragged(consensuses.take(clusters))[0]
    columns = {
        "cluster": clusters,
        "junction_aa": junctions,
        "apart": np.add.reduceat(differ, offsets[:-1], dtype=np.uint8),
        "is_spelled": _in_frame(reads).take(inside),
    }
    return _pruned(pa.table(columns), len(consensuses))


class NearestMembers:
    """Gathers the `nearest_members` of many lots, and keeps few more than one a cluster."""

    def __init__(self, clusters: int) -> None:
        self.clusters, self.tables, self.room = clusters, list[pa.Table](), LEAST_PRUNED

    def add(self, table: pa.Table) -> None:
        self.tables.append(table)
        if sum(map(len, self.tables)) > self.room:
            self.tables = [self._joined()]
            self.room = 2 * len(self.tables[0]) + LEAST_PRUNED

    def nucleotides(self, store: Store, device: Device) -> np.ndarray:
        """Each cluster's; "" where none is known."""
        found = np.full(self.clusters, "", object)
        if not self.tables:
            return found
        members = self._joined()
        spell = partial(_spellings, members["junction_aa"].unique())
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
        table = _pruned(pa.concat_tables(self.tables), self.clusters)
        return table.group_by(table.column_names).aggregate([])


def _pruned(members: pa.Table, clusters: int) -> pa.Table:
    """Those that are no farther than a member of the same cluster that is known to be spelled."""
    cluster, apart, is_spelled = (members[c].to_numpy() for c in ("cluster", "apart", "is_spelled"))
    least = np.full(clusters, FAR, np.uint8)
    np.minimum.at(least, cluster[is_spelled], apart[is_spelled])
    return members.filter(apart <= least[cluster])


def _in_frame(reads: pa.Table) -> pa.ChunkedArray:
    residues, nucleotides = (pc.binary_length(reads[c]) for c in ("junction_aa", "junction"))
    return pc.equal(pc.multiply(residues, 3), nucleotides)


def _spellings(wanted: pa.Array, lot: Lot) -> pa.Table:
    kept = pc.and_(_in_frame(lot.reads), pc.is_in(lot.reads["junction_aa"], wanted))
    return _first_spellings(lot.reads.filter(kept))


def _first_spellings(reads: pa.Table) -> pa.Table:
    table = reads.group_by("junction_aa", use_threads=False).aggregate([("junction", "min")])
    return table.rename_columns({"junction_min": "junction"})
