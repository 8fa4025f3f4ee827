"""What a user saw when they asked for something, so that it is done to that and to nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from spms.errors import UserError
from spms.protocol.plan import Tuning
from spms.protocol.rounds import Round, list_rounds, why_reseal
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_ids
from spms.workspace.jobs import Job

ROUND_JOBS = ("tune", "read")  # the kinds that act on the unread round
UNOPENED = "unopened"  # the state of a round that tuning has yet to seal


class Changed(UserError):
    """The workspace is no longer as it was shown."""

    def __init__(self, change: str) -> None:
        super().__init__(f"Nothing was done, because {change} in the meantime.")


@dataclass(frozen=True)
class Shown:
    """A dataset, and its unread round: the one that tuning or a read would act on."""

    dataset: str
    dataset_id: str  # differs from that of a namesake
    number: int
    state: str  # UNOPENED, "sealed" or "frozen"
    tuning: Tuning | None
    reseal: str = ""  # why tuning would seal a fresh fold, where the user was told so

    @classmethod
    def of(cls, dataset: str, dataset_id: str, rounds: Sequence[Round]) -> Self:
        if rounds and (last := rounds[-1]).state != "read":
            return cls(dataset, dataset_id, last.number, last.state, last.tuning)
        return cls(dataset, dataset_id, len(rounds) + 1, UNOPENED, None)

    @classmethod
    def stored(cls, record: dict[str, Any] | None) -> Self | None:
        """From a job's arguments. The command line and the demo show nothing."""
        if not record:
            return None
        shown = cls(**record)
        return replace(shown, tuning=record["tuning"] and Tuning.stored(**record["tuning"]))

    @classmethod
    def by(cls, job: Job) -> Self | None:
        """What the dashboard showed to whoever asked for the job."""
        return cls.stored(job.arguments.get("shown"))

    def require_dataset(self, workspace: Workspace) -> Self:
        """The dataset as it stands now. Raises Changed if it is gone."""
        with workspace.locked(write=False):
            if (found := dataset_ids(workspace).get(self.dataset)) != self.dataset_id:
                raise Changed(deleted(self.dataset, namesake=bool(found)))
            return self.of(self.dataset, self.dataset_id, list_rounds(workspace, self.dataset))

    def require_round(self, workspace: Workspace) -> None:
        """Raise Changed unless the dataset, its unread round and that round's tuning are as they were shown."""
        if change := self._change(self.require_dataset(workspace)):
            raise Changed(change)

    def with_fold(self, workspace: Workspace) -> Self:
        """With `reseal` filled in. That takes the dataset's spectra, so only tuning asks."""
        same = [each for each in list_rounds(workspace, self.dataset) if each.number == self.number]
        return replace(self, reseal=why_reseal(workspace, same[0]) if same and self.state == "sealed" else "")

    def require_fold(self, workspace: Workspace) -> None:
        """Raise Changed if tuning would seal a fresh fold, unless that was shown."""
        if not self.reseal and self.with_fold(workspace).reseal:
            raise Changed(f"round {self.number} of “{self.dataset}” has come to need a fresh test fold")

    def change_for(self, job: Job, now: Self) -> str | None:
        """What forbids the job."""
        if job.kind == "tune":
            try:
                return self.change_for_tuning(Tuning.of(**own_arguments(job)), now)
            except UserError as error:  # it names a model that this release does not have
                return str(error)
        return self._change(now) if job.kind in ROUND_JOBS else None

    def change_for_tuning(self, tuning: Tuning, now: Self) -> str | None:
        """The tuning's own progress, before it was stopped, is no change."""
        if (now.number, now.state) != (self.number, "sealed"):
            return self._change(now)
        return None if now.tuning in (None, tuning) else replace(self, state="sealed")._change(now)

    def _change(self, now: Self) -> str | None:
        which = f"round {self.number} of “{self.dataset}”"
        if now.number > self.number:
            return f"the test fold of {which} has been read"
        if now.state == "frozen" != self.state:
            return f"the plan of {which} has been frozen"
        if now.tuning != self.tuning:
            return f"{which} has been given another tuning"
        if now.state != self.state:
            return f"{which} has been opened" if self.state == UNOPENED else f"{which} has lost its plan"
        return None


def own_arguments(job: Job) -> dict[str, Any]:
    """The job's arguments, without the record of what was shown."""
    return {key: value for key, value in job.arguments.items() if key != "shown"}


def deleted(name: str, *, namesake: bool) -> str:
    return f"“{name}” has been deleted{', and its name given to another import' if namesake else ''}"
