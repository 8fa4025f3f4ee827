"""The audit's kinds of job. `shown` is what the dashboard showed to whoever asked; the command line shows nothing."""

from typing import Any

from spms.errors import UserError
from spms.jobs.progress import Progress
from spms.jobs.workers import Placement
from spms.protocol.audit import Audit
from spms.protocol.demo import run_demo
from spms.protocol.plan import Tuning
from spms.protocol.rounds import list_rounds
from spms.protocol.shown import Changed, Shown
from spms.workspace.database import Workspace

Record = dict[str, Any] | None


def tune(
    workspace: Workspace, name: str, progress: Progress, placement: Placement, shown: Record = None, **request: Any
) -> None:
    tuning = _tuning(placement, request)
    if asked := Shown.stored(shown):
        if change := asked.change_for_tuning(tuning, asked.require_dataset(workspace)):
            raise Changed(change)
        asked.require_fold(workspace)
    Audit(workspace, name, progress, placement).tune(tuning)


def read(workspace: Workspace, name: str, progress: Progress, placement: Placement, shown: Record = None) -> None:
    if asked := Shown.stored(shown):
        if asked.require_dataset(workspace).number > asked.number:
            return  # the job before it read this fold, and that read stands
        asked.require_round(workspace)
    Audit(workspace, name, progress, placement).read()


def audit(
    workspace: Workspace, name: str, progress: Progress, placement: Placement, round: int, **request: Any
) -> None:
    """The job names its round, so that two such jobs at once, or a resumed one, spend one fold."""
    if sum(each.state == "read" for each in list_rounds(workspace, name)) < round:
        Audit(workspace, name, progress, placement).run(_tuning(placement, request))


def replay(
    workspace: Workspace, name: str, progress: Progress, placement: Placement, round: int | None, shown: Record = None
) -> None:
    if asked := Shown.stored(shown):
        asked.require_dataset(workspace)
    Audit(workspace, name, progress, placement).replay(round)


def study(
    workspace: Workspace, name: str, progress: Progress, placement: Placement, shown: Record = None, **request: Any
) -> None:
    if asked := Shown.stored(shown):
        asked.require_dataset(workspace)
    Audit(workspace, name, progress, placement).study(**request)


def demo(workspace: Workspace, name: str, progress: Progress, placement: Placement, round: int) -> None:
    run_demo(Audit(workspace, name, progress, placement), round)


def _tuning(placement: Placement, request: dict[str, Any]) -> Tuning:
    """A workspace may come from anyone, so no code is run that only its record of a job names."""
    if placement.from_dashboard and request.get("estimators"):
        raise UserError(
            "This job runs an estimator of your own, which the dashboard never does. Resume it with the same "
            "command on the command line, or the same call in Python."
        )
    return Tuning.of(**request)
