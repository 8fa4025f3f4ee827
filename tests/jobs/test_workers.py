"""Wherever fits run, and however often they are killed, an audit gives the same numbers."""

import asyncio
import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client

from benchmarks import kills
from benchmarks.kills import numbers
from spms.errors import UserError
from spms.jobs.queue import cancel_job, resume_job, start_job, work
from spms.jobs.workers import Placement, start_workers
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.workspace.database import Workspace
from spms.workspace.jobs import add_job, list_jobs
from tests.tables import add, particles

MODELS = "control,xgboost,logistic"
AUDIT = [sys.executable, "-m", "spms", "audit", "a", "--preset", "smoke", "--models", MODELS, "--trials", "5"]


def n_fits(workspace):
    return workspace.rows("SELECT count(*) FROM store.fits")[0][0]


def wait_until(condition):
    assert kills.wait_until(condition)


def gone(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("uninterrupted"))
    add(workspace, "a", particles())
    Audit(workspace, "a").run(Tuning.of("smoke", MODELS.split(","), 5))
    return numbers(workspace)


def test_an_audit_killed_at_random_moments_resumes_to_the_same_numbers(tmp_path):
    assert [kill for kill in kills.kills(tmp_path, 3, seed=1) if not kill.harmless] == []


def test_a_killed_job_shows_as_interrupted_and_resumes_in_a_moved_workspace(workspace, uninterrupted, tmp_path):
    add(workspace, "a", particles())
    audit = psutil.Popen(AUDIT, stderr=subprocess.DEVNULL)
    wait_until(lambda: n_fits(workspace) > 20)
    family = audit.children(recursive=True)
    audit.kill()
    audit.wait()
    wait_until(lambda: gone(family))
    workspace = Workspace(workspace.root.rename(tmp_path / "moved"))
    assert family and list_jobs(workspace)[-1].state == "interrupted"

    resume_job(workspace, list_jobs(workspace)[-1])
    wait_until(lambda: not list_jobs(workspace)[-1].active)
    assert numbers(workspace) == uninterrupted
    assert workspace.rows("SELECT state FROM ledger") == [("read",)]


def test_jobs_queue_start_once_and_can_be_cancelled(workspace):
    add(workspace, "a", particles())
    endless = {"preset": "smoke", "models": ["logistic"], "trials": 5000}
    first = start_job(workspace, "tune", "a", **endless)
    assert start_job(workspace, "tune", "a", **endless) == first
    start_job(workspace, "tune", "a", **endless | {"trials": 0})
    wait_until(lambda: n_fits(workspace) and [job.state for job in list_jobs(workspace)] == ["running", "queued"])

    jobs = [child for child in psutil.Process().children() if str(workspace.root) in _argv(child)]
    workers = [worker for job in jobs for worker in job.children(recursive=True)]
    assert len(jobs) == 2 and workers

    cancel_job(workspace, first)
    wait_until(lambda: [job.state for job in list_jobs(workspace)] == ["cancelled", "done"])
    wait_until(lambda: gone([*jobs, *workers]))


def _argv(process):
    return process.as_dict(["cmdline"])["cmdline"] or []


def test_a_cluster_that_loses_a_worker_gives_the_local_numbers(workspace, uninterrupted, tmp_path):
    add(workspace, "a", particles())
    dask, address_file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(address_file)]
    scheduler = [*dask, "scheduler", *shared, "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *shared, "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
    processes = [
        subprocess.Popen(line, stderr=subprocess.DEVNULL, cwd=tmp_path) for line in (scheduler, worker, worker)
    ]
    try:
        with Client(scheduler_file=str(address_file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        processes.append(audit := subprocess.Popen([*AUDIT, "--scheduler", address], stderr=subprocess.DEVNULL))
        wait_until(lambda: n_fits(workspace) > 20 or audit.poll() is not None)
        processes[1].kill()
        children = [each.cmdline() for each in psutil.Process(audit.pid).children()]
        assert audit.poll() is None and all("resource_tracker" in line[-1] for line in children)  # no local worker
        assert audit.wait(timeout=240) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert numbers(workspace) == uninterrupted


def test_a_job_cancelled_while_it_starts_does_nothing(workspace):
    add(workspace, "a", particles())
    job = add_job(workspace, "tune", "a", {"preset": "smoke"})
    workspace.execute("UPDATE store.jobs SET state = 'cancelled', ended_at = now()")
    with pytest.raises(UserError, match="cancelled"):
        work(workspace, job, Placement())
    assert workspace.rows("FROM ledger") == []


def test_workers_that_die_as_they_start_end_the_job_with_a_message(workspace, tmp_path, monkeypatch):
    add(workspace, "a", particles(5000))  # more than a pipe holds
    dying = "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv: os._exit(1)"
    (tmp_path / "sitecustomize.py").write_text(dying, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(UserError, match="The workers were lost"):
        Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"]))


def test_a_job_that_ends_leaves_the_workers_of_another_in_its_process_alone():
    with ExitStack() as first:
        first.enter_context(start_workers("first", Placement(1), 0))
        with start_workers("second", Placement(1), 0) as second:
            assert asyncio.run(second.run(str.upper)) == "SECOND"
            first.close()
            assert asyncio.run(second.run(str.title)) == "Second"
