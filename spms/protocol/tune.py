"""Tuning a round on its development set: equal searches, finalists on five folds, and a draft plan."""

import asyncio
import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spms.errors import UserError
from spms.models import ENSEMBLE, MODELS, family
from spms.models.base import N_FOLDS, POOL, Config, Development, Member
from spms.protocol.environment import environment
from spms.protocol.out_of_fold import fit_ensemble
from spms.protocol.plan import (
    ARMS,
    MARGIN,
    PRESETS,
    UNSEARCHED,
    Plan,
    Planned,
    Tuning,
    failures_text,
    planned_comparisons,
)
from spms.protocol.rounds import Round, begin_tuning
from spms.protocol.runner import Runner
from spms.protocol.search import Search, Trial
from spms.protocol.tasks import FitFailed
from spms.stats.intervals import MIN_GROUPS, bootstrap, t_interval
from spms.workspace.database import insert
from spms.workspace.fits import load_probas

REPORTING_SEEDS = range(5)
DEVELOPMENT_SEEDS = (100, 101)
_TRIAL_ROWS = 1500  # a trial is scored on as many inner folds as it takes to reach this many spectra


@dataclass(frozen=True)
class Finalist:
    trial: Trial | None
    config: Config
    score: float
    fit_keys: list[str]


def development_members(model: str, *, untuned: bool = False) -> list[Member]:
    """The fits that rescore a finalist: five inner folds, with two seeds for a network.

    An untuned round chooses nothing by their scores, so there the reporting fits serve as the first five.
    """
    seeds = DEVELOPMENT_SEEDS if MODELS[model].network else DEVELOPMENT_SEEDS[:1]
    members = [Member(fold, seed) for seed in seeds for fold in range(N_FOLDS)]
    if untuned and family(model).checkpointed:
        members[:N_FOLDS] = reporting_members(model)
    return members


def reporting_members(model: str) -> list[Member]:
    """The fits that meet the test fold. Where a checkpoint is chosen, seed k chooses it on inner fold k."""
    kind = family(model)
    seeds = REPORTING_SEEDS[:1] if kind.deterministic else REPORTING_SEEDS
    return [Member(seed if kind.checkpointed else None, seed) for seed in seeds]


class Tuner:
    def __init__(self, runner: Runner, current: Round, tuning: Tuning) -> None:
        self.runner, self.round, self.tuning = runner, current, tuning
        n_labeled = current.n_development
        self.preset = PRESETS[tuning.preset].at_size(n_labeled)
        self.budget = self.preset.budget
        self.n_trial_folds = min(N_FOLDS, math.ceil(_TRIAL_ROWS * N_FOLDS / n_labeled))
        self.untuned = tuning.trials == 0
        self.selected: dict[str, Finalist] = {}
        self.failures: dict[str, str] = {}  # the models of which nothing could be trained, and why
        # The arms take their architecture from the plain network, which is then tuned even if not asked for.
        needs_plain = tuning.trials > 0 and bool(set(ARMS) & set(tuning.models))
        self.models = [m for m in MODELS if m in tuning.models or (m == "plain" and needs_plain)]

    def expected_fits(self) -> dict[str, int]:
        n_finalists = max(1, min(self.preset.finalists, self.tuning.trials))
        return {
            model: len(development_members(model))
            if model == "twin"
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
                members=tuple(reporting_members(model)),
                trials=0 if model in UNSEARCHED else self.tuning.trials,
                dev_macro_f1=self.selected[model].score,
            )
            for model in self.tuning.models
            if model in self.selected
        }
        if not models:
            raise UserError(f"No model could be trained. {failures_text(self.failures)}")
        comparisons = planned_comparisons({model: planned.dev_macro_f1 for model, planned in models.items()})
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
        )
        self.runner.workspace.execute(
            "UPDATE store.rounds SET plan = ?, failures = MAP(?, ?) WHERE id = ? AND state = 'sealed'",
            plan.to_json(), list(self.failures), list(self.failures.values()), self.round.id,
        )  # fmt: skip
        return plan

    async def _tune(self, model: str, jobs: dict[str, asyncio.Task[None]]) -> None:
        fixed: Config = {}
        if model == "twin":
            await jobs["mean_teacher"]
            if "mean_teacher" in self.failures:
                self.failures[model] = "It is made from Mean Teacher."
                return
            fixed = self.selected["mean_teacher"].config | {"consistency_weight": 0.0}
        elif model in ARMS and self.tuning.trials:
            from spms.models.networks import SHARED

            await jobs["plain"]
            if "plain" in self.selected:  # else both arms keep the default architecture
                fixed = {name: self.selected["plain"].config[name] for name in SHARED}

        search = Search(self.runner, self.round.id, model, self.budget, fixed)
        if model == ENSEMBLE:
            return await self._pool(search)
        candidates: list[Trial | None] = [None]
        if self.tuning.trials and model != "twin":
            members = development_members(model)[: self.n_trial_folds]
            await search.run(self.tuning.trials, members, seed=self.round.number)
            candidates = [*search.best(self.preset.finalists)] or candidates
        rescored = await asyncio.gather(*(self._rescore(search, trial) for trial in candidates))
        finalists = [finalist for finalist in rescored if isinstance(finalist, Finalist)]
        if not finalists:
            self.failures[model] = str(rescored[0])
            return
        self.selected[model] = max(finalists, key=lambda finalist: finalist.score)
        self._record(search, finalists)

    async def _pool(self, search: Search) -> None:
        try:
            config, record = await fit_ensemble(self.runner, development_members(ENSEMBLE), self.budget)
        except FitFailed as error:
            self.failures[ENSEMBLE] = str(error)
            return
        self.selected[ENSEMBLE] = Finalist(None, config, float(np.mean(record.scores)), [record.key])
        self._record(search, [self.selected[ENSEMBLE]])

    async def _rescore(self, search: Search, trial: Trial | None) -> Finalist | FitFailed:
        config = trial.config if trial else search.first
        try:
            members = development_members(search.model, untuned=self.untuned)
            keep = self.untuned and search.family.checkpointed
            records = await self.runner.fit(search.model, config, members, self.budget, keep=keep)
        except FitFailed as error:
            if trial:
                self.runner.workspace.execute(
                    "UPDATE store.trials SET state = 'failed', error = ? "
                    "WHERE round_id = ? AND model = ? AND trial = ?",
                    f"As a finalist: {error}", self.round.id, search.model, trial.number,
                )  # fmt: skip
            return error
        score = float(np.mean([score for record in records for score in record.scores]))
        return Finalist(trial, config, score, [record.key for record in records])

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
        with self.runner.workspace.transaction() as connection:
            insert(connection, "finalists", rows, round_id=self.round.id, model=search.model)
            insert(connection, "settings", settings, round_id=self.round.id, model=search.model)

    def _half_width(self, models: tuple[str, ...]) -> float | None:
        """The interval to expect on a difference, or on one score: the development set's, at the fold's size."""
        if self.round.n_test_groups < MIN_GROUPS:
            return None
        data = self.runner.data
        labeled = data.y != POOL
        predictions = [self._out_of_fold(data, model)[:, labeled] for model in models]
        first, *baseline = bootstrap(data.y[labeled], predictions, data.unit[labeled], n_resamples=300)
        resamples = first.resamples - sum(model.resamples for model in baseline)
        variance = resamples.var(ddof=1) * self.round.n_development / self.round.n_test
        # Two fits differ by their seeds as well as by their test particles, and out-of-fold predictions
        # already hold both kinds of noise.
        interval = t_interval(np.zeros(1), float(variance), self.round.n_test_groups, self.round.n_test)
        return interval.high

    def _out_of_fold(self, data: Development, model: str) -> np.ndarray:
        """(n_seeds, n_rows) classes, each predicted by a fit that did not train on the row."""
        probas = [proba for key in self.selected[model].fit_keys for proba in load_probas(self.runner.workspace, key)]
        predicted = np.zeros((len(probas) // N_FOLDS, len(data.y)), dtype=np.int64)
        for index, proba in enumerate(probas):
            predicted[index // N_FOLDS, data.fold == index % N_FOLDS] = proba.argmax(axis=1)
        return predicted
