"""How many workers a machine affords, and which device they use."""

from types import SimpleNamespace

import pytest
import torch

from spms import machine
from spms.errors import UserError
from spms.models import boosting, family
from spms.neural.device import detect

GB = 10**9


@pytest.fixture
def large(monkeypatch, tmp_path):
    """64 cores, 500 GB, no limit and no GPU."""
    monkeypatch.setattr(machine, "cpu_count", lambda **_: 64)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setenv("SPMS_DEVICE", "cpu")


def card(monkeypatch, capability, gigabytes):
    monkeypatch.setattr(machine, "_driver_has_device", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * GB))


@pytest.mark.parametrize(
    ("own", "files", "n_workers"),
    [
        ("0::/", {"memory.max": "max"}, 64),
        ("0::/", {"memory.max": 8 * GB}, 5),  # a container
        ("0::/slurm/job_7/task_0", {"slurm/job_7/memory.max": 16 * GB, "slurm/job_7/task_0/memory.max": "max"}, 10),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", {"memory/slurm/job_7/memory.limit_in_bytes": 1 * GB}, 1),
    ],
)
def test_workers_fit_into_a_jobs_or_containers_memory(large, tmp_path, own, files, n_workers):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n", encoding="utf-8")
    assert machine.affordable_workers(0) == n_workers


def test_workers_fit_into_the_gpu_that_they_share(large, monkeypatch):
    card(monkeypatch, (8, 6), 8)
    assert machine.affordable_workers(0) == 64
    monkeypatch.setenv("SPMS_DEVICE", "cuda")
    assert (machine.affordable_workers(0), machine.affordable_workers(GB // 4)) == (5, 3)


@pytest.mark.parametrize(("capability", "device"), [((6, 0), "cpu"), ((7, 5), "cuda"), ((10, 0), "cuda")])
def test_a_card_too_old_for_torch_is_left_alone(monkeypatch, capability, device):
    monkeypatch.delenv("SPMS_DEVICE", raising=False)
    card(monkeypatch, capability, 16)
    assert detect().device.type == device


@pytest.mark.parametrize(("asked", "used"), [("", "cuda"), ("cpu", "cpu"), ("cuda:1", "cuda:1")])
def test_one_variable_places_xgboost_too(monkeypatch, asked, used):
    monkeypatch.setattr(machine, "_driver_has_device", lambda: True)
    monkeypatch.setattr(boosting.xgboost, "build_info", lambda: {"USE_CUDA": True})
    monkeypatch.setenv("SPMS_DEVICE", asked)
    assert family("xgboost").hardware() == {"xgboost device": used}


def test_a_gpu_that_is_asked_for_and_absent_is_never_recorded(monkeypatch):
    monkeypatch.setattr(machine, "_driver_has_device", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("SPMS_DEVICE", "cuda")
    assert family("xgboost").hardware() == {"xgboost device": "cpu"}
    with pytest.raises(UserError, match="SPMS_DEVICE is cuda, but torch finds no GPU"):
        family("plain").hardware()
