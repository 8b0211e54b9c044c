import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from benchmarks.explanation_errors import GENE, KMER, planted_cohort
from gpurep import InputError
from gpurep.cli import app
from gpurep.explain.explanation import caution
from gpurep_kernels.gpu import SIMULATED
from tests.support.stores import simulated_store

TABLES = ("features", "clusters", "usage", "sets", "kmers", "mil", "members", "carriers")


def explained(store, permutations=0, **options):
    result = gpurep.classify(store, "case", holdouts=10, permutations=permutations)
    return gpurep.explain(result, store=store, **options)


@pytest.fixture(scope="module")
def classified(tmp_path_factory):
    """A folder with `store.h5` and the results `out`, and the cohort's truth."""
    folder = tmp_path_factory.mktemp("explained")
    store, truth = simulated_store(folder, reads=400, clusters=4, carriers=0.8, public=0.1, seed=1)
    result = gpurep.classify(store, "case", output=folder / "out", holdouts=10, permutations=19)
    return folder, truth, result


def test_a_planted_gene_is_enriched(tmp_path):
    told = explained(planted_cohort(tmp_path, "gene", seed=1))
    best = told.sets.iloc[0]
    assert best["set"] == GENE and best["significant"] and best["nes"] > 0


def test_heavy_clusters_are_compared_with_heavy_rows_only(tmp_path):
    store = simulated_store(tmp_path, reads=100, loci="IGH,IGK", public=0, carriers=0.9, seed=1)[0]
    told = gpurep.explain(gpurep.classify(store, "case", holdouts=5, permutations=0), store=store)
    assert set(told.clusters.query("stable")["chain"]) == {"heavy"}
    genes = store.read(["j_gene"]).to_pandas()["j_gene"].astype(str)
    expected = genes[genes.str.startswith("IGH")].value_counts(normalize=True)
    found = told.usage.query("attribute == 'j_gene'").set_index("value")["repertoire_share"]
    assert found[found > 0].to_dict() == pytest.approx(expected.to_dict())


def test_a_planted_kmer_is_enriched_and_learnt(tmp_path):
    told = explained(planted_cohort(tmp_path, "kmer", seed=1))
    found = told.kmers[told.kmers["significant"] & (told.kmers["log2_fold"] > 0)]
    assert {KMER, "TGGCACATG"[:5]} <= set(found["kmer"])
    assert told.summary["mil"]["significant"] and told.summary["mil"]["kmers"][0] == KMER


def test_no_signal_is_said_first_and_seldom_gives_a_finding(tmp_path):
    """Each of the 24 tests errs one time in 20 at most; the benchmark measures that."""
    findings = 0
    for seed in range(1, 7):
        told = explained(planted_cohort(tmp_path, "none", seed, reads=600), permutations=19)
        assert len(told.sets) > 10
        findings += "no better than chance" not in str(told.summary["caution"])
        findings += sum(table["significant"].any() for table in (told.sets, told.kmers))
        findings += told.summary["mil"]["significant"]
    assert findings <= 3


def test_planted_clusters_lead_with_their_carriers_and_known_junctions(classified, tmp_path):
    folder, truth, _ = classified
    planted = {cluster["junction_aa"]: cluster for cluster in truth["clusters"]}
    first = next(iter(planted))
    (tmp_path / "known.txt").write_text(first[:-2] + "PW\n")
    told = gpurep.explain(folder / "out", known=tmp_path / "known.txt")
    assert told.summary["caution"] is None
    assert set(told.clusters["consensus"][:4]) == set(planted)
    for cluster in told.clusters[:4].itertuples():
        carriers = told.carriers.query(f"rank == {cluster.rank} and reads > 0")["subject"]
        assert set(carriers) == set(planted[cluster.consensus]["samples"])
    marked = told.clusters.dropna(subset="known_junction")
    assert marked[["consensus", "mismatches"]].to_numpy().tolist() == [[first, 1]]

    usage = told.usage[told.usage["attribute"] == "j_gene"].set_index("value")
    genes = gpurep.Store(folder / "store.h5").read(["j_gene"])["j_gene"].to_pandas().astype(str)
    assert usage["repertoire_share"].to_dict() == pytest.approx(dict(genes.value_counts(True)))
    stable = told.clusters["j_gene"][told.clusters["stable"]].value_counts()
    assert usage["clusters"][usage["clusters"] > 0].to_dict() == dict(stable)


def test_a_folder_gives_what_its_result_gives_on_any_threads(classified):
    folder, _, result = classified
    one = gpurep.explain(folder / "out", threads=1)
    other = gpurep.explain(result, store=folder / "store.h5", threads=2)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_dtype=False)


def test_results_are_read_back_as_they_were_written(classified, tmp_path):
    folder, truth, result = classified
    (tmp_path / "known.txt").write_text(truth["clusters"][0]["junction_aa"])
    told = gpurep.explain(folder / "out", known=tmp_path / "known.txt")
    told.write(tmp_path)
    for fresh, place in ((told, tmp_path), (result, folder / "out")):
        again = type(fresh).read(place)
        assert again.summary == fresh.summary
        for name, table in vars(fresh).items():
            if isinstance(table, pd.DataFrame):
                pd.testing.assert_frame_equal(getattr(again, name), table, check_dtype=False)


@pytest.mark.skipif(SIMULATED, reason="there is no GPU")
@pytest.mark.parametrize("bags", ["clusters", "repertoires"])
def test_a_gpu_gives_the_cpus_explanation(classified, cpu, gpu, bags):
    one, other = (gpurep.explain(classified[0] / "out", bags=bags, backend=d) for d in (cpu, gpu))
    assert one.summary == other.summary
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))


def test_the_command_writes_beside_the_model(classified):
    out = classified[0] / "out"
    result = CliRunner().invoke(app, ["explain", str(out)])
    assert result.exit_code == 0 and "Stable features" in result.stdout
    written = {file.name for file in (out / "explain").iterdir()}
    assert {"report.html", "provenance.json", *(f"{name}.tsv" for name in TABLES)} <= written
    assert gpurep.plot(out, "selection").axes[0].get_xlabel() == "Rank of the feature"


def test_a_missing_or_other_store_is_refused(classified, tmp_path):
    folder, _, result = classified
    other, _ = simulated_store(tmp_path, reads=20, cases=4, controls=4)
    with pytest.raises(InputError, match="does not hold the reads"):
        gpurep.explain(folder / "out", store=other)
    with pytest.raises(InputError, match="Give the store"):
        gpurep.explain(result)
    gpurep.classify(other, "case", output=tmp_path / "out", holdouts=1, permutations=0)
    shutil.move(other.path, tmp_path / "moved.h5")
    with pytest.raises(InputError, match=r"is gone\. Name it with --store"):
        gpurep.explain(tmp_path / "out")
    told = gpurep.explain(tmp_path / "out", store=tmp_path / "moved.h5", output=tmp_path / "e")
    assert "too few permutations" in told.summary["caution"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bags": "reads"}, "clusters or repertoires"), ({"permutations": 0}, "1 to")],
)
def test_bad_settings_are_refused(classified, options, message):
    with pytest.raises(InputError, match=message):
        gpurep.explain(classified[0] / "out", **options)


def test_a_signal_that_may_be_the_covariates_is_said_to_be(classified):
    summary = classified[2].summary | {"covariates": {"repertoire_auc": 0.5}}
    assert "repertoire alone (AUC 0.50)" in caution(summary)


def test_a_batch_that_decides_the_label_is_not_called_noise(classified):
    said = caution(classified[2].summary | {"batch_decides_label": True, "p_value": 1.0})
    assert "cannot be told from a batch effect" in said and "chance" not in said


def test_a_new_model_discards_the_old_ones_explanation(classified, tmp_path):
    store, out = classified[0] / "store.h5", tmp_path / "out"
    again = {"output": out, "holdouts": 2, "permutations": 0, "force": True}
    gpurep.classify(store, "case", **again)
    gpurep.explain(out, output=out / "explain", permutations=np.int64(10))
    record = json.loads((out / "explain" / "provenance.json").read_text())
    assert record["inputs"][-1]["relative_path"] == "../model.h5"
    (out / "explain" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="too few subjects"):
        gpurep.classify(store, "case", depth=10**6, **again)
    assert (out / "explain" / "report.html").exists()
    gpurep.classify(store, "control", **again)
    assert [file.name for file in (out / "explain").iterdir()] == ["notes.txt"]


def test_the_model_is_never_replaced(classified):
    with pytest.raises(InputError, match="is an input"):
        gpurep.explain(classified[0] / "out", output=classified[0] / "out", force=True)
    with pytest.raises(InputError, match=r"has no model\.h5"):
        gpurep.explain(classified[0])
