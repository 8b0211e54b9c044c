"""The cohort, what was dropped, and what its repertoires are like."""

import numpy as np
import pandas as pd

from gpurep.io.schema import DROP_REASONS
from gpurep.progress import log
from gpurep.report.page import Block, Note, Section, Table
from gpurep.report.repertoires import MOST_COMPARED, SUSPECT_FOLD, Survey
from gpurep.report.sections import chart, classes, counted

MOST_PAIRS = 200
REASONS = {
    "non_productive": "not productive",
    "no_junction": "no junction",
    "no_v_gene": "no V gene",
    "no_j_gene": "no J gene",
    "bad_residue": "a stop or unknown residue",
    "zero_count": "a count of 0",
}


def cohort(samples: pd.DataFrame, compared: pd.Series, left_out: dict[str, str]) -> Section:
    """`samples` is `info`'s table; `left_out` says why the classifier did without some."""
    reasons = samples["left_out"].mask(
        samples["left_out"].eq("") & ~samples["sample"].isin(compared), "neither case nor control"
    )
    by_classifier = {name: f"by the classifier, for {why}" for name, why in left_out.items()}
    reasons = reasons.mask(samples["sample"].isin(left_out), samples["sample"].map(by_classifier))
    by_label = samples[samples["left_out"] == ""].fillna({"label": "(none)"}).groupby("label")
    labels = by_label.agg(
        subjects=("subject", "nunique"),
        samples=("sample", "size"),
        reads=("reads", "sum"),
        fewest_reads=("reads", "min"),
        median_reads=("reads", "median"),
        most_reads=("reads", "max"),
    )
    drops = {reason: samples[f"dropped_{reason}"].sum() for reason in DROP_REASONS}
    dropped = "; ".join(
        f"{count:,} ({REASONS.get(reason, reason.replace('_', ' '))})"
        for reason, count in drops.items()
        if count
    )
    unused = "; ".join(
        f"{counted(count, 'sample')}, {reason}"
        for reason, count in reasons[reasons != ""].value_counts().items()
    )
    shown = samples.drop(columns=["left_out", *(f"dropped_{r}" for r in drops if not drops[r])])
    return Section(
        "Cohort",
        [
            f"The import kept {samples['rows_kept'].sum():,} of {samples['rows_read'].sum():,} "
            f"rows. {f'Dropped: {dropped}. ' if dropped else ''}"
            + (f"Left out: {unused}." if unused else "No sample was left out."),
            Table("Labels", labels.reset_index()),
            Table("Samples", shown.assign(left_out=reasons), "samples.tsv", folded=True),
        ],
    )


def repertoires(survey: Survey, case: str) -> Section:
    samples = survey.samples.assign(**{"class": classes(survey.samples["label"] == case)})
    mutation = (
        "Hypermutation is the mean distance from the germline V gene."
        if samples["hypermutation"].notna().any()
        else "Hypermutation is not shown, since the files give no V identity."
    )
    caption = (
        "A dot is a sample, and a bar the median. Clonality runs from 0 (even) to 1 (one clone), "
        f"and depends on depth. Diversity is the clonotypes to expect among {survey.depth:,} "
        f"reads; shallower samples have none. {mutation}"
    )
    measures = samples.drop(columns="class").dropna(axis=1, how="all")
    return Section(
        "Repertoires",
        [
            chart("repertoires", "Depth, clonality and diversity", caption, samples),
            Table("Each sample's measures", measures, "figures/repertoires.tsv", folded=True),
            *_overlap(survey),
        ],
    )


def _overlap(survey: Survey) -> list[Block]:
    if (pairs := survey.pairs) is None:
        return [Note(f"Overlap is not shown: it is limited to {MOST_COMPARED:,} samples.")]
    caption = (
        f"Shared {survey.unit}. Two subjects are suspect if they share over {SUSPECT_FOLD} times "
        f"what is usual for them. Suspect pairs: {pairs['suspect'].sum() or 'none'}."
    )
    top = pairs.loc[(pairs["suspect"] + pairs["overlap"] / 2).nlargest(MOST_PAIRS).index]
    notes = np.select([top["suspect"], top["same_subject"]], ["suspect", "one subject"], "")
    top = top.drop(columns=["suspect", "same_subject"]).assign(note=notes)
    return [
        chart("overlap", "Overlap between samples", caption, pairs),
        Table("Pairs that share most", top, "figures/overlap.tsv", half=True),
    ]


def contamination(survey: Survey) -> list[Block]:
    """A warning for the top of the page, if one is due."""
    if survey.pairs is None or not (count := survey.pairs["suspect"].sum()):
        return []
    suspects = survey.pairs[survey.pairs["suspect"]]
    worst, labels = (
        suspects.nlargest(1, "overlap").iloc[0],
        survey.samples.set_index("sample")["label"],
    )
    first, second = (
        labels[suspects[side].astype(str)].to_numpy() for side in ("sample_1", "sample_2")
    )
    effect = (
        f"The two have one label in {counted(alike, 'pair')}, so the AUC and p-values may look "
        "better than they are."
        if (alike := int((first == second).sum()))
        else "In each pair the labels differ, which can hide a signal."
    )
    text = (
        f"Likely contamination or a mix-up: {counted(count, 'pair')} of samples from two subjects, "
        f"most of all {worst['sample_1']} and {worst['sample_2']}, which share "
        f"{worst['overlap']:.1%} of their {survey.unit}. {effect}"
    )
    log.warning("%s", text)  # so that nobody reads the AUC in a terminal without it
    return [Note(text, "warning")]
