"""The one read of a round: train the frozen plan, predict, and store every result in one transaction."""

import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spms.errors import UserError
from spms.models import ENSEMBLE, MODELS
from spms.protocol.development import in_unit, intensity_unit
from spms.protocol.out_of_fold import fit_safeguards
from spms.protocol.plan import Plan, Preset, failures_text
from spms.protocol.rounds import Round, outer_folds, tested
from spms.protocol.runner import Runner
from spms.protocol.scoring import FoldRead, tables
from spms.protocol.tasks import FitFailed
from spms.protocol.tune import Tuner, untuned
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import StoredFit, load_states
from spms.workspace.rounds import forget_tuning, save_read, thaw

_FOLDS_AT_ONCE = 3  # enough to keep one machine's workers busy between the stages of a fold
_SEEDS_APART = 1000  # each outer fold draws trials of its own, so that their luck shows as a spread among the folds


async def read_plan(runner: Runner, current: Round, plan: Plan) -> None:
    """No fit sees its test fold, and nothing of one is stored before the last statement: stop this anywhere."""
    workspace = runner.workspace
    dataset, folds = load_dataset(workspace, current.dataset), outer_folds(workspace, current)
    known = {model: each for model, each in plan.models.items() if model in MODELS or runner.lineup.is_users(model)}
    if current.design == "all":
        reads = await _read_outer_folds(runner, current, replace(plan, models=known), folds)
    else:
        runner.progress.expect({model: len(planned.members) for model, planned in known.items()})
        reads = [await _read_fold(runner, current, replace(plan, models=known), folds[0], first=True)]
    failed = dict.fromkeys(plan.models.keys() - known.keys(), "This version of spms has no such model")
    failed |= {model: why for read in reads for model, why in read.failures.items()}
    if plan.models.keys() <= failed.keys():
        thaw(workspace, current.id, failed)
        lost = failures_text(failed, runner.lineup.method)
        left = (
            "the round is withdrawn, and nothing is spent" if current.design == "all" else "the test fold stays sealed"
        )
        raise UserError(f"{lost} No model is left, so {left}. Tune again.")

    runner.progress.step("Scoring the test spectra")
    plan = replace(plan, models=plan.models | reads[0].models)
    current = replace(current, plan=plan, failures=current.failures | failed)
    tuned = plan.to_json() if current.design == "all" else None
    save_read(workspace, current.id, tables(dataset, current, reads), current.failures, tuned)


async def _read_outer_folds(runner: Runner, current: Round, plan: Plan, folds: list[pd.DataFrame]) -> list[FoldRead]:
    """Each is tuned and trained on the rest alone. The first one's trials and models become the round's."""
    tuning, preset = plan.tuning, Preset(plan.tuning.trials, plan.finalists, plan.budget)
    if any(untuned(runner.lineup, tuning, plan.budget, name).space != each.space for name, each in plan.models.items()):
        thaw(runner.workspace, current.id, {})
        raise UserError(
            f"Round {current.number} was frozen with other search spaces than this version of spms has. Nothing of it "
            "has been shown, so it is withdrawn and no test spectrum was spent. Audit again."
        )
    forget_tuning(runner.workspace, current.id)
    expected = Counter(Tuner(runner, tuning, preset, list(plan.models), 0, None).expected_fits())
    expected.update({model: len(planned.members) for model, planned in plan.models.items()})
    runner.progress.expect({model: len(folds) * n for model, n in expected.items()})
    runner.progress.step(f"Tuning and training {len(folds)} outer folds")
    turns = asyncio.Semaphore(len(folds) if runner.placement.scheduler else _FOLDS_AT_ONCE)

    async def read(index: int) -> FoldRead:
        async with turns:
            own, seed = runner.on_outer_fold(index), current.number + _SEEDS_APART * index
            tuner = Tuner(own, tuning, preset, list(plan.models), seed, None if index else current.id)
            models = {
                name: replace(each, members=plan.models[name].members) for name, each in (await tuner.run()).items()
            }
            found = await _read_fold(own, current, replace(plan, models=models), folds[index], first=not index)
            keys = {model: tuner.selected[model].fit_keys for model in models}
            return replace(found, failures=tuner.failures | found.failures, development_keys=keys)

    return list(await asyncio.gather(*map(read, range(len(folds)))))


async def _read_fold(runner: Runner, current: Round, plan: Plan, folds: pd.DataFrame, *, first: bool) -> FoldRead:
    """Only the `first` fold's models will classify new spectra, and need safeguards."""
    workspace, lineup, rows = runner.workspace, runner.lineup, tested([folds])
    dataset = load_dataset(workspace, current.dataset)
    x = in_unit(dataset.x[rows], intensity_unit(dataset, folds) if current.design == "all" else plan.intensity_unit)
    users = [model for model in plan.models if lineup.is_users(model)]
    # The ensemble is the longest task, so it starts first.
    models = sorted((model for model in plan.models if model in MODELS), key=lambda model: model != ENSEMBLE)
    trained, failed, predicted_by_users = await asyncio.gather(
        asyncio.gather(*(_train(runner, plan, model) for model in models)),
        fit_safeguards(runner, current, plan, models if first else []),
        asyncio.gather(*(_train_and_predict(runner, plan, model, x) for model in users)),
    )
    records = {model: found for model, found in zip(models, trained, strict=True) if isinstance(found, list)}
    failed |= {model: str(found) for model, found in zip(models, trained, strict=True) if model not in records}
    probas = dict(zip(users, predicted_by_users, strict=True))
    for model in records.keys() - failed.keys():
        states = [state for record in records[model] for state in load_states(workspace, record.key)]
        with threadpool_limits(1):
            probas[model] = np.stack([lineup.family(model).predict(s, plan.models[model].config, x) for s in states])
    return FoldRead(rows, plan.models, probas, records, failed)


async def _train(runner: Runner, plan: Plan, model: str) -> list[StoredFit] | FitFailed:
    """If one seed fails the model does, since the mean of the others would flatter it."""
    config, budget = plan.training(model)
    try:
        return await runner.fit(model, config, runner.members(plan.models[model].members), budget, keep=True)
    except FitFailed as error:
        return error


async def _train_and_predict(runner: Runner, plan: Plan, model: str, x: NDArray[np.float32]) -> NDArray[np.float32]:
    """A user's estimator cannot be stored, so its worker asks it about the fold's spectra, once it is fitted."""
    planned = plan.models[model]
    tasks = runner.tasks(model, planned.config, runner.members(planned.members), plan.budget, afterwards=x)
    return np.stack(
        [fit.proba for outcome in await asyncio.gather(*map(runner.compute, tasks)) for fit in outcome.fits]
    )
