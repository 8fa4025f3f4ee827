"""A sealed round's draft plan: what tuning selected, and what each design could decide with it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spms.errors import UserError
from spms.models import describe
from spms.models.base import POOL
from spms.protocol.development import intensity_unit
from spms.protocol.environment import environment
from spms.protocol.plan import (
    PRESETS,
    REVISION,
    Plan,
    Planned,
    Prospect,
    Tuning,
    failures_text,
    planned_comparisons,
    with_seeds,
)
from spms.protocol.rounds import Round, begin_tuning, draw_outer_folds, stored_folds, tested
from spms.protocol.runner import Runner
from spms.protocol.tune import Tuner, untuned
from spms.stats.design import MIN_GROUPS
from spms.stats.forecast import SEED_COUNTS, Forecast
from spms.stats.intervals import bootstrap
from spms.workspace.datasets import load_dataset
from spms.workspace.rounds import save_draft


async def tune_round(runner: Runner, current: Round, tuning: Tuning) -> Round:
    """Tune every model, and store the draft."""
    preset = PRESETS[tuning.preset].at_size(current.n_development)
    tuner = Tuner(runner, tuning, preset, tuning.models_for(current.n_pool), current.number, current.id)
    runner.progress.expect(tuner.expected_fits())
    runner.progress.step(f"Tuning round {current.number}")
    begin_tuning(runner.workspace, current, tuning)
    if not (models := await tuner.run()):
        raise UserError(f"No model could be trained. {failures_text(tuner.failures, tuning.method)}")
    plan = _draft(tuner, current, tuning, models)
    save_draft(runner.workspace, current.id, plan.to_json(), tuner.failures)
    return replace(current, tuning=tuning, plan=plan, failures=tuner.failures)


async def untuned_draft(runner: Runner, current: Round, tuning: Tuning) -> Plan:
    """For the design "all", which is frozen before tuning. Its prospects come from the first pair's untuned recipes."""
    preset, planned = PRESETS[tuning.preset].at_size(current.n_development), tuning.models_for(current.n_pool)
    models = {model: untuned(runner.lineup, tuning, preset.budget, model) for model in planned}
    pilot = Tuner(runner, replace(tuning, trials=0), preset, _first(tuning, models), current.number, None)
    runner.progress.expect(pilot.expected_fits())
    runner.progress.step("Estimating the interval")
    begin_tuning(runner.workspace, current, tuning)  # so that a stopped job is resumed as it was asked
    await pilot.run()
    if pilot.failures:
        lost = " ".join(f"{describe(model, tuning.method).title}: {why}" for model, why in pilot.failures.items())
        raise UserError(f"The first comparison cannot be trained, so nothing was frozen or spent. {lost}")
    own = {key for finalist in pilot.selected.values() for key in finalist.fit_keys}
    previewed = current.plan is not None or bool(runner.finished.keys() - own)
    return replace(_draft(pilot, current, tuning, models), previewed=previewed)


def _draft(tuner: Tuner, current: Round, tuning: Tuning, models: dict[str, Planned]) -> Plan:
    workspace, data = tuner.runner.workspace, tuner.runner.data
    dataset, folds = load_dataset(workspace, current.dataset), stored_folds(workspace, current)
    scored = {"fold": tested([folds])}
    with suppress(UserError):
        scored["all"] = tested(draw_outer_folds(workspace, current))
    labeled, predictions = data.y != POOL, list(map(tuner.out_of_fold, _first(tuning, models)))
    forecast = Forecast(*bootstrap(data.y[labeled], predictions, data.bundle[labeled], n_resamples=1))
    prospects = {design: _prospect(forecast, dataset.bundles[rows], tuning) for design, rows in scored.items()}
    comparisons = _comparisons(tuning, models)
    return Plan(
        tuning=tuning,
        budget=tuner.budget,
        finalists=min(tuner.preset.finalists, max(1, tuning.trials)),
        models=with_seeds(models, tuning, comparisons, prospects["fold"].n_seeds),
        comparisons=comparisons,
        margin=tuning.margin,
        expected_half_width=prospects["fold"].half_width,
        intensity_unit=intensity_unit(dataset, folds),
        dataset_fingerprint=dataset.fingerprint,
        environment=environment(),
        revision=REVISION,
        prospects=prospects,
        previewed=True,
    )


def _prospect(forecast: Forecast, bundles: NDArray[np.int64], tuning: Tuning) -> Prospect:
    n_test, n_groups, n_seeds = len(bundles), len(np.unique(bundles)), SEED_COUNTS[0]
    if n_groups < MIN_GROUPS:
        return Prospect(n_test, n_groups, n_seeds, None)
    if not tuning.smoke:
        n_seeds = forecast.seeds_for(n_test, n_groups, tuning.margin)
    return Prospect(n_test, n_groups, n_seeds, forecast.half_width(n_test, n_groups, n_seeds))


def _comparisons(tuning: Tuning, models: dict[str, Planned]) -> tuple[tuple[str, str], ...]:
    return planned_comparisons(tuning, {model: planned.dev_macro_f1 or 0.0 for model, planned in models.items()})


def _first(tuning: Tuning, models: dict[str, Planned]) -> tuple[str, ...]:
    """The first comparison, else the first model."""
    return next(iter(_comparisons(tuning, models)), tuple(models)[:1])
