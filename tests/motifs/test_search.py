"""`motifs`, from files to its tables."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpurep
from gpurep.cli import app
from gpurep.motifs import hits, stored
from gpurep.motifs.notation import Motif
from tests.support.stores import make_store, simulated_store

PAPER = {"cases": 51, "controls": 46, "clusters": 0, "motif_cases": 35, "motif_reads": 104}
PLANTED = "(WHM,-3),(KMN,end-4)"


@pytest.fixture(scope="module")
def frameshift(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameshift")
    return simulated_store(folder, reads=40, whole=True, frameshift=True, decoys=0.5, **PAPER)[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    settings = {"reads": 150, "clusters": 0, "motif": PLANTED, "motif_cases": 14, "batches": 2}
    return simulated_store(tmp_path_factory.mktemp("small"), cases=16, controls=16, **settings)[0]


@pytest.fixture(scope="module")
def both_modes(frameshift):
    return {
        preset: gpurep.motifs(frameshift, "case", preset=preset) for preset in (None, "haystack")
    }


def rows_of(store, motif):
    return set(gpurep.match(store, motif).rows)


def check_counts_equal_match(store, case, table, least_reads=1):
    table = table[:: 1 + len(table) // 300]
    counts = gpurep.match(store, table["motif"]).counts
    carriers = counts[counts["reads"] >= least_reads]
    for column, theirs in (
        ("cases", carriers["label"] == case),
        ("controls", carriers["label"] != case),
    ):
        expected = carriers[theirs]["motif"].value_counts().reindex(table["motif"], fill_value=0)
        assert table[column].tolist() == expected.tolist()
    assert (
        table["reads"].tolist() == counts.groupby("motif")["reads"].sum()[table["motif"]].tolist()
    )


@pytest.mark.parametrize("preset", [None, "haystack"])
def test_the_papers_frameshift_comes_first(frameshift, both_modes, preset):
    found = both_modes[preset]
    prime = found.motifs.iloc[0]
    assert (prime["cases"], prime["controls"], found.summary["significant_families"]) == (35, 0, 1)
    assert rows_of(frameshift, prime["motif"]) == rows_of(frameshift, "(TNEQPESRDTA,14)")
    assert prime["p_adjusted"] < 1e-3
    indels = found.indels.query("family == 1").set_index("indel")["rows"]
    assert indels.to_dict() == {"deletion of G at -19": 104, "insertion of A at -42": 104}
    assert found.genes.query("family == 1")["v_gene"].str.startswith("IGHV3").all()
    assert found.carriers.query("family == 1")["reads"].sum() == 104
    check_counts_equal_match(frameshift, "case", found.motifs)


def test_the_default_covers_every_hit_of_the_preset(frameshift, both_modes):
    default, preset = both_modes[None], both_modes["haystack"]
    covered = rows_of(frameshift, default.motifs.query("family == 1")["motif"])
    assert rows_of(frameshift, preset.motifs["motif"][::50]) <= covered
    assert preset.summary["searches"]["case"]["min_cases"] == 30
    assert preset.summary["searches"]["control"]["min_cases"] == 27
    assert 0.3 < preset.summary["residue_forest"]["auc"] <= 1


def test_the_default_finds_a_motif_whose_parts_everyone_has(tmp_path):
    store, _ = simulated_store(tmp_path, reads=60, motif=PLANTED, decoys=1, **PAPER)
    assert gpurep.motifs(store, "case", preset="haystack").motifs.empty
    found = gpurep.motifs(store, "case")
    assert found.families.query("significant")["motif"].tolist() == [PLANTED]


def test_a_large_cohort_is_tested_by_the_bound_if_that_is_sharp(frameshift, small, monkeypatch):
    monkeypatch.setattr(hits, "LARGE_COHORT", 0)
    found = gpurep.motifs(frameshift, "case", st=40)
    search = found.summary["searches"]["case"]
    assert (search["permutations"], found.summary["significant_families"]) == (0, 1)
    assert 20 < search["min_cases"] < 30
    assert gpurep.motifs(small, "case").summary["searches"]["case"]["permutations"] == 199


def test_the_default_grows_a_motif_that_needs_four_triplets(tmp_path):
    """Controls have any three of its four triplets, and only cases have them all."""
    rows = []
    for n in range(12):
        spacer = "ADEFGILPSTVY"[n]
        kinds = ["CWHMK{0}QNR{0}YYYW"] if n < 6 else []
        if n == 6:
            kinds = ["CAHMK{0}QNR{0}YYYW", "CWHMA{0}QNR{0}YYYW", "CWHMK{0}QAR{0}YYYW"]
            kinds.append("CWHMK{0}QNR{0}YAYW")
        label = "ill" if n < 6 else "well"
        for junction in [*kinds, "CAR{0}W"]:
            rows.append(
                {"sample_id": f"s{n}", "label": label, "junction_aa": junction.format(spacer)}
            )
    store = make_store(tmp_path / "store.h5", rows)
    assert gpurep.motifs(store, "ill", min_cases=6, st=5, gc=0).motifs.empty
    found = gpurep.motifs(store, "ill", min_cases=6, st=5)
    assert found.families["motif"].tolist() == ["(CWHMK,0),(QNR,-6),(YYYW,-10)"]


def test_hits_are_lengthened_as_far_as_their_reads_agree(tmp_path):
    rows = [
        {"sample_id": f"s{n}", "label": "ill" if n < 5 else "well", "junction_aa": junction}
        for n, letter in enumerate("DEFGHIKLMN")
        for junction in (
            f"CA{letter}YYYW",
            f"CT{letter}QPESR{letter}W" if n < 5 else f"CT{letter}W",
        )
    ]
    found = gpurep.motifs(make_store(tmp_path / "store.h5", rows), "ill", min_cases=5)
    assert found.motifs["motif"].tolist() == ["(QPESR,-3)"]


def test_results_ignore_row_order_and_threads(small, tmp_path):
    table = exported(small, tmp_path)
    shuffled = gpurep.import_(table.sample(frac=1, random_state=0), tmp_path / "store.h5")
    first = gpurep.motifs(small, "case", threads=1, backend="cpu")
    second = gpurep.motifs(shuffled, "case", threads=3, backend="cpu")
    assert first.summary == second.summary
    pd.testing.assert_frame_equal(first.motifs, second.motifs)
    pd.testing.assert_frame_equal(first.families, second.families)


@pytest.mark.parametrize(("preset", "held"), [(None, 0.4), (None, 0), ("haystack", 0.4)])
def test_results_are_the_same_on_every_device(
    tmp_path, device, frameshift, preset, monkeypatch, held
):
    from gpurep_kernels.gpu import SIMULATED

    monkeypatch.setattr(stored, "HELD_SHARE", held)
    monkeypatch.setattr(stored, "LOT_BYTES", {"cpu": 1 << 24, "gpu": 100 if SIMULATED else 100_000})

    rows = [
        {"sample_id": f"s{n}", "label": "ill" if n < 3 else "well", "junction_aa": junction}
        for n, junction in enumerate(["CARDYW", "CARDFW", "CARDEW", "CAKDYW", "CTRDYW", "CAKGW"])
    ]
    store, case, settings = frameshift, "case", {}
    if SIMULATED or device.name == "cpu":
        store, case = make_store(tmp_path / "store.h5", rows), "ill"
        settings = {"st": 2, "gc": 1, "permutations": 39}
    found, expected = (
        gpurep.motifs(store, case, preset=preset, backend=each, **settings)
        for each in (device, "cpu")
    )
    assert len(found.motifs)
    assert found.summary == expected.summary
    pd.testing.assert_frame_equal(found.motifs, expected.motifs)


@pytest.mark.parametrize(
    "settings",
    [{"max_controls": 2}, {"carrier_reads": 2}, {"alphabet": "KR,ST"}, {"direction": "both"}],
)
def test_options_keep_counts_equal_to_match(small, settings):
    found = gpurep.motifs(small, "case", **settings)
    check_counts_equal_match(small, "case", found.motifs, settings.get("carrier_reads", 1))
    others = found.motifs[["cases", "controls"]].min(axis=1)
    assert others.max() == settings.get("max_controls", 0)
    assert ("[KR]" in found.motifs["motif"][0]) == ("alphabet" in settings)
    assert found.motifs["direction"].eq("control").any() == ("direction" in settings)
    assert not found.motifs["family"][: len(found.families)].duplicated().any()


@pytest.mark.parametrize("design", [{}, {"case_depth": 5}, {"paired": True, "batches": 3}])
def test_cohorts_with_no_signal_give_nothing_significant(tmp_path, design):
    reported = 0
    for seed in range(6):
        (folder := tmp_path / str(seed)).mkdir()
        store, _ = simulated_store(
            folder, cases=12, controls=12, reads=120, clusters=0, seed=seed, **design
        )
        reported += (
            gpurep.motifs(store, "case", permutations=99).summary["significant_families"] > 0
        )
    assert reported <= 1


def exported(store, folder):
    return pd.read_table(gpurep.export(store, folder / "all.tsv"), dtype=str)


def test_higher_counts_in_cases_are_no_signal(tmp_path):
    store, _ = simulated_store(tmp_path, reads=300, clusters=0, motif=PLANTED, motif_cases=15)
    table = exported(store, tmp_path)
    fold = np.where(table["label"] == "case", 5, 1)
    fold[gpurep.match(store, PLANTED).rows] = 1000
    table["duplicate_count"] = table["duplicate_count"].astype(int) * fold
    found = gpurep.motifs(gpurep.import_(table, tmp_path / "s.h5"), "case", carrier_reads=3)
    assert found.families.query("significant")["motif"].tolist() == ["(WHM,-3)"]


def test_a_locus_that_is_deeper_in_cases_is_no_signal(tmp_path):
    store, _ = simulated_store(tmp_path, reads=300, clusters=0, loci="IGH,IGK", depth_spread=0)
    table = exported(store, tmp_path)
    is_deep = table["label"].eq("case") == table["locus"].eq("IGK")
    store = gpurep.import_(table[is_deep | (table.index % 5 == 0)], tmp_path / "s.h5")
    found = gpurep.motifs(store, "case")
    assert found.families["cases"][0] >= found.summary["searches"]["case"]["chance_cases"] + 3
    assert found.summary["significant_families"] == 0


def test_a_motif_that_follows_a_batch_is_not_put_down_to_the_label(small, tmp_path):
    table = exported(small, tmp_path)
    confounded = gpurep.import_(
        table.assign(sheet_batch="run " + table["label"]), tmp_path / "s.h5"
    )
    prime = gpurep.motifs(confounded, "case").families.iloc[0]
    assert (prime["cases"], prime["significant"], prime["follows_batch"]) == (14, False, "run case")
    prime = gpurep.motifs(small, "case").families.iloc[0]
    assert (prime["cases"], prime["significant"], prime["follows_batch"]) == (14, True, None)


def test_an_exploding_search_is_refused_with_the_setting_to_change(small, monkeypatch, tmp_path):
    monkeypatch.setattr(hits, "MAX_HITS", 50)
    monkeypatch.setattr(hits, "MAX_HEURISTIC_HITS", 50)
    with pytest.raises(gpurep.InputError, match="--min-cases"):
        gpurep.motifs(small, "case", min_cases=2, output=tmp_path / "out")
    with pytest.raises(gpurep.InputError, match="--st"):
        gpurep.motifs(small, "case", preset="haystack", st=1, dt=0.1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "settings",
    [
        *({"preset": "needle"}, {"alphabet": "ST,TA"}, {"alphabet": "similar"}, {"dt": 60}),
        *({"min_cases": 99}, {"max_controls": 16}, {"permutations": 5}, {"carrier_reads": 0}),
        {"min_cases": 5.5},
    ],
)
def test_bad_settings_are_named(small, settings):
    with pytest.raises(gpurep.InputError, match=next(iter(settings))):
        gpurep.motifs(small, "case", **settings)


@pytest.mark.parametrize(("options", "significant"), [([], 1), (["--preset", "haystack"], 0)])
def test_the_command_writes_its_folder(small, tmp_path, options, significant):
    arguments = ["motifs", str(small.path), "--case", "CASE", "-o", str(tmp_path), *options]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    columns = pd.read_table(tmp_path / "motifs.tsv").columns.tolist()
    assert columns[:6] == ["motif", "cases", "controls", "reads", "mev", "p_adjusted"]
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["significant_families"] == significant


def test_a_motif_planted_in_real_whole_reads_is_found(shared_data, tmp_path):
    file = shared_data / "igh-full" / "laserson2014-flu-heavy.airr.tsv.gz"
    table = pd.read_table(file, usecols=["v_call", "j_call", "sequence", "junction", "junction_aa"])
    subjects = np.random.default_rng(0).permutation(len(table)) % 40
    table = table.assign(
        sample_id=subjects.astype(str), label=np.where(subjects < 20, "ill", "well")
    )
    starts = table.apply(lambda row: row["sequence"].find(row["junction"]), axis=1)
    for row in table[(subjects < 17) & (starts > 200)].groupby("sample_id").head(2).index:
        at, bases = starts[row] - 3 * 30, table["sequence"][row]
        table.loc[row, "sequence"] = bases[:at] + "TGGCATATGTGC" + bases[at + 12 :]
    store = gpurep.import_(table, tmp_path / "store.h5")
    prime = gpurep.motifs(store, "ill").families.iloc[0]
    assert (prime["cases"], prime["significant"]) == (17, True)
    assert set(Motif.parse("(WHMC,30)").sites) <= set(Motif.parse(prime["motif"]).sites)
