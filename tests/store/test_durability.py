"""Appending, failing halfway, and files that are old, new or damaged."""

import subprocess
import sys
from pathlib import Path

import h5py
import pytest

from gpurep import InputError
from gpurep.store import READ_COLUMNS, Store, export, import_, info
from gpurep.store.hdf5 import create_versioned
from gpurep.store.layout import VERSION
from tests.io.tables import airr, import_sheet, refused, rows, write, write_tables

OLD = "subject,label,file\nb,Case,b.tsv\nd,control,d.tsv\n"
NEW = "subject,label,file,batch\nc,case,c.tsv,2\na,control,a.tsv,2\n"
KEPT_STORES = Path(__file__).parent / "versions"


@pytest.fixture
def store(tmp_path):
    write_tables(tmp_path, *"abcd")
    return import_sheet(tmp_path, OLD)


def test_appending_equals_importing_at_once(store, tmp_path):
    appended = import_sheet(tmp_path, NEW, store.path, append=True)
    at_once = import_sheet(
        tmp_path, NEW.replace("case", "Case") + "b,Case,b.tsv,\nd,control,d.tsv,"
    )
    assert appended.checksum == at_once.checksum
    assert info(appended).equals(info(at_once))
    with refused("changed since"):
        store.read(["count"])


@pytest.mark.parametrize(
    ("sheet", "mention"),
    [
        ("subject,file\nb,a.tsv", 'already has a sample "b"'),
        ("subject,file\nB,a.tsv", "differs only in case"),
        ("subject,file\nz,b.tsv", "same reads"),
    ],
)
def test_a_refused_append_leaves_the_store(store, tmp_path, sheet, mention):
    before = store.path.read_bytes()
    with refused(mention):
        import_sheet(tmp_path, sheet, store.path, append=True)
    assert store.path.read_bytes() == before


def test_outputs_need_force_and_inputs_are_never_replaced(store, tmp_path):
    with refused("--force"):
        import_sheet(tmp_path, NEW, store.path)
    with refused("a.tsv cannot be made"):
        import_sheet(tmp_path, NEW, tmp_path / "a.tsv" / "store.h5")
    with refused("--append"):
        import_sheet(tmp_path, NEW, tmp_path / "typo.h5", append=True)
    for name in ("a.tsv", "sheet.csv"):
        with refused("is an input"):
            import_sheet(tmp_path, NEW, tmp_path / name, force=True)
    with refused("is an input"):
        export(store, store.path, force=True)


MISHAPS = {
    "killed": "StoreWriter.finish = lambda *_: os.kill(os.getpid(), 9)",
    "full disk, in the reads": "resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))",
    "full disk, at once": "resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))",
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_leaves_the_old_store_whole(store, tmp_path, mishap):
    before = store.path.read_bytes()
    write(tmp_path / "a.tsv", airr(*({"sequence": "ACGT" * 100} for _ in range(9000))))
    sheet = write(tmp_path / "new.csv", NEW)
    script = (
        "import os, resource; from gpurep.cli import main; "
        "from gpurep.io import parallel; from gpurep.io.repertoires import cells; "
        "from gpurep.store.writer import StoreWriter; "
        f"cells.BLOCK_BYTES = 5000; parallel.WAITING_BYTES = 99; {MISHAPS[mishap]}; main()"
    )
    command = [sys.executable, "-B", "-c", script, "import", sheet, "--append", "-o", store.path]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert store.path.read_bytes() == before
    if mishap == "killed":
        assert result.returncode == -9
    else:
        assert (result.returncode, "Traceback" in result.stderr) == (1, False)
        assert f"{store.path} could not be written" in result.stderr
    assert len(import_(sheet, store.path, append=True).samples) == 4
    assert list(tmp_path.glob(".*")) == []


def test_other_and_newer_files_are_refused(store, tmp_path):
    with create_versioned(tmp_path / "model.h5", "model", 1):
        pass
    h5py.File(tmp_path / "other.h5", "w").close()
    with h5py.File(store.path, "r+") as file:
        file.attrs["format_version"] = VERSION + 1
    for name, mention in [
        ("model.h5", "a gpurep model, not a store"),
        ("other.h5", "not a gpurep store"),
        ("a.tsv", "gpurep import"),
        ("absent.h5", "no such file"),
        (store.path.name, "Upgrade"),
    ]:
        with refused(name, mention):
            Store(tmp_path / name)


def test_damage_is_refused_or_harmless(store, tmp_path):
    whole, expected = store.path.read_bytes(), rows(store)
    with refused("damaged"):
        Store(write(tmp_path / "cut.h5", whole[:-1]))
    used = [at for at, byte in enumerate(whole) if byte]
    refusals = 0
    for at in [*used[::97], whole.index(b"CARDYW")]:
        path = write(tmp_path / "flipped.h5", whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert rows(Store(path)) == expected
        except InputError:
            refusals += 1
    assert refusals > 20


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_store_of_each_version_still_opens(tmp_path, version):
    kept = Store(KEPT_STORES / f"version{version}.h5")
    fresh = import_(KEPT_STORES / "reads.tsv", tmp_path / "fresh.h5")
    assert kept.read(READ_COLUMNS).equals(fresh.read(READ_COLUMNS))
    assert info(kept).equals(info(fresh))
    # Appending relies on these to find reads that the store already has.
    assert [t.fingerprint for t in kept.header.tables] == [
        t.fingerprint for t in fresh.header.tables
    ]
