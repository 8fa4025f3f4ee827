"""What a job sends to a Dask cluster, and what it accepts from one."""

import logging
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from spms.errors import UserError
from spms.models import family
from spms.models.base import Development, Member
from spms.protocol import environment
from spms.protocol.audit import Audit
from spms.protocol.plan import PRESETS, Tuning
from spms.protocol.tasks import Task
from spms.protocol.workers import Placement, start_workers
from tests.tables import add, particles

BUDGET = PRESETS["smoke"].budget
TASK = Task("logistic", family("logistic").default(BUDGET), (Member(0, 0),), BUDGET)
ROWS = np.arange(300)
DATA = Development(np.random.default_rng(0).random((300, 20), np.float32), ROWS % 3, ROWS % 5, ROWS, 3)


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
    with start_workers(DATA, placement(client, 0)) as workers:
        assert "has no workers yet" in caplog.text
        waiting = workers.submit(TASK)
        placement(client, 2)
        assert len(waiting.result(timeout=120).fits) == 1 and workers.size() == 2


def test_an_idle_worker_keeps_its_copy_of_the_data(client):
    with start_workers(DATA, placement(client, 2)) as workers:
        for address in client.nthreads():
            workers.data.client.submit(getattr, workers.data, "n_classes", workers=[address], pure=False).result()
        time.sleep(4.5)  # two rounds of Dask's memory manager
        assert len(client.who_has([workers.data])[workers.data.key]) == 2
    assert client.amm.running()


@pytest.mark.parametrize(("name", "ours"), [("training code", "newer"), ("xgboost", "99.0")])
def test_a_fit_by_other_software_is_refused(client, workspace, monkeypatch, name, ours):
    monkeypatch.setitem(environment._software(), name, ours)
    add(workspace, "a", particles())
    with pytest.raises(UserError, match=f"A worker's {name} is .* this job's is {ours}"):
        Audit(workspace, "a", placement=placement(client, 2)).tune(Tuning.of("smoke", ["logistic"]))
    assert workspace.rows("FROM store.fits") == []


def test_a_gpu_build_of_the_same_torch_is_accepted(client, workspace, monkeypatch):
    software = environment._software()
    monkeypatch.setitem(software, "torch", software["torch"].partition("+")[0] + "+cu130")
    add(workspace, "a", particles())
    tuned = Audit(workspace, "a", placement=placement(client, 2)).tune(Tuning.of("smoke", ["logistic"]))
    assert list(tuned.plan.models) == ["logistic"]
