"""How many workers a machine affords, and which device they use."""

import asyncio
import pickle
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from spms import gpu
from spms.errors import UserError
from spms.jobs import machine, workers
from spms.jobs.progress import Progress
from spms.models import Lineup, family, xgboost_runtime
from spms.models.base import Budget, Development
from spms.neural.device import detect
from spms.protocol.runner import Runner
from spms.protocol.tasks import Task
from spms.workspace.database import Workspace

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
    monkeypatch.delenv("SPMS_DEVICE", raising=False)
    monkeypatch.setattr(gpu, "card_bytes", lambda _: gigabytes * GB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda *_: "A card")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda *_: SimpleNamespace(total_memory=gigabytes * GB))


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


def pool_sizes(monkeypatch, n_workers):
    """For each model, the number of processes in the pool that is given its fits."""

    def pool(size, *_):
        done = Future()
        done.set_result(pickle.dumps(SimpleNamespace(seconds=0, size=size)))
        return SimpleNamespace(submit=lambda *_: done, kill_workers=lambda: None)

    monkeypatch.setattr(workers, "_Processes", pool)
    monkeypatch.setattr(xgboost_runtime, "_tried", lambda _: "cuda:0")
    data = Development(*[np.zeros(1)] * 4, 2)
    with Runner(Workspace(), "", data, Progress(), workers.Placement(n_workers), Lineup()) as runner:
        tasks = [Task(model, {}, (), Budget(1, 1, 1, 1)) for model in ("plain", "xgboost", "ensemble", "forest", "svm")]
        return [asyncio.run(runner.compute(task)).size for task in tasks]


@pytest.mark.parametrize("n_workers", [None, 16])
@pytest.mark.parametrize(
    ("gigabytes", "named", "sizes"),
    [(2, "cuda", [1, 1, 1, 15, 15]), (8, "", [4, 4, 4, 12, 12]), (8, "cpu", [16] * 5), (80, "", [16] * 5)],
)
def test_every_core_works_and_the_gpu_takes_what_fits_in_it(large, monkeypatch, n_workers, gigabytes, named, sizes):
    card(monkeypatch, (8, 6), gigabytes)
    monkeypatch.setattr(machine, "cpu_count", lambda **_: 16)
    monkeypatch.setenv("SPMS_DEVICE", named)
    assert pool_sizes(monkeypatch, n_workers) == sizes


def test_fewer_workers_share_a_gpu_on_large_data(monkeypatch):
    card(monkeypatch, (8, 6), 16)
    assert [machine.gpu_workers(size) for size in (0, GB, 40 * GB)] == [9, 5, 1]


def test_a_display_card_is_left_alone_and_caps_nothing(large, monkeypatch):
    card(monkeypatch, (8, 6), 2)
    assert pool_sizes(monkeypatch, None) == [64] * 5
    assert detect().device.type == "cpu"
    assert family("xgboost").hardware() == {"xgboost device": "cpu"}


@pytest.mark.parametrize(("capability", "device"), [((6, 0), "cpu"), ((7, 5), "cuda"), ((10, 0), "cuda")])
def test_a_card_too_old_for_torch_is_left_alone(monkeypatch, capability, device):
    card(monkeypatch, capability, 16)
    assert detect().device.type == device


def test_a_gpu_that_is_asked_for_and_absent_is_never_recorded(monkeypatch):
    monkeypatch.setattr(gpu, "card_bytes", lambda _: 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("SPMS_DEVICE", "cuda")
    assert family("xgboost").hardware() == {"xgboost device": "cpu"}
    with pytest.raises(UserError, match="SPMS_DEVICE is cuda, but torch finds no GPU"):
        family("plain").hardware()
