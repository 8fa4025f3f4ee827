"""The records of jobs. A job's process holds its lock file, so one that died is listed as interrupted at once."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spms.errors import UserError
from spms.workspace.database import Workspace, now

_UNFINISHED = ("starting", "queued", "running")
_OPEN = "id = ? AND ended_at IS NULL"  # a job's first end stands
_START_WITHIN = timedelta(seconds=60)  # how long a new process may take to claim its lock


@dataclass(frozen=True)
class Job:
    id: int
    kind: str  # a key of spms.jobs.queue.KINDS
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


def find_job(workspace: Workspace, number: int) -> Job:
    return next(job for job in list_jobs(workspace) if job.id == number)


def add_job(workspace: Workspace, kind: str, dataset: str, arguments: dict[str, Any]) -> int:
    """Record a job that some process is about to run."""
    (workspace.root / "jobs").mkdir(exist_ok=True)
    record = (kind, dataset, json.dumps(arguments), now(), workspace.user)
    ((number,),) = workspace.execute(
        "INSERT INTO store.jobs (id, kind, dataset, arguments, created_at, created_by, state) "
        "SELECT coalesce(max(id), 0) + 1, ?, ?, ?, ?, ?, 'starting' FROM store.jobs RETURNING id",
        *record,
    )
    return int(number)


def report_progress(workspace: Workspace, number: int, message: str, fraction: float, left: float | None) -> None:
    change = "UPDATE store.jobs SET message = ?, fraction = ?, seconds_left = ? WHERE id = ? AND state = 'running'"
    workspace.execute(change, message, fraction, left, number)


def advance_job(workspace: Workspace, number: int, state: str) -> None:
    if not workspace.execute(f"UPDATE store.jobs SET state = ? WHERE {_OPEN} RETURNING id", state, number):
        raise UserError("The job was cancelled before it began.")


def end_job(workspace: Workspace, number: int, state: str, message: str) -> None:
    change = f"UPDATE store.jobs SET state = ?, message = ?, ended_at = ?, seconds_left = NULL WHERE {_OPEN}"
    workspace.execute(change, state, message, now(), number)


def _died(workspace: Workspace, job: Job) -> bool:
    if not job.active or (job.state == "starting" and now() - job.created_at < _START_WITHIN):
        return False
    return not has_process(workspace, job)


def has_process(workspace: Workspace, job: Job) -> bool:
    """A job that was cancelled keeps its process for a moment."""
    try:
        with FileLock(job_file(workspace, job.id, "lock"), timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only workspace, where the lock cannot be tried
        return False


def job_file(workspace: Workspace, number: int, suffix: str) -> Path:
    return workspace.root / "jobs" / f"{number}.{suffix}"
