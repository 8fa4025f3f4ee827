"""The queue and the workers run any long work, from a script or a notebook too."""

import asyncio
import subprocess
import sys
import time

import pytest

from spms.errors import UserError
from spms.jobs import queue
from spms.jobs.workers import Placement
from spms.workspace.jobs import add_job, list_jobs
from tests.tables import add, particles
from tests.workers import in_this_process

SCRIPT = """
import asyncio, os, sys
from spms.jobs.workers import Placement, start_workers

print("script", flush=True)
sys.path.append("elsewhere")

class Answer(tuple):
    pass

def double(data, key):
    import lab
    return Answer([lab.FACTOR * data[key], os.getpid() != parent])

parent = os.getpid()
with start_workers({"a": 21}, Placement(1), 0) as workers:
    print(asyncio.run(workers.run(double, "a")))
    try:
        asyncio.run(workers.run(double, "b"))
    except KeyError as error:
        print(repr(error), __spec__)
"""


def count(workspace, name, progress, placement, up_to):
    progress.expect({"number": up_to})
    progress.step(f"Counting {name}")
    for _ in range(up_to):
        progress.advance("number", 1, 1.0, 1)


def cancelled_while_it_waits(workspace, name, progress, placement):
    queue.cancel_job(workspace, 1)
    with in_this_process([])(0, placement, 0) as workers, pytest.raises(UserError, match="was cancelled"):
        asyncio.run(workers.run(lambda _, seconds: time.sleep(seconds), 1.5))
    add(workspace, name, particles())


def test_a_script_without_a_main_guard_runs_once_and_its_functions_run_in_workers(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "lab.py").write_text("FACTOR = 2", encoding="utf-8")
    (tmp_path / "script.py").write_text(SCRIPT, encoding="utf-8")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("script\n(42, True)\nKeyError('b') None\n", "")


def test_a_new_kind_of_job_is_one_line(workspace, monkeypatch):
    monkeypatch.setitem(queue.KINDS, "count", f"{__name__}:count")
    heard = []
    queue.work(workspace, add_job(workspace, "count", "new", {"up_to": 2}), Placement(), lambda *at: heard.append(at))
    assert heard[1:] == [("Counting new: 1 of 2 pieces", 0.5, 1.0), ("Counting new: 2 of 2 pieces", 1.0, 0.0)]
    assert [job.state for job in list_jobs(workspace)] == ["done"]


def test_a_cancelled_job_spares_its_callers_process_and_writes_nothing_more(workspace, monkeypatch):
    monkeypatch.setitem(queue.KINDS, "wait", f"{__name__}:cancelled_while_it_waits")
    with pytest.raises(UserError, match="was cancelled"):
        queue.work(workspace, add_job(workspace, "wait", "a", {}), Placement())
    assert [job.state for job in list_jobs(workspace)] == ["cancelled"] and workspace.rows("FROM datasets") == []


@pytest.mark.parametrize(("kind", "arguments"), [("tune", {}), ("audit", {"round": 1})])
def test_the_dashboard_resumes_no_job_that_names_code(workspace, tmp_path, monkeypatch, kind, arguments):
    add(workspace, "a", particles())
    (tmp_path / "theirs.py").write_text("raise SystemExit('imported')", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    number = add_job(workspace, kind, "a", arguments | {"estimators": {"mine": "theirs:make"}})
    with pytest.raises(UserError, match="on the command line"):
        queue.work(workspace, number, Placement(from_dashboard=True))
    assert workspace.rows("FROM ledger") == []
