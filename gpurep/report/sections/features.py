"""What the classifier relies on."""

import pandas as pd

from gpurep.explain.explanation import Explanation
from gpurep.explain.instances import LEAST_BAGS_A_SIDE
from gpurep.explain.sets import LEAST_MEMBERS
from gpurep.explain.stability import STABLE_SHARE
from gpurep.report.page import Block, Note, Section, Table
from gpurep.report.sections import chart, counted

MOST_ROWS, MOST_BARS, MOST_SETS, MOST_LOGOS = 200, 20, 14, 8
CALIBRATED = "Significant means an FDR below 0.05, and p of 0.05 or less against permuted labels."
USAGES = {
    "v_gene": ("v_usage", "V genes", "B"),
    "j_gene": ("j_usage", "J genes", "C"),
    "length": ("length_usage", "Lengths", "D"),
}


def in_brief(told: Explanation) -> str:
    summary, best = told.summary, told.features[told.features["selected"] > 0][:3]
    names = best["consensus"].mask(best["consensus"] == "", best["feature"])
    names = names.str.replace(r"^[vdj]_gene ", "", regex=True)
    leading = ", ".join(names + " (more in " + best["direction"] + "s)")
    return (
        f"The model has {counted(summary['stable_features'], 'stable feature')}, chosen in over "
        f"{STABLE_SHARE:.0%} of holdouts. Stable clusters: "
        f"{summary['stable_clusters'] or 'none'}. Chosen most often: {leading or 'none'}."
    )


def features(told: Explanation, folder: str) -> Section:
    """`folder` leads from the page to the explanation's tables."""
    chosen = told.features[told.features["selected"] > 0]
    columns = ["rank", "feature", "representation", "direction", "frequency", "weight_sum"]
    caption = f"Features above the line are stable. {_after('A')}"
    blocks = [
        *_caution(told),
        Table(
            "Features, by how often they are selected",
            chosen[[*columns, "cases", "controls"]][:MOST_ROWS],
            f"{folder}features.tsv",
        ),
        chart("selection", "Stability", caption, chosen[["rank", "feature", "frequency"]]),
        *_usage(told),
    ]
    blocks += [_sets(told), _kmers(told), _mil(told)]
    blocks.sort(key=lambda block: isinstance(block, str))  # reasons follow the figures
    for name, title in (("sets", "Enriched sets"), ("kmers", "Enriched k-mers")):
        if len(table := getattr(told, name)):
            blocks.append(Table(title, table[:MOST_ROWS], f"{folder}{name}.tsv", folded=True))
    return Section("Features", blocks)


def _caution(told: Explanation) -> list[Block]:
    return [Note(told.summary["caution"], "warning")] if told.summary["caution"] else []


def _after(panel: str) -> str:
    return f"After Shemesh 2021, Figure 3{panel}."


def _usage(told: Explanation) -> list[Block]:
    if not told.summary["stable_clusters"]:
        return ["Genes and lengths of stable clusters are not shown, since no cluster is stable."]
    blocks: list[Block] = []
    for attribute, (name, title, panel) in USAGES.items():
        table = told.usage[told.usage["attribute"] == attribute]
        if not (count := table["clusters"].sum()):
            blocks.append(f"{title} of stable clusters are not shown: those clusters ignore genes.")
            continue
        if attribute == "length":
            table = table[(table["clusters"] > 0) | (table["repertoire_share"] > 0.002)]
        else:
            table = table.nlargest(MOST_BARS, ["clusters", "repertoire_share"])
        caption = f"{counted(count, 'stable cluster')}, against their chains. {_after(panel)}"
        blocks.append(chart(name, f"{title} of stable clusters", caption, table))
    return blocks


def _sets(told: Explanation) -> Block:
    if told.sets.empty:
        return f"Set enrichment does not apply: no gene or length has {LEAST_MEMBERS} clusters."
    caption = (
        f"Genes and lengths whose clusters lean one way: {told.summary['significant_sets']} of "
        f"{len(told.sets)} are significant. {CALIBRATED} {_after('E')}"
    )
    return chart("sets", "Cluster set enrichment", caption, told.sets[:MOST_SETS])


def _kmers(told: Explanation) -> Block:
    if told.kmers.empty:
        return "k-mer enrichment does not apply: no case and control clusters are of one length."
    alphabets = ", ".join(sorted(told.kmers["alphabet"].unique()))
    alphabets += "" if "nucleotides" in alphabets else "; the files give no nucleotide junctions"
    caption = (
        f"The top case clusters against the top control clusters: "
        f"{told.summary['significant_kmers']} of {len(told.kmers):,} k-mers are significant "
        f"({alphabets}). {CALIBRATED} {_after('F')}"
    )
    return chart("kmers", "k-mer enrichment", caption, told.kmers)


def _mil(told: Explanation) -> Block:
    if (mil := told.summary["mil"]) is None:
        return (
            f"Multiple-instance learning does not apply: it needs {LEAST_BAGS_A_SIDE} clusters "
            "that lean each way. Try explain --bags repertoires."
        )
    meaning = (
        f"Its best 3-mers are {', '.join(mil['kmers'][:3])}."
        if mil["significant"]
        else "Shuffled labels do as well, so these weights mean little."
    )
    caption = (
        f"Multiple-instance learning calls {mil['accuracy']:.0%} of {mil['count']} unseen "
        f"{mil['bags']} right (p = {mil['p_value']:.2g}). {meaning} {_after('G')}"
    )
    return chart("mil", "Atchley factors of 3-mers", caption, told.mil)


def clusters(told: Explanation, folder: str) -> Section:
    table = told.clusters
    if table.empty:
        return Section("Clusters", [Note("The model has no clusters among its features.")])
    genes = (table["v_gene"] + " " + table["j_gene"]).str.strip().replace("", "any genes")
    ranks = table["rank"].astype(str) + ". "
    top = table[:MOST_LOGOS]
    carried = top["cases"].apply(counted, noun="case") + ", "
    carried += top["controls"].apply(counted, noun="control")
    titles = (ranks + genes + ": " + carried).set_axis(table["rank"])
    names = (ranks + table["consensus"]).set_axis(table["rank"])
    reads = told.carriers.assign(cluster=told.carriers["rank"].map(names)).drop(columns="rank")
    blocks = _caution(told)
    if not told.summary["stable_clusters"]:
        blocks.append(Note("No cluster is stable. These lead the list, but count for little."))
    shown = table.drop(columns=["chain", "selected", "stable", "length"])
    blocks += [
        chart(
            "logos",
            "The top clusters",
            "A letter's height is its share of the cluster's clonotypes. Blue is basic, red "
            "acidic, green polar, pink amide and black hydrophobic.",
            _composition(told.members[told.members["rank"] <= MOST_LOGOS], titles),
        ),
        chart(
            "carriers",
            "Who carries them",
            "Each subject's reads. The clusters were chosen for differing between these very "
            "subjects, so the contrast is no proof by itself.",
            reads,
        ),
        Table("Clusters", shown[:MOST_ROWS], f"{folder}clusters.tsv", folded=True),
    ]
    if (known := told.summary["known_clusters"]) is not None:
        blocks.append(f"Near a known junction: {known:,} of {counted(len(table), 'cluster')}.")
        if known:
            blocks.append(Table("Known clusters", shown.dropna(subset="known_junction")))
    return Section("Clusters", blocks)


def _composition(members: pd.DataFrame, titles: pd.Series) -> pd.DataFrame:
    letters = members.assign(residue=members["junction_aa"].map(list)).explode("residue")
    letters["position"] = letters.groupby(level=0).cumcount() + 1
    shares = letters.groupby(["rank", "position"])["residue"].value_counts(normalize=True)
    table = shares.rename("share").reset_index()
    return table.assign(cluster=table.pop("rank").map(titles))
