"""Tables as wide as IgBLAST's, for timing imports."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Where IgBLAST's regions lie in a typical heavy chain.
REGIONS = {
    "fwr1": (0, 75),
    "cdr1": (75, 99),
    "fwr2": (99, 150),
    "cdr2": (150, 174),
    "fwr3": (174, 288),
    "cdr3": (288, 333),
    "fwr4": (333, 366),
}
SEGMENTS = {"v": (0, 294), "d": (300, 318), "j": (321, 369)}


def widened(table: pa.Table, seed: int) -> pa.Table:
    """Add the other columns of IgBLAST's AIRR output, with values of the usual length and kind."""
    random, rows = np.random.default_rng(seed), len(table)
    bases = table["sequence"]
    residues = pc.binary_join_element_wise(*[table["junction_aa"]] * 7, "")
    columns = dict(zip(table.column_names, table.columns, strict=True))

    def add_text(name: str, start: int, stop: int) -> None:
        columns[name] = pc.utf8_slice_codeunits(bases, start, stop)
        columns[f"{name}_aa"] = pc.utf8_slice_codeunits(residues, 0, (stop - start) // 3)

    def add_places(name: str, start: int, stop: int) -> None:
        columns[f"{name}_start"] = start + random.integers(1, 9, rows)
        columns[f"{name}_end"] = stop + random.integers(1, 9, rows)

    for name in ("stop_codon", "vj_in_frame", "v_frameshift", "complete_vdj"):
        columns[name] = table["productive"]
    for name in ("sequence_alignment", "germline_alignment"):
        add_text(name, 0, 369)
    for name, span in REGIONS.items():
        add_text(name, *span)
        add_places(name, *span)
    for gene, span in SEGMENTS.items():
        for kind in ("sequence", "germline"):
            add_text(f"{gene}_{kind}_alignment", *span)
            add_places(f"{gene}_{kind}", *span)
        add_places(f"{gene}_alignment", *span)
        columns[f"{gene}_cigar"] = [f"{span[0]}S{span[1] - span[0]}M{369 - span[1]}S"] * rows
        for name in ("score", "support", "identity"):
            columns.setdefault(f"{gene}_{name}", random.uniform(80, 100, rows).round(3))
    for name, start in (("np1", 294), ("np2", 318)):
        columns[name] = pc.utf8_slice_codeunits(bases, start, start + 6)
    for name in ("np1", "np2", "junction", "junction_aa"):
        columns[f"{name}_length"] = pc.binary_length(columns[name])
    return pa.table(columns)
