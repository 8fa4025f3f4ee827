"""Retraining the selected runs of both arms, and checking them against the record."""

import asyncio
import json
from typing import Any

import numpy as np
import pandas as pd

from spms.errors import UserError
from spms.protocol.environment import changes
from spms.protocol.plan import ARMS, Plan, PlannedFit
from spms.protocol.rounds import Round
from spms.protocol.runner import Runner
from spms.protocol.tasks import Task, stacks
from spms.protocol.tune import development_members
from spms.workspace.database import insert, now


async def replay_arms(runner: Runner, current: Round, plan: Plan) -> None:
    """Store, for each run, whether its best score, best epoch and whole curve came out the same."""
    tasks = [
        Task(model, plan.models[model].config, stack, plan.budget)
        for model in ARMS
        if model in plan.models
        for stack in stacks(model, runner.members(_selected_members(plan, model)))
    ]
    if not tasks:
        raise UserError(f"Round {current.number} has neither Mean Teacher nor its control, so nothing to replay.")
    for task in tasks:
        runner.progress.expect({task.model: len(task.members)})
    recorded = runner.workspace.rows(
        "SELECT model, fold, seed, macro_f1, best_epoch, environment, list(val_macro_f1 ORDER BY epoch) "
        "FROM store.selected_fits LEFT JOIN store.epochs USING (key, member) WHERE round_id = ? GROUP BY ALL",
        current.id,
    )
    record = {(model, fold, seed): rest for model, fold, seed, *rest in recorded}

    rows = []
    for task, outcome in zip(tasks, await asyncio.gather(*map(runner.compute, tasks)), strict=True):
        for member, fit, score in zip(task.members, outcome.fits, outcome.scores, strict=True):
            lost: list[Any] = [np.nan, None, json.dumps(outcome.environment), []]
            was_score, was_epoch, was_in, was_curve = record.get((task.model, member.fold, member.seed), lost)
            assert fit.best_epoch is not None
            epoch = fit.best_epoch + 1
            rows.append(
                {
                    "model": task.model,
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
    with runner.workspace.transaction() as connection:
        connection.execute("DELETE FROM store.replays WHERE round_id = ?", [current.id])
        insert(connection, "replays", pd.DataFrame(rows), round_id=current.id, replayed_at=now())


def _selected_members(plan: Plan, model: str) -> list[PlannedFit]:
    """Where an untuned plan's reporting fits hold out a fold, they were also its first development fits."""
    members, planned = development_members(model), plan.models[model]
    if planned.holds_out and not plan.tuning.trials:
        members[: len(planned.members)] = planned.members
    return members
