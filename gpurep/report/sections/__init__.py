"""What the report says, section by section."""

import numpy as np
import pandas as pd

from gpurep.report.figures import DRAWINGS
from gpurep.report.page import Chart


def chart(name: str, title: str, caption: str, table: pd.DataFrame) -> Chart:
    return Chart(name, title, caption, table.reset_index(drop=True), DRAWINGS[name])


def classes(is_case: pd.Series) -> np.ndarray:
    return np.where(is_case, "case", "control")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
