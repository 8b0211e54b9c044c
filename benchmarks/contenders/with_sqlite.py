"""The motif heuristic of Apeltsin 2017 as SQLite queries, which use one core."""

import sqlite3
from pathlib import Path

from protocol import serve, timed
from pyarrow import feather

LEAST_CASES, SEPARATION, GAPS = 30, 15, 2

Piece = tuple[int, int, str]  # from the end or not, offset, residues


class SqliteHaystack:
    """The heuristic's steps as indexed queries in memory, with the same pruning as gpurep's."""

    def __init__(self, rows: str, limits: list[list[int]]) -> None:
        self.db = sqlite3.connect(":memory:")
        self.db.executescript(
            """CREATE TABLE triplets (read INT, side INT, at INT, residues TEXT, case_id INT,
                control_id INT, PRIMARY KEY (read, side, at)) WITHOUT ROWID;
            CREATE TABLE chosen (read INTEGER PRIMARY KEY);"""
        )
        columns = ["sample", "label", "sequence_aa", "junction_aa", "junction_start_aa"]
        reads = feather.read_table(rows, columns)
        for read, (sample, label, text, junction, start) in enumerate(
            zip(*reads.to_pydict().values(), strict=True)
        ):
            owner = (sample, None) if label == "case" else (None, sample)
            for side, anchor in enumerate((start, start + len(junction) - 1)):
                least, most = limits[side]
                places = range(max(0, anchor + least), min(len(text) - 2, anchor + most + 1))
                rows = ((read, side, at - anchor, text[at : at + 3], *owner) for at in places)
                self.db.executemany("INSERT INTO triplets VALUES (?,?,?,?,?,?)", rows)
        self.db.execute(
            "CREATE INDEX by_item ON triplets (residues, side, at, case_id, control_id)"
        )

    def _tally(self, source: str, parameters: tuple = ()) -> list[tuple]:
        return self.db.execute(
            f"""SELECT t.side, t.at, t.residues, COUNT(DISTINCT t.case_id) a,
                COUNT(DISTINCT t.control_id) b FROM {source} GROUP BY t.residues, t.side, t.at
                HAVING a >= {LEAST_CASES} ORDER BY a DESC, b, t.side, t.at""",
            parameters,
        ).fetchall()

    def _short_motifs(self, motif: frozenset[Piece]) -> list[tuple[frozenset[Piece], int]]:
        one = "SELECT read FROM triplets WHERE side = ? AND at = ? AND residues = ?"
        if motif:
            first, *others = sorted(motif, key=self.rows.get)
            also = f" AND EXISTS ({one} AND read = t.read)" * len(others)
            self.db.execute("DELETE FROM chosen")
            query = f"INSERT INTO chosen {one.replace('triplets', 'triplets t')}{also}"
            self.db.execute(query, sum(others, first))
        inside = "triplets {0}"
        if motif:  # look up each chosen read, rather than scan the index of items
            inside = (
                f"chosen CROSS JOIN {inside} INDEXED BY sqlite_autoindex_triplets_1 USING (read)"
            )
        best = {row[2]: row for row in reversed(self._tally(inside.format("t")))}
        found = []
        for *atom, a, b in best.values():
            if a - b >= SEPARATION:
                found.append((frozenset([tuple(atom)]), b))
                beside = f"""{inside.format("s")} CROSS JOIN triplets t ON t.read = s.read
                    AND t.side = s.side AND t.at IN (s.at - 1, s.at + 1)
                    WHERE s.side = ? AND s.at = ? AND s.residues = ?"""
                for *piece, a, b in self._tally(beside, tuple(atom)):
                    if a - b >= SEPARATION:
                        found.append((frozenset([tuple(atom), tuple(piece)]), b))
        return found

    def search(self) -> set[str]:
        counts = "SELECT side, at, residues, COUNT(*) FROM triplets GROUP BY residues, side, at"
        self.rows = {row[:3]: row[3] for row in self.db.execute(counts)}
        current: set[frozenset[Piece]] = {frozenset()}
        found = set()
        for _ in range(GAPS + 1):
            merged = {m | more: b for m in current for more, b in self._short_motifs(m) if more - m}
            found |= {motif for motif, controls in merged.items() if not controls}
            current = set(merged) - found
        parts = ((f"({r},{f'end{at:+d}' if side else -at})" for side, at, r in m) for m in found)
        return {",".join(motif) for motif in parts}


def motifs(out: Path, rows: str, limits: list[list[int]]) -> None:
    with timed():
        found = SqliteHaystack(rows, limits).search()
    (out / "motifs.tsv").write_text("\n".join(["motif", *found]) + "\n")


if __name__ == "__main__":
    serve(f"SQLite {sqlite3.sqlite_version}", motifs)
