"""Real files of every format, against a count made with the csv module alone."""

import csv
import gzip
import re
from collections import Counter
from pathlib import Path

import airr
import pandas as pd
import pytest

from gpurep.store import export, import_, info
from tests.io.tables import refused, rows

DATA = Path(__file__).parents[3] / "shared" / "data"
FILES = sorted([*DATA.glob("formats/*.gz"), *DATA.glob("igh-full/*.gz")])
AIRR = "v_call j_call junction_aa productive duplicate_count"
MIXCR = "allVHitsWithScore allJHitsWithScore"
COLUMNS = {
    "10x": "v_gene j_gene cdr3 productive -",
    "changeo": "V_CALL J_CALL JUNCTION - DUPCOUNT",
    "immunoseq-v1": "v_family j_family amino_acid frame_type reads",
    "immunoseq-v2": "vFamilyName jFamilyName aminoAcid sequenceStatus count (templates/reads)",
    "mixcr3": f"{MIXCR} aaSeqImputedCDR3 - cloneCount",
    "mixcr4": f"{MIXCR} aaSeqCDR3 - uniqueMoleculeCount",
    "oas": AIRR.replace("duplicate_count", "Redundancy"),
    "trust4-report": "V J CDR3aa - #count",
    "vdjtools": "v j cdr3aa - count",
}


def count_by_hand(path):
    """Return the rows read, and the reads kept for each junction."""
    names = next((c for start, c in COLUMNS.items() if path.name.startswith(start)), AIRR)
    with gzip.open(path, "rt") as file:
        lines = file.readlines()[path.name.startswith("oas") :]
    table = list(csv.DictReader(lines, delimiter="," if ".csv" in path.name else "\t"))
    reads = Counter()
    for row in table:
        v, j, junction, productive, count = (row.get(name, "") for name in names.split(" ", 4))
        if (
            not {v, j} & {"", ".", "None"}
            and re.fullmatch("[ACDEFGHIKLMNPQRSTVWY]+", junction)
            and productive in ("", "T", "True", "In")
        ):
            reads[junction] += 1 if row.get("cell_id") else int(float(count or 1))
    return len(table), reads


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_totals_and_round_trip(tmp_path, path):
    sheet = pd.DataFrame({"subject": ["S"], "file": [path]})
    rows_read, expected = count_by_hand(path)
    if not expected:
        with refused(path.name, f"{rows_read} no junction"):
            import_(sheet, tmp_path / "store.h5")
        return
    store = import_(sheet, tmp_path / "store.h5", species="mouse" if "v2" in path.name else "human")
    found = Counter()
    for read in rows(store):
        found[read["junction" if "changeo" in path.name else "junction_aa"]] += read["count"]
        assert read["sequence_aa"][read["junction_start_aa"] :].startswith(read["junction_aa"])
    assert (info(store)["rows_read"][0], found) == (rows_read, expected)
    exported = export(store, tmp_path / "export.tsv")
    assert airr.validate_rearrangement(str(exported))
    assert import_(exported, tmp_path / "again.h5").checksum == store.checksum
