"""pandas, a process a core. It loads each table and saves it, with no checks or cleaning."""

from pathlib import Path

import numpy as np
import pandas as pd
from protocol import on_all_cores, serve, timed

WANTED = {"sequence_id", "sequence", "sequence_aa", "junction", "junction_aa", "duplicate_count"}
WANTED |= {"v_call", "d_call", "j_call", "c_call", "productive", "locus", "v_identity", "cell_id"}


def load(out: Path, sheet: str, variant: str) -> None:
    def convert(path: Path) -> int:
        table = pd.read_csv(path, sep="\t", **settings)
        table[columns].to_feather(out / f"{path.name}.arrow", compression="uncompressed")
        return len(table)

    with timed():
        paths = [Path(sheet).parent / name for name in pd.read_csv(sheet, sep="\t")["file"]]
        columns = [name for name in pd.read_csv(paths[0], sep="\t", nrows=0) if name in WANTED]
        tuned = {"engine": "pyarrow", "dtype_backend": "pyarrow", "usecols": columns}
        settings = tuned if variant == "tuned" else {}
        sizes = on_all_cores(convert, paths)
    np.save(out / "answer.npy", sizes)


if __name__ == "__main__":
    serve(f"pandas {pd.__version__}", load)
