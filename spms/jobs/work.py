"""Carries out one recorded job, in the CLI's own process or in one that the dashboard started."""

import sys
import time
from collections.abc import Callable
from typing import Any

from spms.jobs.progress import Listener, Progress
from spms.jobs.workers import Placement
from spms.protocol.audit import Audit
from spms.protocol.demo import run_demo
from spms.protocol.plan import Tuning
from spms.protocol.rounds import list_rounds
from spms.protocol.shown import Changed, Shown, own_arguments
from spms.workspace.database import Workspace
from spms.workspace.jobs import Job, list_jobs, report_progress, running


def _audit(audit: Audit, round: int, **tuning: Any) -> None:
    """The job names its round, so that two such jobs at once, or a resumed one, spend one fold."""
    if sum(r.state == "read" for r in list_rounds(audit.workspace, audit.name)) < round:
        audit.run(Tuning.of(**tuning))


KINDS: dict[str, Callable[..., object]] = {
    "tune": lambda audit, **tuning: audit.tune(Tuning.of(**tuning)),
    "read": Audit.read,
    "audit": _audit,
    "replay": lambda audit, round: audit.replay(round),
    "study": Audit.study,
    "demo": lambda audit, round: run_demo(audit, round),
}


def find_job(workspace: Workspace, number: int) -> Job:
    return next(job for job in list_jobs(workspace) if job.id == number)


def work(workspace: Workspace, job: Job, placement: Placement, listener: Listener = lambda *_: None) -> None:
    last_step, last_time = "", 0.0

    def report(message: str, fraction: float, seconds_left: float | None) -> None:
        nonlocal last_step, last_time
        listener(message, fraction, seconds_left)
        step = message.partition(":")[0]
        if step != last_step or time.monotonic() - last_time > 1:  # each write locks the pages out briefly
            last_step, last_time = step, time.monotonic()
            report_progress(workspace, job.id, message, fraction, seconds_left)

    with running(workspace, job.id):
        if shown := Shown.by(job):
            now = shown.require_dataset(workspace)
            if job.kind == "read" and now.number > shown.number:
                return  # the job before it read this fold, and that read stands
            if change := shown.change_for(job, now):
                raise Changed(change)
            if job.kind == "tune":
                shown.require_fold(workspace)
        KINDS[job.kind](Audit(workspace, job.dataset, Progress(report), placement), **own_arguments(job))


if __name__ == "__main__":
    opened = Workspace(sys.argv[1])
    found = find_job(opened, int(sys.argv[2]))
    opened.user = found.created_by
    work(opened, found, Placement())
