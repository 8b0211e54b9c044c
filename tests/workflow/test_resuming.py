"""However `run` is stopped, the same command finishes it, and repeats nothing that it need not."""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpurep
from gpurep import InputError
from gpurep.io import output
from gpurep.workflow import study

QUICK = {"holdouts": 3, "permutations": 0, "backend": "cpu"}
STEPS = ["import", "cluster", "classify", "explain", "motifs", "report"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resuming")
    sheet = gpurep.simulate(folder / "cohort", cases=6, controls=6, reads=80).sheet
    gpurep.run(sheet, "case", folder / "unbroken", **QUICK)
    return folder


@pytest.fixture
def run(cohort, tmp_path, caplog):
    """Runs into `out`, and returns the steps that were done."""

    def run(sheet=cohort / "cohort" / "manifest.tsv", **settings):
        caplog.clear()
        with caplog.at_level(logging.INFO, "gpurep"):
            run.study = gpurep.run(sheet, "case", tmp_path / "out", **QUICK | settings)
        return re.findall(r"Running (\w+)", caplog.text)

    return run


@pytest.fixture
def finished(cohort, tmp_path):
    return shutil.copytree(cohort / "unbroken", tmp_path / "out")


def results(folder):
    """Every file, but for the times and the folder's own path."""
    found = {}
    for file in folder.rglob("*"):
        if file.is_file() and file.name not in (output.JOURNAL, "provenance.json"):
            found[str(file.relative_to(folder))] = file.read_bytes()
    summary = json.loads(found["summary.json"])
    found["summary.json"] = summary | {"seconds": sorted(summary["seconds"])}
    found["report.html"] = re.sub(rb"(?s)Timings.*?</table>", b"", found["report.html"])
    for name in ("store.h5", "classify/model.h5"):  # HDF5 records when it wrote
        found[name] = len(found[name])
    return found


@pytest.mark.parametrize(
    ("function", "redone"), [("classify", STEPS[2:]), ("write_study", ["report"])]
)
def test_after_ctrl_c(run, cohort, tmp_path, monkeypatch, function, redone):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(study, function, interrupt)
        run()
    assert [each.name for each in (tmp_path / "out").iterdir()] == [".gpurep-partial"]
    assert run() == redone
    assert results(tmp_path / "out") == results(cohort / "unbroken")
    assert len(run.study.clusters.members) > 0


@pytest.mark.parametrize("moves", [1, 30])
def test_after_dying_while_results_move_into_place(run, finished, monkeypatch, moves):
    expected, real = results(finished), output.put_in_place
    left = iter(range(moves))

    def put_in_place(draft, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(draft, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "put_in_place", put_in_place)
        run()
    assert not (finished / "provenance.json").exists()
    assert run() == []
    assert results(finished) == expected


def test_after_a_kill(run, cohort, tmp_path):
    sheet, out = cohort / "cohort" / "manifest.tsv", tmp_path / "out"
    options = [f"--{name}={value}" for name, value in QUICK.items()]
    command = [sys.executable, "-m", "gpurep", "run", sheet, "--case=case", "-o", out, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "Running explain\n" in process.stderr
        time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    assert not (out / "provenance.json").exists()
    assert set(run()) <= set(STEPS[3:])
    assert results(out) == results(cohort / "unbroken")


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"threshold": 0.2}, ["cluster", "report"]),
        ({"holdouts": 2}, ["classify", "explain", "report"]),
        ({"motifs": False}, ["report"]),
    ],
    ids=str,
)
def test_a_changed_setting_redoes_what_depends_on_it(run, finished, change, redone):
    before = results(finished)
    with pytest.raises(InputError, match=rf"already exists.* {redone[0]} step.*--force"):
        run(**change)
    assert results(finished) == before
    assert run(**change, force=True) == redone
    assert (finished / "motifs").exists() == change.get("motifs", True)
    assert run(**change, threads=1, memory="2GB") == []


def test_a_touched_input_is_read_again_and_a_changed_one_analysed_again(run, cohort, finished):
    copied = shutil.copytree(cohort / "cohort", finished.with_name("cohort"))
    assert run(copied / "manifest.tsv") == ["import", "report"]
    assert str(copied) in (finished / "provenance.json").read_text()
    table = next(Path(copied, "tables").iterdir())
    times = table.stat().st_atime_ns, table.stat().st_mtime_ns
    table.write_text(table.read_text().replace("IGHJ4", "IGHJ5"))
    os.utime(table, ns=times)
    assert run(copied / "manifest.tsv", force=True) == STEPS


def test_a_fault_of_the_machine_is_not_remembered_as_a_result(run, monkeypatch):
    def fail(*arguments, **options):
        raise InputError("store.h5 is damaged")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="damaged"):
        patch.setattr(study, "classify", fail)
        run()
    assert run() == STEPS[2:]


def test_another_command_does_not_discard_an_unfinished_run(run, cohort, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(study, "write_study", None)
        run()
    with pytest.raises(InputError, match="unfinished"):
        gpurep.cluster(cohort / "unbroken" / "store.h5", output=tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        gpurep.cluster(next(tmp_path.rglob("store.h5")), output=tmp_path / "out", force=True)
    assert run() == ["report"]


@pytest.mark.parametrize("name", ["store.h5", "report.html"])
def test_an_edited_store_or_report_is_not_replaced_unasked(run, finished, name):
    with (finished / name).open("ab") as file:
        file.write(b"mine")
    with pytest.raises(InputError, match="altered"):
        run()
    assert (finished / name).read_bytes().endswith(b"mine")


def test_an_altered_result_is_not_trusted(run, cohort, finished):
    (finished / "cluster" / "members.tsv").write_text("cut short")
    with pytest.raises(InputError, match="altered"):
        run()
    assert run(force=True) == ["cluster"]
    assert results(finished) == results(cohort / "unbroken")
