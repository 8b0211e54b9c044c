import logging

import numpy as np
import pytest

import gpurep
from gpurep.backend import choice, resolve
from gpurep.workflow import doctor
from gpurep_kernels.cpu import CpuDevice


@pytest.fixture
def machine(monkeypatch, caplog):
    """Pretend to have a driver of some version, or none, and no simulator."""

    def pretend(driver):
        monkeypatch.setattr(choice, "_driver_version", lambda: driver)
        monkeypatch.setattr(choice, "_simulating", lambda: False)
        monkeypatch.setattr(choice, "find_gpu", choice.find_gpu.__wrapped__)

    caplog.set_level(logging.INFO, "gpurep")
    return pretend


def test_without_a_gpu_auto_says_why_and_gpu_is_an_error(machine, caplog):
    machine(None)
    with gpurep.limits(threads=3):
        assert resolve("auto").threads == 3
    assert "no NVIDIA driver" in caplog.text
    with pytest.raises(gpurep.InputError, match=r"no NVIDIA driver.*--backend cpu"):
        resolve("gpu")


@pytest.mark.parametrize(("driver", "extra"), [(12_040, "cuda12"), (13_000, "cuda13")])
def test_missing_libraries_come_with_their_install_command(
    machine, monkeypatch, caplog, driver, extra
):
    machine(driver)
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert resolve("auto").name == "cpu"
    assert f"'gpurep[{extra}]" in caplog.text


def test_auto_starts_a_gpu_only_for_long_jobs(machine, monkeypatch, gpu):
    machine(13_000)
    monkeypatch.setattr(choice, "find_gpu", lambda: choice.GpuSearch(gpu, "a test card"))
    assert resolve("auto", core_seconds=0.1).name == "cpu"
    assert resolve("auto", core_seconds=1e5).name == "gpu"


def test_doctor_finds_the_gpu_in_agreement(monkeypatch, gpu):
    monkeypatch.setattr(doctor, "find_gpu", lambda: choice.GpuSearch(gpu, "a test card"))
    parts = gpurep.doctor().set_index("part").loc[list(doctor.CHECKS)]
    assert parts["detail"].tolist() == ["the GPU agrees with the CPU"] * len(doctor.CHECKS)


def test_doctor_notices_a_wrong_gpu(monkeypatch):
    monkeypatch.setattr(doctor, "find_gpu", lambda: choice.GpuSearch(CpuDevice(77), "a test card"))
    monkeypatch.setattr(doctor, "CHECKS", {"threads": lambda device: (np.array([device.threads]),)})
    assert gpurep.doctor().set_index("part")["status"]["threads"] == "FAILED"
