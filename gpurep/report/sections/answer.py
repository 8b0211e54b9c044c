"""Is there a signal, how strong, how sure, and could depth or batch account for it."""

from typing import Any

from gpurep.explain.calibration import ALPHA
from gpurep.explain.explanation import beats_chance, is_tested
from gpurep.learn.classifying import CONFOUNDED
from gpurep.report.page import Block, Facts, Note

STRENGTHS = ((0.9, "strong"), (0.75, "moderate"), (0, "weak"))
NOTABLE_AUC = 0.65
NEAR_AUC = 0.1  # batch alone, this near the model, could be all that the model found


def verdict(summary: dict[str, Any]) -> list[Block]:
    """From the summary of `classify`."""
    auc, p_value = summary["auc"], summary["p_value"]
    facts = {
        "AUC, on unseen subjects": f"{auc:.3f}",
        "F1": f"{summary['f1']:.3f}",
        "p, by permutation": "untested" if p_value is None else f"{p_value:.2g}",
        "Case and control subjects": "{case_subjects} and {control_subjects}".format(**summary),
        "AUC of depth alone": f"{summary['depth_auc']:.2f}",
    }
    if summary["batch_auc"] is not None:
        facts["AUC of batch alone"] = f"{summary['batch_auc']:.2f}"
    if added := summary["covariates"]:
        facts["AUC of the repertoire alone"] = f"{added['repertoire_auc']:.2f}"
        facts["AUC of the covariates alone"] = f"{added['covariates_auc']:.2f}"
    return [_signal(summary), Facts(facts), _depth(summary), _batch(summary)]


def _signal(summary: dict[str, Any]) -> Note:
    auc, p_value, permutations = summary["auc"], summary["p_value"], summary["permutations"]
    given = ", with the covariates," if summary.get("covariates") else ""
    ranks = (
        f"Shown a case and a control that it never saw, the model{given} ranks the case higher "
        f"{auc:.1%} of the time; chance is 50%."
    )
    if summary["batch_decides_label"]:
        return Note(f"Whether there is a signal cannot be tested. {CONFOUNDED} {ranks}", "warning")
    if not is_tested(summary):
        return Note(
            f"Whether there is a signal was not tested. {ranks} Run with 199 permutations to "
            "learn whether luck could do as well.",
            "warning",
        )
    reached = round(p_value * (permutations + 1)) - 1
    luck = (
        f"Of {permutations:,} shuffles of the labels, {reached or 'none'} did as well "
        f"(p = {p_value:.2g})."
    )
    if not beats_chance(summary):
        return Note(
            f"No signal was shown. {ranks} {luck} A weak signal could still hide in a cohort of "
            "this size.",
            "warning",
        )
    strength = next(word for least, word in STRENGTHS if auc >= least)
    doubt = " That is likely, not certain." if p_value > ALPHA / 5 else ""
    return Note(f"There is a {strength} signal. {ranks} {luck}{doubt}", "good")


def _depth(summary: dict[str, Any]) -> Block:
    auc = summary["depth_auc"]
    if auc < NOTABLE_AUC:
        return "Sequencing depth hardly differs between the classes, so it is no likely cause."
    if summary["depth"] == "raw":
        return Note(
            f"Depth could account for it: depth alone gives an AUC of {auc:.2f}, and all reads "
            "were used. Classify again with --depth equal.",
            "warning",
        )
    return Note(
        f"One class was sequenced more deeply (AUC {auc:.2f}). The model saw every sample at one "
        "depth, so depth itself is no likely cause; whatever made the depths differ could be."
    )


def _batch(summary: dict[str, Any]) -> Block:
    auc = summary["batch_auc"]
    if auc is None:
        return "The sheet names no batches, so a batch effect could not be checked."
    within = "Labels were shuffled within batches, so the p-value allows for batch"
    if auc < NOTABLE_AUC:
        return f"Batch hardly follows the labels. {within}."
    share = "all" if auc >= summary["auc"] - NEAR_AUC else "some"
    return Note(
        f"Batch could account for {share} of it: batch alone gives an AUC of {auc:.2f}. "
        f"{within}, but the AUC does not.",
        "warning",
    )
