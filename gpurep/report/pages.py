"""The pages of `explain` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpurep.cohort.contrast import Contrast
from gpurep.explain.explanation import Explanation
from gpurep.explain.findings import Findings
from gpurep.io.names import listed
from gpurep.report.page import Block, Note, Section, write_page
from gpurep.report.repertoires import Survey
from gpurep.report.sections import answer, classifier, cohort, features, methods, motifs
from gpurep.store import info
from gpurep_kernels.device import Device

if TYPE_CHECKING:
    from gpurep.workflow.study import Study


def write_explanation(
    path: Path, findings: Findings, told: Explanation, settings: dict[str, Any]
) -> None:
    summary = findings.summary
    sections = [
        Section("Answer", [*answer.verdict(summary), *_leading_features(told)]),
        classifier.classifier(findings),
        features.features(told, ""),
        features.clusters(told, ""),
        methods.methods([methods.of_classifier(summary, told.summary["permutations"])], settings),
    ]
    title = _title(summary["case"], summary["controls"])
    write_page(path, title, f"What the classifier found in {summary['samples']} samples", sections)


def write_study(
    path: Path, study: "Study", design: Contrast, settings: dict[str, Any], device: Device
) -> None:
    survey, told = Survey.of(design.store, device), study.explanation
    opening: list[Block] = []
    clusters = settings["threshold"], study.clusters.cluster_pieces.rows, settings["min_subjects"]
    sentences, left_out = [methods.of_clusters(*clusters)], {}
    if study.classification and told:
        findings = Findings.of(study.classification, design.store)
        left_out = findings.summary["left_out"]
        opening += [*answer.verdict(findings.summary), *_leading_features(told)]
        sentences.append(methods.of_classifier(findings.summary, told.summary["permutations"]))
        results = [
            classifier.classifier(findings),
            features.features(told, "explain/"),
            features.clusters(told, "explain/"),
        ]
    else:
        reason = study.skipped["classify"]
        opening.append(Note(f"Whether there is a signal could not be tested. {reason}", "warning"))
        results = [Section("Classifier", [Note(f"There is no model to show or explain. {reason}")])]
    if study.motifs:
        opening.append(motifs.in_brief(study.motifs))
        sentences.append(methods.MOTIFS)
        results.append(motifs.motifs(study.motifs))
    else:
        reason = study.skipped.get("motifs", "The search was turned off.")
        results.append(Section("Motifs", [Note(f"Motifs were not searched for. {reason}")]))
    opening[1:1] = cohort.contamination(survey)
    samples = design.store.samples
    sections = [
        Section("Answer", opening),
        cohort.cohort(info(study.store), samples["sample"], left_out),
        cohort.repertoires(survey, design.case),
        *results,
        methods.methods(sentences, settings, study.seconds),
    ]
    subtitle = (
        f"{len(samples):,} samples of {samples['subject'].nunique():,} subjects, "
        f"{samples['reads'].sum():,} reads. Cases are those labelled “{design.case}”."
    )
    write_page(path, _title(design.case, design.controls), subtitle, sections)


def _title(case: str, controls: tuple[str, ...]) -> str:
    return f"Repertoires: {case} against {listed(controls, 3)}"


def _leading_features(told: Explanation) -> list[Block]:
    return [] if told.summary["caution"] else [features.in_brief(told)]
