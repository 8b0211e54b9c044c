import os

import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info

import gpurep
from gpurep.backend import available_threads, host, resolve, rows_at_once, spare_memory
from gpurep.backend.limits import LIBRARY_BYTES
from gpurep.backend.sizes import parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("4GB", 4 * 10**9),
        (" 4 gb ", 4 * 10**9),
        ("4G", 4 * 10**9),
        ("1.5GiB", 3 << 29),
        ("500m", 5 * 10**8),
        ("100B", 100),
        (4e9, 4 * 10**9),
    ],
)
def test_sizes_as_people_write_them(text, size):
    assert parse_size("memory", text) == size


@pytest.mark.parametrize("text", ["4", "4000", "", "lots", "-1GB", "0GB", "4,5GB", 0, float("nan")])
def test_a_size_without_a_meaning_is_refused(text):
    with pytest.raises(gpurep.InputError, match="such as 4GB"), gpurep.limits(memory=text):
        pass


def test_spare_memory_is_the_budget_less_what_is_held():
    libraries = b"x" * LIBRARY_BYTES  # noqa: F841
    with gpurep.limits(memory="1GB"):
        before = spare_memory()
        held = b"x" * 200_000_000
        assert before < 10**9
        assert before - spare_memory() == pytest.approx(len(held), rel=0.2)


def test_inner_limits_keep_what_they_do_not_set():
    with gpurep.limits(threads=5, memory="1kB"), gpurep.limits(gpu_memory="1GB"):
        assert available_threads() == 5
        assert rows_at_once(resolve("cpu"), 100) == 2
    assert spare_memory() > 10**8


def test_threads_bind_the_libraries_and_are_given_back(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    before = pa.cpu_count(), threadpool_info()
    with gpurep.limits(threads=1):
        assert pa.cpu_count() == 1
        assert {library["num_threads"] for library in threadpool_info()} == {1}
        assert os.environ["OMP_NUM_THREADS"] == "1"
    assert (pa.cpu_count(), threadpool_info()) == before
    assert "OMP_NUM_THREADS" not in os.environ


@pytest.mark.parametrize(
    ("own", "folder", "limit_file", "used"),
    [
        ("0::/", ".", "memory.max", "anon"),
        ("0::/slurm/job_1/step_0", "slurm/job_1", "memory.max", "anon"),
        ("5:cpu,cpuacct:/\n4:memory:/docker/a1", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_container_or_batch_job_limits_free_memory(
    tmp_path, monkeypatch, own, folder, limit_file, used
):
    (tmp_path / "slurm/job_1/step_0").mkdir(parents=True)
    (tmp_path / "slurm/job_1/step_0/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / limit_file).write_text("3000\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 900\n{used} 1000\n")
    (tmp_path / "own").write_text(own + "\n")
    monkeypatch.setattr(host, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    assert host.free_memory() == 2000


def test_a_gpu_budget_shrinks_the_batches():
    with gpurep.limits(gpu_memory="10MB"):
        small = resolve("gpu")
        assert small.spare_memory() <= 10**7
        assert rows_at_once(small, 1, 1000) <= 10**4
    assert resolve("gpu").batch_rows > 10 * small.batch_rows
