"""Retraining the selected runs of both arms, and checking them against the record."""

import asyncio
import json
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from spms import __version__
from spms.errors import UserError
from spms.methods import METHODS
from spms.methods.space import Config
from spms.models import describe
from spms.protocol.environment import changes
from spms.protocol.plan import Plan, PlannedFit
from spms.protocol.rounds import Round
from spms.protocol.runner import Runner
from spms.protocol.tune import development_members
from spms.workspace.rounds import outer_selections, recorded_runs, save_replay, selected_keys


async def replay_arms(runner: Runner, current: Round, plan: Plan) -> None:
    """Store, for each run, whether its best score, best epoch and whole curve came out the same."""
    arms = [model for model in plan.tuning.arms if model in plan.models]
    trained_by = f"spms {plan.environment['spms']}"
    if not arms and plan.tuning.estimators:
        raise UserError(f"Round {current.number} audited your own estimators, which are not stored and not replayed.")
    if not arms:
        title = describe(plan.tuning.method).title
        raise UserError(f"Round {current.number} has neither {title} nor its control, so nothing to replay.")
    if plan.tuning.method not in METHODS:
        raise UserError(f"This version has no method {plan.tuning.method!r}. Only {trained_by} can replay the round.")
    selections = outer_selections(runner.workspace, current.id, arms) or [
        (1, model, plan.models[model].config, selected_keys(runner.workspace, current.id, model)) for model in arms
    ]
    runner.progress.expect(Counter(model for _, model, _, _ in selections for _ in _selected(plan, model)))
    rows = []
    for outer_fold, same in groupby(selections, itemgetter(0)):
        own = runner.on_outer_fold(outer_fold - 1)
        found = await asyncio.gather(*(_replayed(own, plan, model, config, keys) for _, model, config, keys in same))
        rows += [run | {"outer_fold": outer_fold} for runs in found for run in runs]
    runs = pd.DataFrame(rows)
    if not runs["exact"].all() and plan.environment["spms"] != __version__:
        runs["environment_change"] += f"; so only {trained_by}, which trained this round, can replay it bit for bit"
    save_replay(runner.workspace, current.id, runs)


async def _replayed(runner: Runner, plan: Plan, model: str, config: Config, keys: list[str]) -> list[dict[str, Any]]:
    tasks = runner.tasks(model, config, runner.members(_selected(plan, model)), plan.budget)
    record, runs = recorded_runs(runner.workspace, keys), []
    for task, outcome in zip(tasks, await asyncio.gather(*map(runner.compute, tasks)), strict=True):
        for member, fit, score in zip(task.members, outcome.fits, outcome.scores, strict=True):
            lost: list[Any] = [np.nan, None, json.dumps(outcome.environment), []]
            was_score, was_epoch, was_in, was_curve = record.get((member.fold, member.seed), lost)
            assert fit.best_epoch is not None
            epoch = fit.best_epoch + 1
            runs.append(
                {
                    "model": model,
                    "fold": member.fold,
                    "seed": member.seed,
                    "recorded_macro_f1": was_score,
                    "replayed_macro_f1": score,
                    "recorded_best_epoch": was_epoch,
                    "replayed_best_epoch": epoch,
                    "exact": (was_score, was_epoch, was_curve) == (score, epoch, fit.history["val_macro_f1"]),
                    "environment_change": changes(json.loads(was_in), outcome.environment),
                }
            )
    return runs


def _selected(plan: Plan, model: str) -> list[PlannedFit]:
    """Where an untuned plan's reporting fits hold out a fold, they were also its first development fits."""
    members, planned = development_members(model), plan.models[model]
    if planned.holds_out and not plan.tuning.trials:
        members[: len(planned.members)] = planned.members
    return members
