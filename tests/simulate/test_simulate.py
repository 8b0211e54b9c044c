import json
from dataclasses import asdict
from inspect import signature

import numpy as np
import pandas as pd
import pytest

import gpurep
from gpurep.cli.simulation import simulate as command
from gpurep.germline import alleles
from gpurep.simulate import Scenario
from tests.clustering.naive import hamming
from tests.support.stores import simulated_store


def test_repertoires_look_real_and_import_whole(tmp_path):
    store, _ = simulated_store(tmp_path, cases=4, controls=4, whole=True, loci="IGH,IGK")
    rows = sum(len(pd.read_table(file)) for file in (tmp_path / "cohort/tables").iterdir())
    assert store.samples["rows"].sum() == rows
    assert store.samples["rows"].max() > 1.5 * store.samples["rows"].min()
    reads = store.read(["sample", "locus", "junction_aa", "sequence_aa", "v_identity"]).to_pandas()
    assert reads["junction_aa"].str.fullmatch("C.*[WF]").all()
    assert not reads["sequence_aa"].str.contains("*", regex=False).any()
    lengths = reads["junction_aa"].str.len().groupby(reads["locus"], observed=True).mean()
    assert 16 < lengths["IGH"] < 19
    assert 10 < lengths["IGK"] < 12
    assert 0.1 < (reads["v_identity"] < 0.98).mean() < 0.25
    heavy = reads[reads["locus"] == "IGH"]
    assert (heavy.groupby("junction_aa")["sample"].nunique() > 1).sum() > 5


def test_the_seed_alone_decides_the_cohort(tmp_path):
    def table(name, **settings):
        gpurep.simulate(tmp_path / name, reads=200, **settings)
        return (tmp_path / name / "tables" / "case-002.tsv").read_bytes()

    assert table("a", threads=1) == table("b", threads=3) != table("c", seed=1)


def test_planted_clusters_are_where_the_truth_says(tmp_path):
    store, truth = simulated_store(tmp_path, reads=200, control_carriers=0.1)
    reads = store.read(["sample", "v_gene", "j_gene", "junction_aa"]).to_pylist()
    assert len(truth["clusters"]) == 10
    for planted in truth["clusters"]:
        carriers = {
            store.samples["sample"][read["sample"]]
            for read in reads
            if (read["v_gene"], read["j_gene"]) == (planted["v_gene"], planted["j_gene"])
            and len(read["junction_aa"]) == len(planted["junction_aa"])
            and hamming(read["junction_aa"], planted["junction_aa"]) <= 1
        }
        assert carriers == set(planted["samples"])


@pytest.mark.parametrize(
    "settings", [{"motif": "(WHM,-3),(KCN,end-4)"}, {"frameshift": True, "whole": True}]
)
def test_planted_motifs_are_where_the_truth_says(tmp_path, settings):
    store, truth = simulated_store(
        tmp_path, reads=200, motif_cases=7, motif_reads=20, decoys=0.6, **settings
    )
    counts = gpurep.match(store, truth["motif"]["motif"]).counts.query("reads > 0")
    assert dict(zip(counts["subject"], counts["reads"], strict=True)) == truth["motif"]["reads"]
    assert (len(counts), counts["reads"].sum()) == (7, 20)
    part = "(TNE,14)" if "frameshift" in settings else "(WHM,-3)"
    assert gpurep.match(store, part).summary.set_index("label")["subjects"]["control"] > 0


def test_kmers_gene_usage_and_depth_differ_as_asked(tmp_path):
    store, truth = simulated_store(
        tmp_path, reads=300, kmer_share=0.1, gene_fold=3, case_depth=4, paired=True
    )
    reads = store.read(["sample", "v_gene", "junction_aa"]).to_pandas()
    labels = store.samples["label"].to_numpy()[reads["sample"]]
    with_kmer = reads["junction_aa"].str.contains(truth["kmer"]).groupby(labels).mean()
    with_gene = reads["v_gene"].isin(truth["genes"]).groupby(labels).mean()
    assert with_kmer["control"] < 0.01 < 0.08 < with_kmer["case"] < 0.11
    assert with_gene["case"] > 1.8 * with_gene["control"]
    assert 3 < (labels == "case").sum() / (labels == "control").sum() < 5.5
    assert store.samples.groupby("subject")["label"].nunique().eq(2).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reads": 0}, "reads"),
        ({"cases": 2.5}, "cases is 2.5; give a whole number"),
        ({"loci": "TRB"}, "loci"),
        ({"frameshift": True}, "--whole"),
        ({"motif": "(TNE,14)"}, "--whole"),
        ({"motif": "(AAA,0)"}, "anchors"),
        ({"motif": "(WHM,-3)", "motif_cases": 99}, "motif_cases"),
    ],
)
def test_impossible_settings_are_named(tmp_path, settings, cause):
    with pytest.raises(gpurep.InputError, match=cause):
        gpurep.simulate(tmp_path / "cohort", **settings)


def test_settings_may_be_any_kind_of_number(tmp_path):
    gpurep.simulate(tmp_path, cases=2.0, controls=np.int32(1), reads=1e1, seed=np.int64(3))
    settings = json.loads((tmp_path / "truth.json").read_text())["settings"]
    assert [settings[name] for name in ("cases", "controls", "reads", "seed")] == [2, 1, 10, 3]


def test_the_command_has_the_functions_defaults():
    typed = {name: signature(command).parameters[name].default for name in asdict(Scenario())}
    assert Scenario(**typed) == Scenario()


def test_germline_anchors():
    v = {allele.name: allele for allele in alleles("IGHV")}["IGHV3-23*01"]
    j = {allele.name: allele for allele in alleles("IGHJ")}["IGHJ4*02"]
    assert (v.anchor, v.bases[v.anchor :]) == (285, "TGTGCGAAAGA")
    assert j.bases[j.anchor :].startswith("TGGGGCCAGGGA")


def test_workers_write_the_same_cohort(tmp_path, client):
    settings = {"cases": 3, "controls": 3, "reads": 50}
    gpurep.simulate(tmp_path / "one", **settings)
    gpurep.simulate(tmp_path / "two", scheduler=client, **settings)
    for file in (tmp_path / "one").rglob("*.tsv"):
        twin = tmp_path / "two" / file.relative_to(tmp_path / "one")
        assert twin.read_bytes() == file.read_bytes()
