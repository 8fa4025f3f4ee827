"""Runs a round's tasks side by side, and never one that is already stored."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from copy import copy
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spms.data.fingerprint import digest
from spms.jobs.progress import Progress
from spms.jobs.workers import Placement, start_workers
from spms.methods.space import Config
from spms.models import Lineup
from spms.models.base import Budget, Development, Member, Outcome
from spms.protocol.development import Developments
from spms.protocol.environment import software
from spms.protocol.plan import PlannedFit
from spms.protocol.tasks import Task, run_checked, uses_gpu
from spms.stats.metrics import confusion, present_macro_f1
from spms.workspace.database import Workspace
from spms.workspace.fits import Finished, StoredFit, load_probas, save_fits

_STACK = 5  # members
_DATA_COPIES = 4  # that a fit may hold


class Runner:
    """Every step of a round is a pure function of stored fits, so to resume is simply to run again."""

    def __init__(
        self,
        workspace: Workspace,
        dataset_id: str,
        data: Development | Developments,
        progress: Progress,
        placement: Placement,
        lineup: Lineup,
    ) -> None:
        """With several development sets it trains on the first, and `on_outer_fold` on any."""
        self.workspace, self.dataset_id, self.progress = workspace, dataset_id, progress
        self.lineup, self.placement, self._shared = lineup, placement, data
        progress.noun = "fits"
        self._job_key = uuid.uuid4().hex  # for a user's estimator, whose code may change from one job to the next
        self.finished = Finished(workspace, dataset_id)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._exits = ExitStack()
        self._train_on(0)
        n_bytes = _DATA_COPIES * self.data.x.nbytes
        # Started on first need, so that a job with nothing left to train starts none.
        self._workers = cache(lambda: self._exits.enter_context(start_workers(data, placement, n_bytes)))

    def on_outer_fold(self, index: int) -> Self:
        """With the same workers and stored fits."""
        other = copy(self)
        other._train_on(index)
        return other

    def _train_on(self, index: int) -> None:
        shared = self._shared
        self._outer = None if isinstance(shared, Development) else index
        self.data = shared if isinstance(shared, Development) else shared[index]
        # A dataset owns its fits, and they go with it.
        self._data_key = digest(self.dataset_id, self.data.x, self.data.y, self.data.fold, self.data.bundle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    async def fit(
        self,
        model: str,
        config: Config,
        members: list[Member],
        budget: Budget,
        *,
        prune_below: tuple[float, ...] = (),
        keep: bool = False,
    ) -> list[StoredFit]:
        """A record for each stack of members. Raises FitFailed."""
        tasks = self.tasks(model, config, members, budget, prune_below=prune_below, keep=keep)
        return list(await asyncio.gather(*map(self._stored, tasks)))

    def tasks(self, model: str, config: Config, members: list[Member], budget: Budget, **more: Any) -> list[Task]:
        """Which members train together shapes the results, so it never depends on the workers at hand."""
        size = _STACK if self.lineup.family(model).stacked else 1
        stacks = (tuple(members[start : start + size]) for start in range(0, len(members), size))
        return [Task(model, config, stack, budget, lineup=self.lineup, outer=self._outer, **more) for stack in stacks]

    def probas(self, keys: Iterable[str]) -> list[NDArray[np.float32]]:
        """Each member's probabilities on its scored rows."""
        return [proba for key in keys for proba in load_probas(self.workspace, key)]

    def members(self, fits: Iterable[PlannedFit]) -> list[Member]:
        return [self.data.member(fit.fold, fit.seed) for fit in fits]

    def score(self, members: list[Member], records: list[StoredFit]) -> float:
        """Macro-F1 of each seed's held-out folds taken together, averaged over seeds.

        Not the mean over folds: where whole runs are held out, a fold may have only a few of the classes.
        """
        data, probas = self.data, self.probas(record.key for record in records)
        counts = {member.seed: np.zeros((data.n_classes, data.n_classes), np.int64) for member in members}
        for member, proba in zip(members, probas, strict=True):
            counts[member.seed] += confusion(data.y[member.split.scored], proba.argmax(axis=1), data.n_classes)
        return float(present_macro_f1(np.stack(list(counts.values()))).mean())

    async def compute(self, task: Task) -> Outcome:
        """Train, whether or not the task is stored, and store nothing."""
        workers = self._workers()
        outcome = await workers.run(run_checked, task, software(), uses_gpu=lambda: uses_gpu(task))
        self.progress.advance(task.model, len(task.members), outcome.seconds, workers.size())
        return outcome

    async def _stored(self, task: Task) -> StoredFit:
        key = digest(self._data_key, task.identity(), self._job_key * self.lineup.is_users(task.model))
        async with self._turns[key]:  # an untuned control and its twin ask for the same fits at once
            if key in self.finished:
                self.progress.skip(task.model, len(task.members))
            else:
                outcome = await self.compute(task)
                self.finished[key] = save_fits(self.workspace, self.dataset_id, key, task.members, outcome)
        return self.finished[key]
