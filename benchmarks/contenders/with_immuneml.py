# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["immuneML==3.0.27", "fisher"]
# ///
"""immuneML's 3-mer classifier, and its public-clone classifier after Emerson 2017."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from immuneML.app.ImmuneMLApp import ImmuneMLApp
from protocol import THREADS, serve, timed

METHODS = {
    "kmers": (
        {"KmerFrequency": {"k": 3}},
        {"LogisticRegression": {"solver": "lbfgs", "penalty": "l2"}},
    ),
    "clones": (
        {"SequenceAbundance": {"comparison_attributes": ["cdr3_aa", "v_call", "j_call"]}},
        "ProbabilisticBinaryClassifier",
    ),
}


def classify(out: Path, sheet: str, folds: int, variant: str) -> None:
    os.chdir(out)
    samples = pd.read_csv(sheet, sep="\t")[["file", "subject", "label"]]
    samples.set_axis(["filename", "subject_id", "label"], axis=1).to_csv("samples.csv", index=False)
    source = {"path": str(Path(sheet).parent), "metadata_file": str(out / "samples.csv")}
    encoding, method = METHODS[variant]
    definitions = {
        "datasets": {"d": {"format": "AIRR", "params": source | {"number_of_processes": THREADS}}},
        "encodings": {"e": encoding},
        "ml_methods": {"m": method},
    }
    training = {
        "type": "TrainMLModel",
        "dataset": "d",
        "labels": [{"label": {"positive_class": "case"}}],
        "settings": [{"encoding": "e", "ml_method": "m"}],
        "assessment": {"split_strategy": "stratified_k_fold", "split_count": folds},
        # With one setting and all the samples, it skips the inner loop.
        "selection": {"split_strategy": "random", "split_count": 1, "training_percentage": 1.0},
        "optimization_metric": "auc",
        "number_of_processes": THREADS,
    }
    plan = {"definitions": definitions, "instructions": {"i": training}}
    Path("plan.yaml").write_text(json.dumps(plan))
    with timed():
        (state,) = ImmuneMLApp(Path("plan.yaml"), Path("result"), "ERROR").run()
    items = (fold.label_states["label"].optimal_assessment_item for fold in state.assessment_states)
    np.save("answer.npy", [item.performance["auc"] for item in items])


if __name__ == "__main__":
    serve(f"immuneML {version('immuneML')}", classify)
