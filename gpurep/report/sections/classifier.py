"""How well the classifier does."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from gpurep.explain.findings import Findings
from gpurep.report.figures.performance import PERMUTED
from gpurep.report.page import Block, Note, Section, Table
from gpurep.report.sections import chart, classes


def classifier(findings: Findings) -> Section:
    summary, samples = findings.summary, findings.samples
    false, true, _ = roc_curve(findings.scores["is_case"], findings.scores["probability"].round(4))
    curve = pd.DataFrame({"false_positive_rate": false, "true_positive_rate": true})
    scored = samples.dropna(subset="probability").sort_values("probability", kind="stable")
    scored = scored.assign(**{"class": classes(scored["is_case"])}).drop(columns="is_case")
    blocks = [
        chart(
            "roc",
            "ROC curve",
            f"The held-out scores of all {summary['holdouts']:,} holdouts, pooled. The AUC of "
            f"{summary['auc']:.3f} is the mean of the holdouts' own curves.",
            curve,
        ),
        _permutations(findings),
        chart(
            "scores",
            "Each sample's out-of-sample score",
            "The mean over the holdouts in which the model did not see the sample's subject.",
            scored,
        ),
        Table("Scores", scored.drop(columns="class"), "figures/scores.tsv", folded=True),
        chart(
            "representations",
            "What each representation achieves",
            "Mean and standard deviation over holdouts. The first bar is the model; the last is "
            "the same with shuffled training labels. After Shemesh 2021, Figure 2.",
            _with_control(findings),
        ),
    ]
    return Section("Classifier", blocks)


def _permutations(findings: Findings) -> Block:
    summary, permuted = findings.summary, findings.permutations["auc"]
    if permuted.empty:
        return Note("Scores against permuted labels are not shown, since permutations was 0.")
    table = {
        "labels": ["real", *["permuted"] * len(permuted)],
        "auc": np.append(summary["permutation_auc"], permuted),
    }
    caption = f"Real and shuffled labels, each on {summary['permutation_holdouts']} holdouts."
    return chart("permutations", "Against permuted labels", caption, pd.DataFrame(table))


def _with_control(findings: Findings) -> pd.DataFrame:
    table, null = findings.representations, findings.holdouts[["null_auc", "null_f1"]]
    null = null.set_axis(["auc", "f1"], axis=1)
    names = {"chain": table["chain"].iloc[0], "representation": PERMUTED}
    control = {**names, **null.mean(), **null.std(ddof=0).add_suffix("_sd")}
    return pd.concat([table, pd.DataFrame([control])])
