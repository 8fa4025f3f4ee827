"""Running a job in the caller's process, with a progress bar."""

import logging
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from spms.api.calls import check_counts
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.jobs import add_job, list_jobs
lazy from spms.jobs.queue import work
lazy from spms.jobs.workers import Placement

log = logging.getLogger(__name__)


def run_job(
    workspace: Workspace, name: str, kind: str, workers: int | None, scheduler: str | None, **arguments: Any
) -> None:
    """Run a job in this process, on the same queue as the dashboard's."""
    check_counts(workers=workers)
    for warning in load_dataset(workspace, name).warnings():
        log.warning("Warning: %s", warning)
    for other in list_jobs(workspace):
        if other.active:
            log.warning("Waiting for job %d (%s, %s).", other.id, other.kind, other.dataset)
    job = add_job(workspace, kind, name, arguments)
    layout = "{percentage:3.0f}% |{bar:20}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False) as bar, logging_redirect_tqdm():

        def show(message: str, fraction: float, seconds_left: float | None) -> None:
            bar.n = fraction
            left = "" if seconds_left is None else f", about {tqdm.format_interval(seconds_left)} left"
            bar.set_description_str(message + left)

        work(workspace, job, Placement(workers, scheduler), show)
