"""Tuning on a development set: equal searches, then finalists on five folds."""

import asyncio
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.methods import METHODS
from spms.methods.space import Config
from spms.models import ENSEMBLE, NO_POOL, TWIN, Lineup, describe
from spms.models.base import N_FOLDS, POOL, Budget
from spms.protocol.out_of_fold import fit_ensemble
from spms.protocol.plan import (
    DEVELOPMENT_SEEDS,
    Planned,
    PlannedFit,
    Preset,
    Tuning,
)
from spms.protocol.runner import Runner
from spms.protocol.search import Search, Trial, in_words
from spms.protocol.tasks import FitFailed
from spms.stats.forecast import SEED_COUNTS
from spms.workspace import rounds as stored
from spms.workspace.fits import validation_curves
lazy from spms.models.networks import SHARED

_TRIAL_ROWS = 1500  # a trial is scored on as many inner folds as it takes to reach this many spectra, and every class


@dataclass(frozen=True)
class Finalist:
    trial: Trial | None
    config: Config
    score: float
    fit_keys: list[str]


def development_members(model: str) -> list[PlannedFit]:
    """The fits that rescore a finalist: five inner folds, with two seeds for a network."""
    seeds = DEVELOPMENT_SEEDS if describe(model).network else DEVELOPMENT_SEEDS[:1]
    return [PlannedFit(fold, seed) for seed in seeds for fold in range(N_FOLDS)]


def reporting_members(lineup: Lineup, model: str) -> list[PlannedFit]:
    """The fits that meet the test fold. Each trains on the whole development set, whatever its model."""
    return [PlannedFit(None, seed) for seed in range(1 if lineup.family(model).deterministic else SEED_COUNTS[0])]


def best_checkpoint(curves: pd.DataFrame) -> int:
    """The `epoch` in which the mean `val_macro_f1` of the runs (`key`, `member`) is highest.

    A run that stopped early keeps its last score. A tie goes to the later epoch, whose probabilities are less timid.
    """
    mean = curves.pivot(index="epoch", columns=["key", "member"], values="val_macro_f1").ffill().mean(axis=1)
    return int(mean[::-1].idxmax())


def untuned(lineup: Lineup, tuning: Tuning, budget: Budget, model: str) -> Planned:
    """What a plan can say of a model before any tuning."""
    searched = model not in tuning.unsearched and tuning.trials > 0
    space = lineup.family(model).space(budget) if searched else {}
    members, words = tuple(reporting_members(lineup, model)), {name: in_words(each) for name, each in space.items()}
    return Planned({}, members, tuning.trials if searched else 0, None, space=words)


class Tuner:
    """`planned` are the models to tune. With a `round_id`, trials and finalists are recorded as that round's."""

    def __init__(
        self, runner: Runner, tuning: Tuning, preset: Preset, planned: Sequence[str], seed: int, round_id: str | None
    ) -> None:
        self.runner, self.tuning, self.preset, self.budget = runner, tuning, preset, preset.budget
        self.planned, self.seed, self.round_id = planned, seed, round_id
        n_labeled = int((runner.data.y != POOL).sum())
        first_folds = pd.Series(runner.data.fold).groupby(runner.data.y).min()  # of each class
        self.n_trial_folds = min(N_FOLDS, max(math.ceil(_TRIAL_ROWS * N_FOLDS / n_labeled), int(first_folds.max()) + 1))
        self.selected: dict[str, Finalist] = {}
        self.failures: dict[str, str] = {}  # the models of which nothing could be trained, and why
        # The arms take their architecture from the plain network, which is then tuned even if not asked for.
        needs_plain = tuning.trials > 0 and bool(set(tuning.arms) & set(planned))
        self.models = list(dict.fromkeys([*planned, *["plain"] * needs_plain]))

    def expected_fits(self) -> dict[str, int]:
        n_finalists = max(1, min(self.preset.finalists, self.tuning.trials))
        return {
            model: len(development_members(model))
            if model in self.tuning.unsearched
            else self.tuning.trials * self.n_trial_folds + n_finalists * len(development_members(model))
            for model in self.models
            if model != ENSEMBLE  # which announces its own
        }

    async def run(self) -> dict[str, Planned]:
        """The planned models, without those in `failures`."""
        jobs: dict[str, asyncio.Task[None]] = {}
        for model in self.models:
            jobs[model] = asyncio.create_task(self._tune(model, jobs))
        await asyncio.gather(*jobs.values())
        return {
            model: replace(
                untuned(self.runner.lineup, self.tuning, self.budget, model),
                config=self.selected[model].config,
                dev_macro_f1=self.selected[model].score,
                length=self._length(model),
            )
            for model in self.planned
            if model in self.selected
        }

    def out_of_fold(self, model: str) -> NDArray[np.int64]:
        """(n_seeds, n_labeled) classes, each predicted by a fit that did not train on the row."""
        data, probas = self.runner.data, self.runner.probas(self.selected[model].fit_keys)
        predicted = np.zeros((len(probas) // N_FOLDS, len(data.y)), dtype=np.int64)
        for index, proba in enumerate(probas):
            predicted[index // N_FOLDS, data.fold == index % N_FOLDS] = proba.argmax(axis=1)
        return predicted[:, data.y != POOL]

    async def _tune(self, model: str, jobs: dict[str, asyncio.Task[None]]) -> None:
        if model == ENSEMBLE:
            return await self._blend(self._search(model, {}))
        if model in self.tuning.users_models:
            return await self._select(self._search(model, {}))
        if model in (TWIN, NO_POOL):
            method = self.tuning.method
            await jobs[method]
            if method in self.failures:
                self.failures[model] = f"It is made from {describe(method).title}."
                return
            change = METHODS[method].off if model == TWIN else {"use_pool": False}
            return await self._select(self._search(model, self.selected[method].config | change))
        matched = [
            each
            for each in next((pair for pair in self.tuning.matched if model in pair), [model])
            if each in self.models
        ]
        if model != matched[0]:  # a method's job tunes its control too
            return
        fixed: Config = {}
        if model in self.tuning.arms and self.tuning.trials:
            await jobs["plain"]
            if "plain" in self.selected:  # else both arms keep the default architecture
                fixed = {name: self.selected["plain"].config[name] for name in SHARED}
        first, *others = searches = [self._search(each, fixed) for each in matched]
        members = self.runner.members(development_members(model)[: self.n_trial_folds])
        await first.run(self.tuning.trials, members, seed=self.seed, beside=others)
        await asyncio.gather(*map(self._select, searches))

    def _search(self, model: str, fixed: Config) -> Search:
        return Search(self.runner, self.round_id, model, self.budget, fixed)

    async def _select(self, search: Search) -> None:
        """Rescore the best trials, or without any the first configuration, and keep the best."""
        model = search.model
        candidates: list[Trial | None] = [*search.best(self.preset.finalists)] or [None]
        rescored = await asyncio.gather(*(self._rescore(search, trial) for trial in candidates))
        finalists = [finalist for finalist in rescored if isinstance(finalist, Finalist)]
        if not finalists:
            self.failures[model] = str(rescored[0])
            return
        self.selected[model] = max(finalists, key=lambda finalist: finalist.score)
        self._record(search, finalists)

    async def _blend(self, search: Search) -> None:
        members = self.runner.members(development_members(ENSEMBLE))
        try:
            config, record = await fit_ensemble(self.runner, members, self.budget)
        except FitFailed as error:
            self.failures[ENSEMBLE] = str(error)
            return
        self.selected[ENSEMBLE] = Finalist(None, config, self.runner.score(members, [record]), [record.key])
        self._record(search, [self.selected[ENSEMBLE]])

    async def _rescore(self, search: Search, trial: Trial | None) -> Finalist | FitFailed:
        config = trial.config if trial else search.first
        members = self.runner.members(development_members(search.model))
        try:
            records = await self.runner.fit(search.model, config, members, self.budget)
        except FitFailed as error:
            if trial and self.round_id:
                stored.fail_trial(
                    self.runner.workspace, self.round_id, search.model, trial.number, f"As a finalist: {error}"
                )
            return error
        return Finalist(trial, config, self.runner.score(members, records), [record.key for record in records])

    def _record(self, search: Search, finalists: list[Finalist]) -> None:
        if not self.round_id:
            return
        best = self.selected[search.model]
        rows = pd.DataFrame(
            {
                "trial": finalist.trial and finalist.trial.number,
                "config": json.dumps(finalist.config),
                "dev_macro_f1": finalist.score,
                "optimistic": search.family.checkpointed,
                "selected": finalist is best,
                "fit_keys": finalist.fit_keys,
            }
            for finalist in finalists
        )
        settings = search.settings(best.config, best.trial.point if best.trial else {})
        stored.save_selection(self.runner.workspace, self.round_id, search.model, rows, settings)

    def _length(self, model: str) -> int | None:
        """How long a checkpointed model's reporting fits train, since they hold out nothing to stop by."""
        if not self.runner.lineup.family(model).checkpointed:
            return None
        checkpoint = best_checkpoint(validation_curves(self.runner.workspace, self.selected[model].fit_keys))
        if describe(model).network:
            return checkpoint
        return min(checkpoint * self.budget.rounds_per_checkpoint, self.budget.boosting_rounds)
