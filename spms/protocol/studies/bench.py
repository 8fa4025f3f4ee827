"""What the studies share: a round's development set, fits on splits of it, and paired scores."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.dataset import Dataset
from spms.errors import UserError
from spms.jobs.loop import run_coroutine
from spms.methods.space import Config
from spms.models import NO_POOL, describe, family
from spms.models.base import POOL, Budget, Development, Member, Split
from spms.protocol.plan import MARGIN, Plan
from spms.protocol.runner import Runner
from spms.protocol.studies import SCORES_ARE_ON
from spms.protocol.tasks import FitFailed
from spms.stats.intervals import MIN_GROUPS, Resampled, bootstrap, paired_interval, score_interval, verdict
from spms.stats.metrics import confusion, present_macro_f1

Tables = dict[str, pd.DataFrame]  # a study's rows for each table of the store
Probas = list[NDArray[np.float32]]  # one for each holdout of an arm, on its scored rows


@dataclass(frozen=True, eq=False)
class Arm:
    """A model in one setting, fitted once on each holdout. Seed k goes with holdout k, so arms pair fit by fit."""

    setting: str
    model: str
    config: Config
    holdouts: Sequence[Split]
    baseline: Arm | None = None
    note: str = ""
    columns: dict[str, Any] = field(default_factory=dict)  # more values for its row of the results
    trained_as: str | None = None  # where that is not the model that it is drawn as


@dataclass(frozen=True)
class Bench:
    dataset: Dataset
    plan: Plan | None  # of the round, once it is tuned
    rows: NDArray[np.intp]  # where each row of `data` lies in the dataset; the labeled ones come first
    data: Development
    budget: Budget
    runner: Runner
    column: str | None = None  # the one that the user asked to hold out
    notes: list[str] = field(default_factory=list)  # what must be said beside the results

    @property
    def labeled(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.data.y != POOL)

    @property
    def n_pool(self) -> int:
        return int((self.data.y == POOL).sum())

    def of_rows(self, values: pd.Series) -> NDArray[Any]:
        """A column of the dataset, for the rows of `data`."""
        return values.to_numpy()[self.rows]

    @property
    def method(self) -> str:
        return self.runner.lineup.method

    def selected(self) -> Config:
        """The method's settings in the round, its ramp fitted to the budget; without any, the untuned recipe."""
        plan, title = self.plan, describe(self.method).title
        if not plan or self.method not in plan.models or not plan.tuning.trials or plan.tuning.smoke:
            self.notes.append(f"{title} has its untuned settings.")
            return family(self.method).default(self.budget)
        self.notes.append(f"{title} has the settings that tuning selected on these same spectra.")
        config = plan.models[self.method].config
        return config | {"ramp_epochs": config["ramp_epochs"] * self.budget.epochs / plan.budget.epochs}

    def train(self, arms: Sequence[Arm]) -> dict[Arm, Probas]:
        """The arms' predictions. One that fails is named in the notes and left out."""

        async def fit(arm: Arm) -> Probas | FitFailed:
            members = [Member(holdout, seed) for seed, holdout in enumerate(arm.holdouts)]
            try:
                records = await self.runner.fit(arm.trained_as or arm.model, arm.config, members, self.budget)
            except FitFailed as error:
                return error
            return self.runner.probas(record.key for record in records)

        async def fit_all() -> list[Probas | FitFailed]:
            return await asyncio.gather(*map(fit, arms))

        for arm in arms:
            self.runner.progress.expect({arm.trained_as or arm.model: len(arm.holdouts)})
        outcomes = dict(zip(arms, run_coroutine(fit_all()), strict=True))
        failures = [
            f"{describe(arm.model, self.method).title} ({arm.setting}) could not be trained: {outcome}"
            for arm, outcome in outcomes.items()
            if isinstance(outcome, FitFailed)
        ]
        trained = {arm: probas for arm, probas in outcomes.items() if isinstance(probas, list)}
        if not any(arm.baseline in trained for arm in trained):
            raise UserError(f"Nothing is left to compare. {failures[0]}")
        self.notes.extend(failures)
        return trained

    def score(self, arms: Sequence[Arm]) -> dict[Arm, Resampled]:
        """Train arms whose holdouts are the inner folds. Each fit is scored on its own, and takes a seed's place."""
        self.notes.append(f"{SCORES_ARE_ON} {self.dataset.scored_on}.")
        data, found = self.data, {}
        for arm, probas in self.train(arms).items():
            scored, predicted = [holdout.scored for holdout in arm.holdouts], [proba.argmax(1) for proba in probas]
            counts = [confusion(data.y[rows], fit, data.n_classes) for rows, fit in zip(scored, predicted, strict=True)]
            rows = np.concatenate(scored)
            joined = resample(data.y[rows], np.concatenate(predicted)[None], data.bundle[rows])
            found[arm] = replace(joined, by_seed=present_macro_f1(np.stack(counts)))
        return found


def resample(y: NDArray[Any], fits: NDArray[Any], groups: NDArray[Any]) -> Resampled:
    """Of (n_seeds, n_rows) predictions. The same rows and groups get the same resamples, so that their arms pair.

    Macro-F1 is over the classes in `y` alone: a held-out day may lack many, and each would count as a zero.
    """
    return bootstrap(y, [fits], groups, present_only=True)[0]


def with_and_without_pool(arm: Arm) -> list[Arm]:
    """The method, and as its baseline the same without the pool. The twin would also lose its term on labels."""
    baseline = replace(arm, model=NO_POOL, config=arm.config | {"use_pool": False}, note="")
    return [replace(arm, baseline=baseline), baseline]


def results(scores: dict[Arm, Resampled]) -> pd.DataFrame:
    baselines = {arm: scores.get(arm.baseline) for arm in scores if arm.baseline}
    return pd.DataFrame(result(arm, score, baselines.get(arm)) for arm, score in scores.items())


def result(arm: Arm, score: Resampled, baseline: Resampled | None) -> dict[str, Any]:
    """The arm's row of the table `study_results`."""
    interval = score_interval(score, with_seeds=True)  # a fit's seed also draws its labels
    row = {"setting": arm.setting, "model": arm.model, "macro_f1": interval.value, "verdict": None, **arm.columns}
    bounds, caveat = {"score_low": interval.low, "score_high": interval.high}, ""
    if baseline is not None:
        difference = paired_interval(score, baseline)
        row["verdict"], caveat = verdict(difference, MARGIN)
        row["difference"], bounds["low"], bounds["high"] = difference.value, difference.low, difference.high
    if score.design.few_groups:
        # Here the groups also train each other's fits, so two can agree closely however much a third would differ.
        n = score.design.n_groups
        found = f"there are {n}" if n < MIN_GROUPS else f"a few of the {n:,} outweigh the rest"
        caveat = f"A verdict needs {MIN_GROUPS} held-out groups, as does an interval, and {found}."
        bounds, row["verdict"] = dict.fromkeys(bounds, np.nan), row["verdict"] and "inconclusive"
    return row | bounds | {"note": f"{caveat} {arm.note}".strip()}
