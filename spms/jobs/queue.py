"""The job queue: one job at a time in a workspace, each in its caller's process or in one of its own."""

import json
import pkgutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from filelock import FileLock

from spms.errors import UserError
from spms.jobs.progress import Listener, Progress
from spms.jobs.workers import Placement
from spms.workspace.database import Workspace
from spms.workspace.jobs import Job, add_job, advance_job, end_job, find_job, job_file, list_jobs, report_progress

KINDS = {  # each is called as function(workspace, the dataset's name, progress, placement, **the job's arguments)
    "tune": "spms.protocol.kinds:tune",
    "read": "spms.protocol.kinds:read",
    "audit": "spms.protocol.kinds:audit",
    "replay": "spms.protocol.kinds:replay",
    "study": "spms.protocol.kinds:study",
    "demo": "spms.protocol.kinds:demo",
}


def start_job(workspace: Workspace, kind: str, dataset: str, **arguments: Any) -> int:
    """Queue a job in a process that outlives its caller. The same request while it is active adds nothing."""
    request = (kind, dataset, json.loads(json.dumps(arguments)))
    with workspace.locked(write=True):
        for job in list_jobs(workspace):
            if job.active and (job.kind, job.dataset, job.arguments) == request:
                return job.id
        number = add_job(workspace, kind, dataset, arguments)
    with job_file(workspace, number, "log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "spms.jobs.queue", str(workspace.root), str(number)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # on Windows, a console of its own
        )
    threading.Thread(target=process.wait, daemon=True).start()  # reaps it
    return number


def resume_job(workspace: Workspace, job: Job) -> int:
    """Ask for the same work again; it finds what it had finished."""
    return start_job(workspace, job.kind, job.dataset, **job.arguments)


def cancel_job(workspace: Workspace, number: int) -> None:
    end_job(workspace, number, "cancelled", "Cancelled. Its finished work is kept.")
    job_file(workspace, number, "cancel").touch()


def work(workspace: Workspace, number: int, placement: Placement, listener: Listener = lambda *_: None) -> None:
    """Carry out a job of `add_job` in this process. Once it is cancelled it writes nothing, and raises UserError."""
    job, last_step, last_time = find_job(workspace, number), "", 0.0

    def report(message: str, fraction: float, seconds_left: float | None) -> None:
        nonlocal last_step, last_time
        listener(message, fraction, seconds_left)
        step = message.partition(":")[0]
        if step != last_step or time.monotonic() - last_time > 1:  # each write locks the pages out briefly
            last_step, last_time = step, time.monotonic()
            report_progress(workspace, number, message, fraction, seconds_left)

    placement = replace(placement, cancelled=threading.Event())
    with running(workspace, number, placement):
        guarded = workspace.guarded(placement.check_not_cancelled)
        pkgutil.resolve_name(KINDS[job.kind])(guarded, job.dataset, Progress(report), placement, **job.arguments)


@contextmanager
def running(workspace: Workspace, number: int, placement: Placement) -> Iterator[None]:
    """Wait for the job's turn, be its process for the length of the block, and record how that ended."""
    over = threading.Event()
    threading.Thread(target=_watch_for_cancel, args=(workspace, number, placement, over), daemon=True).start()
    with FileLock(job_file(workspace, number, "lock")):
        try:
            advance_job(workspace, number, "queued")
            while any(job.active and job.id < number for job in list_jobs(workspace)):
                placement.check_not_cancelled()
                time.sleep(0.5)
            with FileLock(workspace.root / "jobs" / "turn.lock"):
                advance_job(workspace, number, "running")
                yield
        except KeyboardInterrupt:
            end_job(workspace, number, "cancelled", "Stopped from the keyboard. Its finished work is kept.")
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            end_job(workspace, number, "failed", reason)
            raise
        else:
            end_job(workspace, number, "done", "Done.")
        finally:
            over.set()


def _watch_for_cancel(workspace: Workspace, number: int, placement: Placement, over: threading.Event) -> None:
    while not over.wait(0.2):
        if job_file(workspace, number, "cancel").exists():
            placement.cancelled.set()
            if placement.from_dashboard:  # any other process may be a notebook, with its user's variables
                workspace.exit_process(1)  # the workers follow their parent


if __name__ == "__main__":
    opened, asked = Workspace(sys.argv[1]), int(sys.argv[2])
    opened.user = find_job(opened, asked).created_by
    work(opened, asked, Placement(from_dashboard=True))
