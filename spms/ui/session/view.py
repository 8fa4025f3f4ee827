"""What a page is asked to show, and how it says that it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import streamlit as st

from spms.errors import UserError
from spms.jobs import queue
from spms.protocol.rounds import Round
from spms.protocol.shown import ROUND_JOBS, Shown
from spms.report.terms import Terms
from spms.ui.access import OPERATOR
from spms.ui.session.visitor import Visitor
from spms.ui.text import plain
from spms.workspace.database import Workspace
from spms.workspace.jobs import Job


@dataclass(frozen=True)
class View:
    visitor: Visitor
    workspace: Workspace
    dataset: str | None  # None in an empty workspace
    dataset_id: str | None
    simulated: bool
    rounds: list[Round]
    round: Round | None
    jobs: list[Job]  # of the whole workspace, oldest first

    @property
    def working(self) -> bool:
        """Whether a job is queued or running for this dataset or, in an empty workspace, at all."""
        return any(job.active and self.dataset in (None, job.dataset) for job in self.jobs)

    @property
    def operator(self) -> bool:
        """Whether to offer actions. It is the workspace that refuses a viewer's."""
        return self.visitor.role() == OPERATOR and not self.workspace.read_only

    @property
    def shown(self) -> Shown:
        assert self.dataset and self.dataset_id
        return Shown.of(self.dataset, self.dataset_id, self.rounds)

    @property
    def terms(self) -> Terms:
        return Terms.of(self.round.tuning if self.round else None)

    def step(self, instruction: str) -> str:
        """What to do next, as far as this visitor can."""
        if self.workspace.read_only:
            return "This workspace is read-only."
        return instruction if self.operator else "The next step is an operator's."

    def require_dataset(self) -> str:
        if self.dataset is None:
            self._stop("This workspace has no spectra yet.", "Import a file on the **Data** page.")
        return self.dataset

    def require_round(self) -> Round:
        """The selected round. Without one, the page stops and says what to do."""
        self.require_dataset()
        if self.round is None:
            self._stop("This dataset has not been tuned yet.", "Choose **Start tuning** in the sidebar.")
        return self.round

    def require_read(self) -> Round:
        """The selected round, if its test fold has been read. If not, the page stops and says what to do."""
        current = self.require_round()
        if current.state == "read":
            return current
        if current.tuning and current.tuning.estimators:
            step = "It holds your own estimators: finish it in Python or on the command line."
        elif current.state == "frozen":
            step = "Choose **Resume the read** in the sidebar."
        elif current.outdated:
            step = "An earlier release tuned it, and its plan cannot be frozen: choose **Start tuning** in the sidebar."
        elif current.plan:
            step = "Tuning has ended: choose **Freeze and read** in the sidebar."
        else:
            step = "Its tuning has not ended: resume it, or choose **Start tuning** in the sidebar."
        self._stop(f"The test fold of round {current.number} has not been read yet.", step)

    def start_job(self, kind: str, **arguments: Any) -> int:
        """Queue a job for the dataset of this view. The job checks again, when its turn comes."""
        shown = self.shown
        with self.workspace.locked(write=True):
            (shown.require_round if kind in ROUND_JOBS else shown.require_dataset)(self.workspace)
            return queue.start_job(self.workspace, kind, shown.dataset, **{"shown": asdict(shown)} | arguments)

    def _stop(self, state: str, step: str) -> NoReturn:
        if self.working:
            st.info(f"{state} A job is on its way, and this page fills in by itself.", icon=":material/hourglass_top:")
        else:
            st.info(f"{state} {self.step(step)}", icon=":material/info:")
        st.stop()


@contextmanager
def errors_inline() -> Iterator[None]:
    """Show a UserError, or a full disk, where it arose, skip the rest of the block and go on with the page."""
    try:
        yield
    except (UserError, OSError) as error:
        st.error(plain(error), icon=":material/error:")
