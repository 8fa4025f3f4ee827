"""What a job sends to a Dask cluster, and what it accepts from one."""

import asyncio
import logging
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from benchmarks.pages import free_port, wait_until_listening
from spms.errors import UserError
from spms.jobs.workers import Placement, start_workers
from spms.models import family
from spms.models.base import Development
from spms.protocol import environment
from spms.protocol.audit import Audit
from spms.protocol.plan import PRESETS, Tuning
from spms.protocol.tasks import Task, run_task
from tests.tables import add, particles

BUDGET = PRESETS["smoke"].budget
ROWS = np.arange(300)
DATA = Development(np.random.default_rng(0).random((300, 20), np.float32), ROWS % 3, ROWS % 5, ROWS, 3)
TASK = Task("logistic", family("logistic").default(BUDGET), (DATA.member(0, 0),), BUDGET)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


def placement(client, n_workers):
    client.cluster.scale(n_workers)
    while len(client.nthreads()) != n_workers:
        time.sleep(0.05)
    return Placement(scheduler=client.scheduler.address)


def test_a_job_says_that_it_waits_and_counts_workers_that_join(client, caplog):
    caplog.set_level(logging.INFO, "spms")
    with start_workers(DATA, placement(client, 0), 0) as workers, ThreadPoolExecutor(1) as caller:
        assert "has no workers yet" in caplog.text
        waiting = caller.submit(asyncio.run, workers.run(run_task, TASK))
        placement(client, 2)
        assert len(waiting.result(timeout=120).fits) == 1 and workers.size() == 2


def test_an_idle_worker_keeps_its_copy_of_the_data(client):
    with start_workers(DATA, placement(client, 2), 0) as workers:
        for address in client.nthreads():
            workers.data.client.submit(getattr, workers.data, "n_classes", workers=[address], pure=False).result()
        time.sleep(4.5)  # two rounds of Dask's memory manager
        assert len(client.who_has([workers.data])[workers.data.key]) == 2
    assert client.amm.running()


@pytest.mark.parametrize(("name", "ours"), [("training code", "newer"), ("xgboost", "99.0")])
def test_a_fit_by_other_software_is_refused(client, workspace, monkeypatch, name, ours):
    monkeypatch.setitem(environment.software(), name, ours)
    add(workspace, "a", particles())
    with pytest.raises(UserError, match=f"A worker's {name} is .* this job's is {ours}"):
        Audit(workspace, "a", placement=placement(client, 2)).tune(Tuning.of("smoke", ["logistic"]))
    assert workspace.rows("FROM store.fits") == []


def test_a_gpu_build_of_the_same_torch_is_accepted(client, workspace, monkeypatch):
    software = environment.software()
    monkeypatch.setitem(software, "torch", software["torch"].partition("+")[0] + "+cu130")
    add(workspace, "a", particles())
    tuned = Audit(workspace, "a", placement=placement(client, 2)).tune(Tuning.of("smoke", ["logistic"]))
    assert list(tuned.plan.models) == ["logistic"]


def test_tuning_on_a_cluster_leaves_this_machines_device_alone(client, workspace, monkeypatch):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a", placement=placement(client, 2))
    monkeypatch.setenv("SPMS_DEVICE", "cuda:99")
    assert list(audit.tune(Tuning.of("smoke", ["plain"], 0)).plan.models) == ["plain"]


@pytest.mark.parametrize("frozen", [False, True])
def test_a_job_ends_with_one_line_when_its_scheduler_is_lost(workspace, frozen):
    add(workspace, "a", particles())
    port = free_port()
    line = f"-m dask scheduler --host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0"
    scheduler = psutil.Popen([sys.executable, *line.split()], stderr=subprocess.DEVNULL)
    wait_until_listening(port, scheduler)
    line = f"-m spms tune a --preset smoke --models logistic --scheduler tcp://127.0.0.1:{port}"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background run passes on "ignore"
    job = psutil.Popen([sys.executable, *line.split()], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    try:
        assert any("has no workers yet" in said for said in job.stderr)
        if frozen:
            scheduler.suspend()
            job.send_signal(signal.SIGINT)
        else:
            scheduler.kill()
        said = job.communicate(timeout=120)[1]
    finally:
        for process in (job, scheduler):
            if process.poll() is None:
                process.kill()
            process.wait()
    assert "Traceback" not in said
    assert job.returncode == 130 if frozen else f"The scheduler at tcp://127.0.0.1:{port} was lost" in said
