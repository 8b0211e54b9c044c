"""Motif search on a cohort like that of Apeltsin 2017, and the heuristic beside SQLite queries."""

import sqlite3
import time
from functools import partial

import gpurep
from benchmarks.harness import PAPER, best_time, options, report, run_command, simulated_store
from gpurep.backend import resolve
from gpurep.cohort.contrast import contrast
from gpurep.motifs.alphabet import residue_classes
from gpurep.motifs.hits import by_heuristic
from gpurep.motifs.notation import Motif
from gpurep.motifs.settings import SearchSettings
from gpurep.motifs.space import OFFSET_LIMITS, SearchSpace
from gpurep.store import Store

LEAST_CASES, SEPARATION, GAPS = 30, 15, 2

Piece = tuple[int, int, str]  # from the end or not, offset, residues


class SqliteHaystack:
    """The heuristic's steps as indexed queries in memory, with the same pruning as gpurep's."""

    def __init__(self, store: Store) -> None:
        self.db = sqlite3.connect(":memory:")
        self.db.executescript(
            """CREATE TABLE triplets (read INT, side INT, at INT, residues TEXT, case_id INT,
                control_id INT, PRIMARY KEY (read, side, at)) WITHOUT ROWID;
            CREATE TABLE chosen (read INTEGER PRIMARY KEY);"""
        )
        is_case = store.samples["label"].eq("case").tolist()
        reads = store.read(["sample", "sequence_aa", "junction_aa", "junction_start_aa"])
        for read, (sample, text, junction, start) in enumerate(
            zip(*reads.to_pydict().values(), strict=True)
        ):
            owner = (sample, None) if is_case[sample] else (None, sample)
            for side, anchor in enumerate((start, start + len(junction) - 1)):
                least, most = OFFSET_LIMITS[side]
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
        return {str(Motif.parse(",".join(motif))) for motif in parts}


def heuristic_alone(store: Store, backend: str) -> None:
    """Reading the store and searching it, without the tests and tables that `motifs` adds."""
    space = SearchSpace(contrast(store, "case"), residue_classes("exact"), 1, resolve(backend))
    by_heuristic(space, space.units.is_case, SearchSettings(preset="haystack"))


def main() -> None:
    parser = options(__doc__, rows=1e5)
    parser.add_argument("--modes", nargs="+", default=["sqlite", "preset", "exhaustive"])
    args = parser.parse_args()
    store = simulated_store(args.work, args.rows, **PAPER, seed=args.seed)
    title, rows = f"Motif search in {store.samples['rows'].sum():,} whole reads", []
    if "sqlite" in args.modes:
        search = partial(gpurep.motifs, store, "case", preset="haystack", backend=args.backend)
        ours, found = best_time(partial(search, direction="case"), 2)
        steps, _ = best_time(partial(heuristic_alone, store, args.backend))
        loading, peer = best_time(partial(SqliteHaystack, store), 1)
        started, theirs = time.process_time(), peer.search()  # SQLite uses one core
        queries = time.process_time() - started
        if theirs != set(found.motifs["motif"]):
            raise SystemExit("gpurep and SQLite found different motifs")
        row = {
            "same steps s": steps,
            "whole API s": ours,
            "SQLite queries s": queries,
            "SQLite loading s": loading,
        }
        report(
            title, [row | {"times faster": queries / steps, "motifs": len(theirs)}], args.backend
        )
    for mode in (mode for mode in args.modes if mode != "sqlite"):
        folder, preset = args.work / "motifs", ["--preset", "haystack"] * (mode == "preset")
        arguments = "motifs", store.path, "--case", "case", "--backend", args.backend, *preset
        seconds, memory = run_command(*arguments, "-o", folder, "--force")
        lines = (folder / "motifs.tsv").read_text().splitlines()
        first = lines[1].split("\t") if len(lines) > 1 else ["none"]
        rows.append(
            {"search": mode, "command s": seconds, "GB": memory, "first": " ".join(first[:6])}
        )
    if rows:
        report(title, rows, args.backend)


if __name__ == "__main__":
    main()
