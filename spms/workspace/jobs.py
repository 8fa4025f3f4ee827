"""The job queue. A job is a process that holds its own lock file, so a job that died is seen at once."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spms.errors import UserError
from spms.workspace.database import Workspace, now

_UNFINISHED = ("starting", "queued", "running")
_START_WITHIN = timedelta(seconds=60)  # how long a new process may take to claim its lock


@dataclass(frozen=True)
class Job:
    id: int
    kind: str  # a key of spms.jobs.work.KINDS
    dataset: str
    arguments: dict[str, Any]
    state: str  # starting, queued, running, done, failed, cancelled or interrupted
    created_at: datetime
    created_by: str
    message: str  # the current step, or why it failed
    fraction: float
    seconds_left: float | None

    @property
    def active(self) -> bool:
        return self.state in _UNFINISHED


def list_jobs(workspace: Workspace) -> list[Job]:
    """Every job, oldest first, but for those of deleted datasets."""
    # Under the lock no job can record its end between the query and the look at its process.
    with workspace.locked(write=False):
        records = workspace.rows(
            "SELECT id, kind, dataset, arguments, state, created_at, created_by, message, fraction, seconds_left "
            "FROM store.jobs WHERE dataset <> '' ORDER BY id"
        )
        jobs = [Job(number, kind, name, json.loads(text), *rest) for number, kind, name, text, *rest in records]
        return [replace(job, state="interrupted") if _died(workspace, job) else job for job in jobs]


def has_had_jobs(workspace: Workspace) -> bool:
    """Those of deleted datasets count."""
    return bool(workspace.rows("FROM store.jobs LIMIT 1"))


def start_job(workspace: Workspace, kind: str, dataset: str, **arguments: Any) -> int:
    """Queue a job in a process that outlives its caller. The same request while it is active adds nothing."""
    request = (kind, dataset, json.loads(json.dumps(arguments)))
    with workspace.locked(write=True):
        for job in list_jobs(workspace):
            if job.active and (job.kind, job.dataset, job.arguments) == request:
                return job.id
        number = add_job(workspace, kind, dataset, arguments)
    with _file(workspace, number, "log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "spms.jobs.work", str(workspace.root), str(number)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # on Windows, a console of its own
        )
    threading.Thread(target=process.wait, daemon=True).start()  # reaps it
    return number


def add_job(workspace: Workspace, kind: str, dataset: str, arguments: dict[str, Any]) -> int:
    """Record a job that some process is about to run inside `running`."""
    (workspace.root / "jobs").mkdir(exist_ok=True)
    with workspace.transaction() as connection:
        (number,) = connection.execute(
            "INSERT INTO store.jobs (id, kind, dataset, arguments, state, created_at, created_by) "
            "SELECT coalesce(max(id), 0) + 1, ?, ?, ?, 'starting', ?, ? FROM store.jobs RETURNING id",
            [kind, dataset, json.dumps(arguments), now(), workspace.user],
        ).fetchall()[0]
    return int(number)


def resume_job(workspace: Workspace, job: Job) -> int:
    """Ask for the same work again; it finds its finished fits."""
    return start_job(workspace, job.kind, job.dataset, **job.arguments)


def cancel_job(workspace: Workspace, number: int) -> None:
    _end(workspace, number, "cancelled", "Cancelled. Its finished fits are kept.")
    _file(workspace, number, "cancel").touch()


def forget_jobs(workspace: Workspace, dataset: str) -> None:
    """Part a deleted dataset's ended jobs from its name, so that none is offered for resuming on a namesake."""
    workspace.execute("UPDATE store.jobs SET dataset = '' WHERE dataset = ?", dataset)


def report_progress(workspace: Workspace, number: int, message: str, fraction: float, left: float | None) -> None:
    workspace.execute(
        "UPDATE store.jobs SET message = ?, fraction = ?, seconds_left = ? WHERE id = ? AND state = 'running'",
        message, fraction, left, number,
    )  # fmt: skip


@contextmanager
def running(workspace: Workspace, number: int) -> Iterator[None]:
    """Wait for the job's turn, be its process for the length of the block, and record how that ended."""
    over = threading.Event()
    threading.Thread(target=_exit_when_cancelled, args=(workspace, number, over), daemon=True).start()
    with FileLock(_file(workspace, number, "lock")):
        try:
            _advance(workspace, number, "queued")
            while any(job.active and job.id < number for job in list_jobs(workspace)):
                time.sleep(0.5)
            with FileLock(workspace.root / "jobs" / "turn.lock"):
                _advance(workspace, number, "running")
                yield
        except KeyboardInterrupt:
            cancel_message = "Stopped from the keyboard. Its finished fits are kept."
            _end(workspace, number, "cancelled", cancel_message)
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            _end(workspace, number, "failed", reason)
            raise
        else:
            _end(workspace, number, "done", "Done.")
        finally:
            over.set()


def _exit_when_cancelled(workspace: Workspace, number: int, over: threading.Event) -> None:
    while not over.wait(0.2):
        if _file(workspace, number, "cancel").exists():
            print("\nspms: the job was cancelled from the dashboard.", file=sys.stderr, flush=True)
            workspace.exit_process(1)  # the fit workers follow their parent


def _advance(workspace: Workspace, number: int, state: str) -> None:
    with workspace.transaction() as connection:
        change = "UPDATE store.jobs SET state = ? WHERE id = ? AND ended_at IS NULL RETURNING id"
        if not connection.execute(change, [state, number]).fetchall():
            raise UserError("The job was cancelled before it began.")


def _end(workspace: Workspace, number: int, state: str, message: str) -> None:
    workspace.execute(
        "UPDATE store.jobs SET state = ?, message = ?, ended_at = ?, seconds_left = NULL "
        "WHERE id = ? AND ended_at IS NULL",
        state, message, now(), number,
    )  # fmt: skip


def _died(workspace: Workspace, job: Job) -> bool:
    if not job.active or (job.state == "starting" and now() - job.created_at < _START_WITHIN):
        return False
    return not has_process(workspace, job)


def has_process(workspace: Workspace, job: Job) -> bool:
    """A job that was cancelled keeps its process for a moment."""
    try:
        with FileLock(_file(workspace, job.id, "lock"), timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only workspace, where the lock cannot be tried
        return False


def _file(workspace: Workspace, number: int, suffix: str) -> Path:
    return workspace.root / "jobs" / f"{number}.{suffix}"
