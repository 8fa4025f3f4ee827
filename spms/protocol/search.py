"""One model's Optuna search, by ask and tell. It is replayed from stored fits, so it needs no storage."""

import asyncio
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Member
from spms.protocol.plan import ASKS
from spms.protocol.runner import Runner
from spms.protocol.tasks import FitFailed
from spms.workspace.fits import validation_curves
from spms.workspace.rounds import save_trial

_RANDOM_TRIALS = 8  # at most this many before TPE takes over
_EDGE = 0.05  # share of a range that counts as its edge

optuna.logging.set_verbosity(optuna.logging.ERROR)


@dataclass(frozen=True)
class Trial:
    number: int  # from 1
    point: Config  # as drawn from the space
    config: Config  # as trained
    state: str  # "complete", "pruned" or "failed"
    score: float
    seconds: float
    curve: list[float]  # best validation score so far, by epoch
    error: str | None = None


class Search:
    def __init__(self, runner: Runner, round_id: str | None, model: str, budget: Budget, fixed: Config) -> None:
        """`fixed` holds settings that were chosen elsewhere. Without a round, no trial is recorded."""
        self.runner, self.round_id, self.model, self.budget = runner, round_id, model, budget
        self.family = runner.lineup.family(model)
        self.space: Space = self.family.space(budget)
        self.first: Config = self.family.default(budget) | fixed
        self.trials: list[Trial] = []
        self._distributions = {name: _distribution(values) for name, values in self.space.items()}

    async def run(self, n_trials: int, members: list[Member], *, seed: int, beside: Sequence[Self] = ()) -> None:
        """The untuned recipe is the first trial. The first batch has no median to reach, so it is never pruned.

        The searches `beside` this one, whose spaces lie within its own, take their settings from the same draws.
        The sampler is told their mean score, and none is pruned, so that no model steers or outlasts another.
        """
        searches = [self, *beside]
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(_RANDOM_TRIALS, n_trials // 2))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.enqueue_trial({name: self.first[name] for name in self.space})
        for start in range(0, n_trials, ASKS):
            asked = [study.ask(self._distributions) for _ in range(min(ASKS, n_trials - start))]
            prune_below = self._medians() if len(members) == 1 and not beside else ()
            batches = await asyncio.gather(*(search._batch(asked, members, prune_below) for search in searches))
            for ask, *trials in zip(asked, *batches, strict=True):
                if any(trial.state == "failed" for trial in trials):
                    study.tell(ask, state=TrialState.FAIL)
                else:  # a pruned trial's best score still says where not to look
                    study.tell(ask, float(np.mean([trial.score for trial in trials])))

    def importance(self) -> dict[str, float]:
        """How much each setting mattered to this model's own scores; nothing where too few of them differ."""
        scored = [trial for trial in self.trials if trial.state != "failed"]
        if len({trial.score for trial in scored}) < ASKS:
            return {}
        study = optuna.create_study(direction="maximize")
        study.add_trials(
            create_trial(params=trial.point, distributions=self._distributions, value=trial.score) for trial in scored
        )
        # Not Optuna's default estimator, which at these budgets gives every choice among options no weight.
        fanova = optuna.importance.FanovaImportanceEvaluator(n_trees=16, seed=0)
        return optuna.importance.get_param_importances(study, evaluator=fanova)

    def best(self, n: int) -> list[Trial]:
        """The best complete trials that differ from one another; the earlier wins a tie."""
        distinct: dict[str, Trial] = {}
        for trial in sorted((t for t in self.trials if t.state == "complete"), key=lambda t: -t.score):
            distinct.setdefault(json.dumps(trial.config, sort_keys=True), trial)
        return list(distinct.values())[:n]

    def settings(self, config: Config, point: Config) -> pd.DataFrame:
        """A configuration's values beside what was searched for them."""
        rows, importance = [], self.importance()
        for name, value in config.items():
            searched = self.space[name] if name in point else None
            rows.append(
                {
                    "name": name,
                    "value": _text(value),
                    "searched": searched and in_words(searched),
                    "at_edge": isinstance(searched, Range) and _at_edge(point[name], searched),
                    "importance": importance.get(name),
                }
            )
        return pd.DataFrame(rows)

    async def _batch(
        self, asked: list[optuna.Trial], members: list[Member], prune_below: tuple[float, ...]
    ) -> list[Trial]:
        points = {ask.number + 1: {name: ask.params[name] for name in self.space} for ask in asked}
        batch = await asyncio.gather(
            *(self._try(number, point, members, prune_below) for number, point in points.items())
        )
        self.trials += batch
        return batch

    async def _try(self, number: int, point: Config, members: list[Member], prune_below: tuple[float, ...]) -> Trial:
        config = self.first if number == 1 else self.family.resolve(self.first | point)
        try:
            records = await self.runner.fit(self.model, config, members, self.budget, prune_below=prune_below)
        except FitFailed as error:
            trial = Trial(number, point, config, "failed", math.nan, 0.0, [], str(error))
        else:
            state = "pruned" if any(record.pruned for record in records) else "complete"
            score = self.runner.score(members, records)
            curve = self._curve(records[0].key) if self.family.checkpointed else []
            seconds = sum(record.seconds for record in records)
            trial = Trial(number, point, config, state, score, seconds, curve)
        row = {
            "trial": number,
            "state": trial.state,
            "macro_f1": trial.score,
            "seconds": trial.seconds,
            "config": json.dumps(config),
            "error": trial.error,
        }
        if self.round_id:
            save_trial(self.runner.workspace, self.round_id, self.model, row)
        return trial

    def _curve(self, key: str) -> list[float]:
        return list(validation_curves(self.runner.workspace, [key]).query("member == 0")["val_macro_f1"].cummax())

    def _medians(self) -> tuple[float, ...]:
        """At each epoch, the median of the complete trials' best scores so far."""
        curves = [pd.Series(trial.curve) for trial in self.trials if trial.state == "complete" and trial.curve]
        if len(curves) < ASKS:
            return ()
        return tuple(pd.DataFrame(curves).ffill(axis=1).median())  # a trial that stopped early keeps its best


def _distribution(values: Range | Choice) -> BaseDistribution:
    if isinstance(values, Choice):
        return CategoricalDistribution(values.options)
    if values.integer:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _at_edge(value: float, searched: Range) -> bool:
    """Whether a wider range might hold a better value. Nothing lies beyond zero, a share of 1 or a count of 1."""
    points = np.array([searched.low, searched.high, value])
    low, high, at = np.log(points) if searched.log else points
    open_below, open_above = searched.low > (1 if searched.integer else 0), searched.high != 1
    return bool((open_below and at - low <= _EDGE * (high - low)) or (open_above and high - at <= _EDGE * (high - low)))


def in_words(searched: Range | Choice) -> str:
    if isinstance(searched, Choice):
        return ", ".join(map(_text, searched.options))
    return f"{_text(searched.low)} to {_text(searched.high)}" + (", log scale" if searched.log else "")


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
