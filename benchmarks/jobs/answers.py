"""Reads what contenders wrote."""

from pathlib import Path

import numpy as np
import pandas as pd


def table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", engine="pyarrow")


def array(out: Path) -> np.ndarray:
    return np.load(out / "answer.npy")
