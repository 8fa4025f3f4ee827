"""What a round fits on out-of-fold predictions: the ensemble's weights, and every model's safeguards."""

import asyncio
import math
import time
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spms.data.dataset import FINGERPRINTS
from spms.data.fingerprint import digest
from spms.methods.space import Config
from spms.models import ENSEMBLE
from spms.models.base import N_FOLDS, POOL, Budget, Development, Fitted, Member, Outcome
from spms.models.safeguards import Calibrator
from spms.protocol.environment import environment
from spms.protocol.plan import DEVELOPMENT_SEEDS, Plan
from spms.protocol.rounds import TEST, Round, stored_folds
from spms.protocol.runner import Runner
from spms.protocol.tasks import FitFailed, Task, scores_of
from spms.stats.conformal import has_enough
from spms.workspace.database import Damaged
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import StoredFit, save_fits
from spms.workspace.models import save_safeguards
from spms.workspace.rounds import selected_keys
lazy from spms.models.ensemble import PARTS, weigh

_CALIBRATION_ROWS = 3000  # a checkpointed model is fitted again on as many inner folds as it takes to reach these
_CALIBRATION_SEED = 200


async def fit_ensemble(runner: Runner, members: list[Member], budget: Budget) -> tuple[Config, StoredFit]:
    """The ensemble's weights, and its five development fits. Each fold is scored by weights from the other four."""
    runner.progress.expect({ENSEMBLE: len(PARTS) * len(members)})
    parts = await asyncio.gather(*(runner.fit(ENSEMBLE, {"part": part}, members, budget) for part in PARTS))
    keys = [[record.key for record in records] for records in parts]
    start = time.perf_counter()
    with threadpool_limits(1):
        config, probas = weigh(runner.data, [runner.probas(part) for part in keys])
    fits = [Fitted({}, proba=proba) for proba in probas]
    outcome = Outcome(fits, scores_of(runner.data, members, fits), time.perf_counter() - start, environment())
    task = Task(ENSEMBLE, config, tuple(members), budget)
    return config, save_fits(runner.workspace, runner.dataset_id, digest(str(keys), task.identity()), members, outcome)


async def fit_safeguards(runner: Runner, current: Round, plan: Plan, models: list[str]) -> dict[str, str]:
    """Store what `classify` needs beside each model's weights, from the development set alone.

    Returns the models for which that failed, and why.
    """
    if not models:
        return {}
    workspace, data = runner.workspace, runner.data
    dataset, folds = load_dataset(workspace, current.dataset), stored_folds(workspace, current)
    fingerprints = dataset.particles[FINGERPRINTS].to_numpy(np.uint64)[folds.loc[folds["fold"] != TEST, "row"]]
    found = await asyncio.gather(*(_honest_fits(runner, current, plan, model) for model in models))
    keys = dict(zip(models, found, strict=True))
    with threadpool_limits(1):
        calibrator = Calibrator(data, fingerprints)
        safeguards = {
            model: calibrator.fit(*joined(data, runner.probas(fits)[:N_FOLDS]), calibrated=model == ENSEMBLE)
            for model, fits in keys.items()
            if isinstance(fits, list)
        }
    save_safeguards(workspace, current.id, safeguards)
    return {model: str(error) for model, error in keys.items() if model not in safeguards}


def joined(data: Development, probas: list[NDArray[np.float32]]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """The first folds' probabilities as one array, and the place of its rows among the labeled ones."""
    fold = data.fold[data.y != POOL]
    return np.concatenate(probas), np.concatenate([np.flatnonzero(fold == k) for k in range(len(probas))])


async def _honest_fits(runner: Runner, current: Round, plan: Plan, model: str) -> list[str] | FitFailed:
    """Keys of fits that hold out fold 0, 1, and so on. Tuning's will not do if they chose a checkpoint there.

    Those that replace them end as the reporting fits do, so that they can stand in for them.
    """
    if not runner.lineup.family(model).checkpointed:
        keys = selected_keys(runner.workspace, current.id, model)
        with suppress(Damaged):
            runner.probas(keys)
            return keys
        return await _trained_again(runner, plan, model)
    n_folds = min(N_FOLDS, math.ceil(_CALIBRATION_ROWS * N_FOLDS / current.n_development))
    data = runner.data  # a few thousand rows may be only a few groups, too few for the candidates' thresholds
    while n_folds < N_FOLDS and not has_enough(data.y, data.bundle, (data.fold != POOL) & (data.fold < n_folds)):
        n_folds += 1
    runner.progress.expect({model: n_folds})
    members = [Member(data.split(fold).blind(), _CALIBRATION_SEED, fold) for fold in range(n_folds)]
    if plan.models[model].holds_out:
        members = list(map(data.stopping_early, members))
    config, budget = plan.training(model)
    try:
        records = await runner.fit(model, config, members, budget)
    except FitFailed as error:
        return error
    return [record.key for record in records]


async def _trained_again(runner: Runner, plan: Plan, model: str) -> list[str] | FitFailed:
    """Tuning's fits of a model without checkpoints, where their file is damaged."""
    members = [runner.data.member(fold, DEVELOPMENT_SEEDS[0]) for fold in range(N_FOLDS)]
    try:
        if model == ENSEMBLE:
            return [(await fit_ensemble(runner, members, plan.budget))[1].key]
        return [record.key for record in await runner.fit(model, plan.models[model].config, members, plan.budget)]
    except FitFailed as error:
        return error
