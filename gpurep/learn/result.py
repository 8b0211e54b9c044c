"""What `classify` found, and its folder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from gpurep.io.output import AnyPath, output_folder, write_json, write_table
from gpurep.io.results import read_results
from gpurep.learn.model import Model

MODEL_FILE = "model.h5"
EXPLAIN_FOLDER = "explain"  # where `explain` writes by default, beside the model
TABLES = ("holdouts", "scores", "samples", "features", "representations", "permutations")
TEXT = (
    *("sample", "subject", "label", "predicted", "feature", "representation", "chain"),
    *("v_gene", "j_gene", "consensus"),
)
CELLS_AT_ONCE = 500_000  # of the matrix


@dataclass(frozen=True)
class Classification:
    """The result of `classify`. Each frame is also a TSV file; docs/classification.md has columns.

    Attributes
    ----------
    summary
        `auc`, `f1`, `null_auc`, `p_value` and the rest of `summary.json`.
    holdouts, scores, samples
        One row for each holdout, each held-out sample of each holdout, and each sample.
    features, matrix
        One row for each feature, and the values as samples x features (None after `read`).
    representations
        How each representation and chain does by itself.
    permutations
        The mean AUC under each permutation of the labels.
    model
        Trained on all samples, for `predict`.
    """

    summary: dict[str, Any]
    holdouts: pd.DataFrame
    scores: pd.DataFrame
    samples: pd.DataFrame
    features: pd.DataFrame
    representations: pd.DataFrame
    permutations: pd.DataFrame
    matrix: sparse.csr_array | None
    model: Model

    def __repr__(self) -> str:
        return f"Classification(auc={self.summary['auc']:.3f}, p_value={self.summary['p_value']})"

    @classmethod
    def read(cls, folder: AnyPath) -> "Classification":
        """The result that `classify` wrote to a folder, but for the matrix."""
        model = Model.load(Path(folder, MODEL_FILE))
        summary, tables = read_results(folder, TABLES, TEXT, "classify")
        return cls(summary, **tables, matrix=None, model=model)

    def write(self, folder: Path, *, matrix: bool = False) -> None:
        """Write the files into an existing folder; `matrix` adds `matrix.tsv.gz`."""
        write_json(self.summary, folder / "summary.json", allow_nan=False)
        for name in TABLES:
            write_table(getattr(self, name), folder / f"{name}.tsv")
        self.model.save(folder / MODEL_FILE)
        if matrix:
            write_table(self._matrix_rows(), folder / "matrix.tsv.gz")

    def _matrix_rows(self) -> Iterator[pd.DataFrame]:
        names = self.features[["feature", "representation", "chain"]]
        by_feature = sparse.csc_array(self.matrix).T
        size = max(1, CELLS_AT_ONCE // len(self.samples))
        for first in range(0, len(names), size):
            rows = slice(first, first + size)
            values = pd.DataFrame(by_feature[rows].toarray(), names.index[rows])
            values.columns = "sample " + self.samples["sample"]
            yield pd.concat([names[rows], values], axis=1)


def discard_explanation(folder: Path) -> None:
    """Delete what `explain` wrote beside a model that has been replaced. Other files stay."""
    stale = folder / EXPLAIN_FOLDER
    if stale.is_symlink() or not (stale / "sets.tsv").exists():  # only `explain` writes that
        return
    with output_folder(stale, force=True):
        pass  # no results take the place of the earlier ones
    for listing in stale.glob(".gpurep-*"):
        listing.unlink()
    with suppress(OSError):
        stale.rmdir()
