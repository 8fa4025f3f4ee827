"""The audit's kinds of job. `shown` is what the dashboard showed to whoever asked; the command line shows nothing."""

from collections.abc import Callable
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


def _kind(step: Callable[..., object]) -> Callable[..., None]:
    """The step as the queue calls it, after the checks that every step needs."""

    def run(workspace: Workspace, name: str, progress: Progress, placement: Placement, **request: Any) -> None:
        if placement.from_dashboard and request.get("estimators"):  # a workspace may come from anyone
            raise UserError(
                "This job runs an estimator of your own, which the dashboard never does. Resume it with the same "
                "command on the command line, or the same call in Python."
            )
        if shown := Shown.stored(request.pop("shown", None)):
            shown.require_dataset(workspace)
        step(Audit(workspace, name, progress, placement), shown, **request)

    return run


@_kind
def tune(steps: Audit, shown: Shown | None, **request: Any) -> None:
    tuning = Tuning.of(**request)
    if shown:
        if change := shown.change_for_tuning(tuning, shown.require_dataset(steps.workspace)):
            raise Changed(change)
        shown.require_fold(steps.workspace)
    steps.tune(tuning)


@_kind
def read(steps: Audit, shown: Shown | None) -> None:
    if shown:
        if shown.require_dataset(steps.workspace).number > shown.number:
            return  # the job before it read this fold, and that read stands
        shown.require_round(steps.workspace)
    steps.read()


@_kind
def audit(steps: Audit, _: None, round: int, **request: Any) -> None:
    """The job names its round, so that two such jobs at once, or a resumed one, spend one fold."""
    if sum(each.state == "read" for each in list_rounds(steps.workspace, steps.name)) < round:
        steps.run(Tuning.of(**request))


replay = _kind(lambda steps, _, round: steps.replay(round))
study = _kind(lambda steps, _, **request: steps.study(**request))
demo = _kind(lambda steps, _, round: run_demo(steps, round))
