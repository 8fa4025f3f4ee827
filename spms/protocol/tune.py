"""Tuning a round on its development set: equal searches, finalists on five folds, and a draft plan."""

import asyncio
import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spms.errors import UserError
from spms.methods import METHODS
from spms.methods.space import Config
from spms.models import ENSEMBLE, NO_POOL, TWIN, Lineup, describe
from spms.models.base import N_FOLDS, POOL, Development
from spms.protocol.environment import environment
from spms.protocol.out_of_fold import fit_ensemble
from spms.protocol.plan import (
    DEVELOPMENT_SEEDS,
    MARGIN,
    PRESETS,
    REVISION,
    Plan,
    Planned,
    PlannedFit,
    Tuning,
    failures_text,
    planned_comparisons,
)
from spms.protocol.rounds import Round, begin_tuning
from spms.protocol.runner import Runner
from spms.protocol.search import Search, Trial
from spms.protocol.tasks import FitFailed
from spms.stats.intervals import MIN_GROUPS, expected_half_width
from spms.workspace import rounds as stored
from spms.workspace.fits import validation_curves
lazy from spms.models.networks import SHARED

REPORTING_SEEDS = range(5)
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
    seeds = REPORTING_SEEDS[:1] if lineup.family(model).deterministic else REPORTING_SEEDS
    return [PlannedFit(None, seed) for seed in seeds]


def best_checkpoint(curves: pd.DataFrame) -> int:
    """The `epoch` in which the mean `val_macro_f1` of the runs (`key`, `member`) is highest.

    A run that stopped early keeps its last score. A tie goes to the later epoch, whose probabilities are less timid.
    """
    mean = curves.pivot(index="epoch", columns=["key", "member"], values="val_macro_f1").ffill().mean(axis=1)
    return int(mean[::-1].idxmax())


class Tuner:
    def __init__(self, runner: Runner, current: Round, tuning: Tuning) -> None:
        self.runner, self.round, self.tuning = runner, current, tuning
        n_labeled = current.n_development
        self.preset = PRESETS[tuning.preset].at_size(n_labeled)
        self.budget = self.preset.budget
        first_folds = pd.Series(runner.data.fold).groupby(runner.data.y).min()  # of each class
        self.n_trial_folds = min(N_FOLDS, max(math.ceil(_TRIAL_ROWS * N_FOLDS / n_labeled), int(first_folds.max()) + 1))
        self.planned = tuning.models_for(current.n_pool)
        self.selected: dict[str, Finalist] = {}
        self.failures: dict[str, str] = {}  # the models of which nothing could be trained, and why
        # The arms take their architecture from the plain network, which is then tuned even if not asked for.
        needs_plain = tuning.trials > 0 and bool(set(tuning.arms) & set(tuning.models))
        self.models = list(dict.fromkeys([*self.planned, *["plain"] * needs_plain]))

    def expected_fits(self) -> dict[str, int]:
        n_finalists = max(1, min(self.preset.finalists, self.tuning.trials))
        return {
            model: len(development_members(model))
            if model in self.tuning.unsearched
            else self.tuning.trials * self.n_trial_folds + n_finalists * len(development_members(model))
            for model in self.models
            if model != ENSEMBLE  # which announces its own
        }

    async def run(self, intensity_unit: float, dataset_fingerprint: str) -> Plan:
        """Tune every model, and store the draft plan."""
        begin_tuning(self.runner.workspace, self.round, self.tuning)
        jobs: dict[str, asyncio.Task[None]] = {}
        for model in self.models:
            jobs[model] = asyncio.create_task(self._tune(model, jobs))
        await asyncio.gather(*jobs.values())

        models = {
            model: Planned(
                config=self.selected[model].config,
                members=tuple(reporting_members(self.runner.lineup, model)),
                trials=0 if model in self.tuning.unsearched else self.tuning.trials,
                dev_macro_f1=self.selected[model].score,
                length=self._length(model),
            )
            for model in self.planned
            if model in self.selected
        }
        if not models:
            raise UserError(f"No model could be trained. {failures_text(self.failures, self.tuning.method)}")
        comparisons = planned_comparisons(
            self.tuning, {model: planned.dev_macro_f1 for model, planned in models.items()}
        )
        plan = Plan(
            tuning=self.tuning,
            budget=self.budget,
            finalists=min(self.preset.finalists, max(1, self.tuning.trials)),
            models=models,
            comparisons=comparisons,
            margin=MARGIN,
            expected_half_width=self._half_width(comparisons[0] if comparisons else tuple(models)[:1]),
            intensity_unit=intensity_unit,
            dataset_fingerprint=dataset_fingerprint,
            environment=environment(),
            revision=REVISION,
        )
        stored.save_draft(self.runner.workspace, self.round.id, plan.to_json(), self.failures)
        return plan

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
        await first.run(self.tuning.trials, members, seed=self.round.number, beside=others)
        await asyncio.gather(*map(self._select, searches))

    def _search(self, model: str, fixed: Config) -> Search:
        return Search(self.runner, self.round.id, model, self.budget, fixed)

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
            if trial:
                stored.fail_trial(
                    self.runner.workspace, self.round.id, search.model, trial.number, f"As a finalist: {error}"
                )
            return error
        return Finalist(trial, config, self.runner.score(members, records), [record.key for record in records])

    def _record(self, search: Search, finalists: list[Finalist]) -> None:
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
        stored.save_selection(self.runner.workspace, self.round.id, search.model, rows, settings)

    def _length(self, model: str) -> int | None:
        """How long a checkpointed model's reporting fits train, since they hold out nothing to stop by."""
        if not self.runner.lineup.family(model).checkpointed:
            return None
        checkpoint = best_checkpoint(validation_curves(self.runner.workspace, self.selected[model].fit_keys))
        if describe(model).network:
            return checkpoint
        return min(checkpoint * self.budget.rounds_per_checkpoint, self.budget.boosting_rounds)

    def _half_width(self, models: tuple[str, ...]) -> float | None:
        """The interval to expect on a difference, or on one score: the development set's, at the fold's size."""
        if self.round.n_test_groups < MIN_GROUPS:
            return None
        data = self.runner.data
        labeled = data.y != POOL
        predictions = [self._out_of_fold(data, model)[:, labeled] for model in models]
        y, bundle, current = data.y[labeled], data.bundle[labeled], self.round
        return expected_half_width(y, predictions, bundle, n_particles=current.n_test, n_groups=current.n_test_groups)

    def _out_of_fold(self, data: Development, model: str) -> np.ndarray:
        """(n_seeds, n_rows) classes, each predicted by a fit that did not train on the row."""
        probas = self.runner.probas(self.selected[model].fit_keys)
        predicted = np.zeros((len(probas) // N_FOLDS, len(data.y)), dtype=np.int64)
        for index, proba in enumerate(probas):
            predicted[index // N_FOLDS, data.fold == index % N_FOLDS] = proba.argmax(axis=1)
        return predicted
