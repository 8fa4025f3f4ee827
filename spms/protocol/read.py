"""The one read of a test fold: train the frozen plan, predict, and store every result in one transaction."""

import asyncio
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spms.errors import UserError
from spms.models import ENSEMBLE, MODELS
from spms.protocol.comparisons import judged
from spms.protocol.development import in_unit
from spms.protocol.out_of_fold import fit_safeguards
from spms.protocol.plan import FITTED_ONCE, Plan, failures_text
from spms.protocol.rounds import Round, fold_rows
from spms.protocol.runner import Runner
from spms.protocol.tasks import FitFailed
from spms.stats import calibration, metrics
from spms.stats.intervals import bootstrap, score_interval
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import StoredFit, load_states
from spms.workspace.rounds import save_read, thaw


async def read_fold(runner: Runner, current: Round, plan: Plan) -> None:
    """No fit sees the fold, and nothing of it is stored before the last statement: stop this anywhere."""
    workspace, lineup = runner.workspace, runner.lineup
    dataset, rows = load_dataset(workspace, current.dataset), fold_rows(workspace, current)
    x, y, particles = in_unit(dataset.x[rows], plan.intensity_unit), dataset.y[rows], dataset.particles.iloc[rows]
    users = [model for model in plan.models if lineup.is_users(model)]
    # The ensemble is the longest task, so it starts first.
    models = sorted((model for model in plan.models if model in MODELS), key=lambda model: model != ENSEMBLE)
    trained, failed, predicted_by_users = await asyncio.gather(
        asyncio.gather(*(_train(runner, plan, model) for model in models)),
        fit_safeguards(runner, current, plan, models),
        asyncio.gather(*(_train_and_predict(runner, plan, model, x) for model in users)),
    )
    records = {model: found for model, found in zip(models, trained, strict=True) if isinstance(found, list)}
    failed |= {model: str(found) for model, found in zip(models, trained, strict=True) if model not in records}
    failed |= dict.fromkeys(plan.models.keys() - {*models, *users}, "This version of spms has no such model")
    if len(failed) == len(plan.models):
        thaw(workspace, current.id, failed)
        lost = failures_text(failed, lineup.method)
        raise UserError(f"{lost} No model is left, so the test fold stays sealed. Tune again.")
    current = replace(current, failures=current.failures | failed)

    runner.progress.step("Scoring the test fold")
    probas = dict(zip(users, predicted_by_users, strict=True))
    for model, planned in current.trained.items():
        if model in records:
            states = [state for record in records[model] for state in load_states(workspace, record.key)]
            with threadpool_limits(1):
                probas[model] = np.stack([lineup.family(model).predict(state, planned.config, x) for state in states])
    predicted = [proba.argmax(axis=2) for proba in probas.values()]
    resampled = dict(zip(probas, bootstrap(y, predicted, dataset.bundles[rows]), strict=True))

    tables = [("comparisons", judged(plan, resampled, current.n_pool))]
    for model, proba in probas.items():
        seeds = [member.seed for member in plan.models[model].members]
        interval = score_interval(resampled[model])
        notes = [
            FITTED_ONCE if lineup.family(model).deterministic else "",
            *dict.fromkeys(note for record in records.get(model, []) for note in record.notes),
        ]
        score = {
            "low": interval.low,
            "high": interval.high,
            "note": " ".join(filter(None, notes)),
            "fit_keys": [record.key for record in records.get(model, [])],
        }
        found = {
            "scores": pd.DataFrame([score]),
            "seed_scores": pd.DataFrame(_seed_score(y, one) for one in proba).assign(seed=seeds),
            "reliability": _reliability(y, proba),
            "predictions": pd.concat(
                _predictions(particles, dataset.classes, one).assign(seed=seed)
                for seed, one in zip(seeds, proba, strict=True)
            ),
        }
        tables += [(name, table.assign(model=model)) for name, table in found.items()]

    save_read(workspace, current.id, tables, current.failures)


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


def _predictions(particles: pd.DataFrame, classes: tuple[str, ...], proba: NDArray[np.float32]) -> pd.DataFrame:
    return particles[["particle_id", "label"]].assign(
        row=particles.index, predicted=pd.array(classes)[proba.argmax(axis=1)], confidence=proba.max(axis=1)
    )


def _seed_score(y: NDArray[np.int64], proba: NDArray[np.float32]) -> dict[str, float]:
    predicted, confidence = proba.argmax(axis=1), proba.max(axis=1)
    counts = metrics.confusion(y, predicted, proba.shape[1])
    return {
        "macro_f1": float(metrics.macro_f1(counts)),
        "accuracy": float(metrics.accuracy(counts)),
        "balanced_accuracy": float(metrics.balanced_accuracy(counts)),
        "ece": calibration.ece(confidence, predicted == y),
        "ece_floor": calibration.ece_floor(confidence),
    }


def _reliability(y: NDArray[np.int64], probas: NDArray[np.float32]) -> pd.DataFrame:
    n, claimed, achieved = calibration.binned(probas.max(axis=2).ravel(), (probas.argmax(axis=2) == y).ravel())
    bins = np.flatnonzero(n)
    return pd.DataFrame(
        {
            "bin": bins,
            "particles": n[bins] / len(probas),
            "confidence": claimed[bins] / n[bins],
            "accuracy": achieved[bins] / n[bins],
        }
    )
