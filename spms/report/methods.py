"""A round's plan as a table, and as a methods paragraph for a paper."""

from dataclasses import replace

import pandas as pd

from spms.data.dataset import Dataset
from spms.methods.space import Config
from spms.models import CONTROL, ENSEMBLE, NO_POOL, TWIN, describe, without_pool
from spms.models.base import N_FOLDS
from spms.protocol.plan import ASKS, FITTED_ONCE, Plan, failures_text
from spms.protocol.rounds import Round
from spms.report.sentences import counted
from spms.report.terms import Terms, listed, with_article
from spms.stats.calibration import N_BINS
from spms.stats.intervals import MIN_GROUPS, N_RESAMPLES


def plan_table(plan: Plan) -> pd.DataFrame:
    if plan.tuning.design == "all":  # its selections come after the freeze, and differ from fold to fold
        return pd.DataFrame(
            {
                "model": model,
                "trials": planned.trials,
                "seeds": len(planned.members),
                "trained_on": "for each outer fold, all labels outside it",
            }
            for model, planned in plan.models.items()
        )
    return pd.DataFrame(
        {
            "model": model,
            "trials": planned.trials,
            "dev_macro_f1": planned.dev_macro_f1,
            "reporting_seeds": ", ".join(str(member.seed) for member in planned.members),
            "trained_on": "four inner folds; checkpoint from the fifth"
            if planned.holds_out
            else "the whole development set" + (f", for {_length(model, plan)}" if planned.length else ""),
        }
        for model, planned in plan.models.items()
    )


def plan_sentence(plan: Plan) -> str:
    if not plan.comparisons:
        return "The plan holds no comparison, only each model's score."
    if plan.tuning.smoke:
        return f"The plan compares {_pairs(plan)}, but a smoke round gives no verdict."
    return f"The plan tests {_pairs(plan)}, with a margin of ±{plan.margin:g} macro-F1."


def methods_paragraph(
    dataset: Dataset, current: Round, scores: pd.DataFrame, *, n_read_before: int = 0, n_outer: int = 1
) -> str:
    """What was done in a read round. Only what applies to its data, models and budget is said."""
    plan = current.plan
    assert plan is not None
    plan, terms = replace(plan, models=current.trained), Terms.of(plan.tuning)
    parts = [
        *_data(dataset, current, n_read_before, n_outer),
        *_models(plan, current, terms),
        *_estimators(plan, current),
        *_tuning(plan, current, terms),
        *_reading(plan, scores, terms),
        *([failures_text(current.failures, terms.method)] if current.failures else []),
        *_statistics(plan, dataset),
        f"The analysis used spms {plan.environment['spms']}.",
    ]
    return " ".join(parts)


def _data(dataset: Dataset, current: Round, n_read_before: int, n_outer: int) -> list[str]:
    n_labeled = int((dataset.y >= 0).sum()) if current.design == "all" else current.n_test + current.n_development
    dropped = dataset.filter_counts.groupby("rule", sort=False)["dropped"].sum()
    rules = listed(f"{rule} (n = {n:,})" for rule, n in dropped.items()).replace(" and ", " or ")
    parts = ["All spectra were simulated; none is a measurement."] if dataset.simulated else []
    if current.smoke:
        parts.append("This was a smoke round, whose fits are too short for their scores to mean anything.")
    parts.append(
        f"After removing spectra with {rules}, the data comprised {n_labeled:,} labeled spectra of "
        f"{len(dataset.peaks):,} peaks in {len(dataset.classes)} classes, and "
        f"{f'{dataset.pool.sum():,}' if dataset.pool.any() else 'no'} unlabeled spectra."
    )
    if small := [str(name) for name in dataset.class_sizes.index[~dataset.class_sizes["usable"]]]:
        parts.append(f"Further classes too small to split were set aside: {listed(small)}.")
    copies = "copies of one particle (recognized by id and time, or by spectrum)"
    together = ("identical spectra" if current.outdated else copies) + (
        f", and spectra in the same group ({dataset.grouped_by})," if dataset.grouped_by else ""
    )
    earlier = f"of which {n_read_before:,} had been in" if n_read_before else "in which the ledger recognized none from"
    parts.append(
        f"In a nested cross-validation, the {current.n_test:,} labeled spectra {earlier} an earlier test fold of the "
        f"workspace were dealt to {counted(n_outer, 'stratified outer fold')}. For each, all other labeled spectra "
        f"formed the development set, in {N_FOLDS} stratified inner folds, on which all tuning and training were "
        "repeated. The settings given here are those of the first outer fold."
        if current.design == "all"
        else f"A stratified test fold of {current.n_test:,} spectra, {earlier} an earlier test fold of the "
        f"workspace, was sealed before any model was trained for this round; the other "
        f"{current.n_development:,} formed the development set, in {N_FOLDS} stratified inner folds."
    )
    parts.append(f"Every split kept {together} together, and every score is a score on {dataset.scored_on}.")
    if current.design == "all" and dataset.pool.any():
        parts.append("Any unlabeled spectra tied to an outer fold in this way were withheld from its models.")
    elif withheld := int(dataset.pool.sum()) - current.n_pool:
        parts.append(f"Unlabeled spectra tied to the test fold in this way (n = {withheld:,}) were withheld.")
    return parts


def _models(plan: Plan, current: Round, terms: Terms) -> list[str]:
    parts = [f"The {'models were' if len(plan.models) > 1 else 'model was'} {terms.names(plan.models)}."]
    method = terms.wording
    if terms.method in plan.models:
        config = plan.models[terms.method].config
        parts.append(f"{method.title} used {method.describe(config)}, with {_recipe(config, terms)}.")
        if not current.n_pool:
            parts.append(f"With no pool, {method.idea} ran on labeled spectra, so no unlabeled data was tested.")
    if CONTROL in plan.models:
        parts.append(
            f"The control was trained by {method.title}'s procedure with {with_article(method.weight)} of zero, with "
            f"{_recipe(plan.models[CONTROL].config, terms)}."
        )
    if arms := [plan.models[arm].config for arm in plan.tuning.arms if arm in plan.models]:
        parts.append(
            f"{'Both arms' if len(arms) > 1 else 'This network'} had hidden layers of "
            f"{listed(arms[0]['hidden'].split('-'))} units and the "
            f"{terms.value(arms[0]['transform'])} peak transform."
        )
    if TWIN in plan.models:
        parts.append(f"The twin was the selected {method.title} with only its {method.weight} set to zero.")
    if NO_POOL in plan.models:
        parts.append(
            f"{terms.name(NO_POOL)} was the selected {method.title} with labeled training spectra, their labels "
            "unused, in the places of the unlabeled ones."
        )
    if ENSEMBLE in plan.models:
        stopped = plan.models[ENSEMBLE].config.get("early_stopping", True)
        trees = ", the last stopped early on labels that were set aside from them" if stopped else ""
        parts.append(f"The ensemble pooled three networks, an SVM and boosted trees{trees}.")
    if any(_is_network(model, plan) for model in plan.models):
        parts.append(f"Networks trained for up to {counted(plan.budget.epochs, 'epoch')}.")
    return parts


def _estimators(plan: Plan, current: Round) -> list[str]:
    """All that spms knows of a user's estimator is how it was called."""
    parts = []
    for name, factory in plan.tuning.estimators.items():
        given = []
        if name in plan.models:
            given.append("with the unlabeled spectra, marked by the label −1" if current.n_pool else "with no pool")
        if without_pool(name) in plan.models:
            given.append(f"as {describe(without_pool(name)).title} on the labeled spectra alone")
        if given:
            parts.append(
                f"The estimator {name} was made by {factory} and was not tuned. On the same folds and with the "
                f"same seeds, it was fitted {', and '.join(given)}."
            )
    return parts


def _is_network(model: str, plan: Plan) -> bool:
    return model == plan.tuning.method or describe(model).network


def _recipe(config: Config, terms: Terms) -> str:
    return (
        f"a learning rate of {config['learning_rate']:.2g}, batches of {config['batch_size']} spectra "
        f"({config['unlabeled_fraction']:.0%} without labels), {terms.value(config['noise_kind'])} noise of "
        f"{config['noise']:.2g} and a {terms.wording.average} decay of {config['ema_decay']:.3f}"
    )


def _tuning(plan: Plan, current: Round, terms: Terms) -> list[str]:
    if not plan.tuning.trials:
        return ["No model was tuned: each used its default recipe."]
    unsearched = [model for model in plan.tuning.unsearched if model in plan.models]
    if len(unsearched) == len(plan.models):
        return []
    but = f" except {terms.names(unsearched)}" if unsearched else ""
    seeds = " (networks with two seeds each)" if any(_is_network(m, plan) for m in plan.models) else ""
    rescored = (
        f"up to {plan.finalists} finalists were rescored on all inner folds{seeds} and the best was selected"
        if plan.finalists > 1
        else f"the best trial was selected and rescored on all inner folds{seeds}"
    )
    parts = [
        f"Each model{but} was tuned on the development set alone with "
        f"{counted(plan.tuning.trials, 'trial')} (Optuna), the first being its default recipe; {rescored}."
    ]
    if plan.tuning.trials > ASKS:
        late = f", but for neither {terms.wording.title} nor its control before the longest ramp had ended"
        parts.append(
            f"After the first {ASKS}, a trial scored on a single inner fold could be stopped early for trailing the "
            f"median of earlier trials{late if plan.revision == 1 else ''}."
        )
    for pair in (pair for pair in plan.tuning.matched if set(pair) <= set(plan.models)):
        parts.append(
            f"{terms.names(pair)} were searched separately, so their trials differed in the settings that they share."
            if plan.revision == 1
            else f"{terms.names(pair)} had the same values in every trial for the settings that they share, drawn by "
            "one sampler that was told their mean score, and none of their trials was stopped early."
        )
    arms = [arm for arm in plan.tuning.arms if arm in plan.models]
    if arms and "plain" not in current.failures:
        parts.append(
            "Architecture and peak transform were tuned once, on a plain network without mixed batches, "
            f"noise or a {terms.wording.average}, and copied to {terms.names(arms)}."
        )
    return parts


def _reading(plan: Plan, scores: pd.DataFrame, terms: Terms) -> list[str]:
    nested = plan.tuning.design == "all"
    parts = [
        "Models, search spaces, budget, seeds, comparisons and margin were frozen before the outer folds were tuned, "
        "and no result of one was shown until all were done."
        if nested
        else "Configurations, seeds and comparisons were frozen before the test fold was read, once."
    ]
    if nested and plan.previewed:
        parts.append("Before that freeze, an earlier tuning, round or study had trained models on these labels.")
    alike: dict[tuple[int, bool], list[str]] = {}
    for model, planned in plan.models.items():
        alike.setdefault((len(planned.members), planned.holds_out), []).append(model)
    for (n_seeds, checkpointed), models in alike.items():
        times = f"with {n_seeds} seeds" if n_seeds > 1 else "once, being deterministic,"
        where = (
            f"on {N_FOLDS - 1} inner folds, keeping the checkpoint with the best macro-F1 on the remaining "
            "one, which differed between seeds"
            if checkpointed
            else "on the whole development set"
        )
        parts.append(f"{terms.names(models)} {'were' if len(models) > 1 else 'was'} fitted {times} {where}.")
    if lengths := [f"{_length(m, plan)} for {terms.name(m)}" for m, planned in plan.models.items() if planned.length]:
        parts.append(
            f"The length of training was {'set in each outer fold' if nested else 'frozen too,'} where the mean "
            f"validation macro-F1 of a model's development fits was highest: {listed(lengths)}."
        )
    for row in scores.itertuples():
        if departure := str(row.note).removeprefix(FITTED_ONCE).strip(" ."):
            parts.append(f"Note on {terms.name(str(row.model))}: {departure}.")
    return parts


def _statistics(plan: Plan, dataset: Dataset) -> list[str]:
    unit = "whole groups" if dataset.grouped_by else "test particles (identical spectra together)"
    parts = [
        f"A score is the mean macro-F1 over seeds, with a 95% t interval "
        f"from {N_RESAMPLES:,} {'wild ' if plan.revision > 1 else ''}bootstrap resamples of {unit}.",
    ]
    if plan.tuning.design == "all":
        parts.append(
            "It was computed on the predictions of all outer folds together, and estimates the score of the procedure "
            "when trained on their development sets. Any variance between outer folds beyond that of their particles "
            "was added."
        )
    widened = (
        "widened by the largest shift that kinds of particles absent from the test fold could cause, given each "
        "class's effective sample size."
    )
    if plan.revision > 1:
        parts.append(f"Each interval was {widened}")
    elif plan.comparisons and not plan.tuning.smoke:
        parts.append(f"Intervals of differences were made later, by a wild bootstrap of the predictions, and {widened}")
    if plan.comparisons:
        parts += [
            f"The planned comparisons were {_pairs(plan)}.",
            "Each difference has a paired 95% t interval whose variance adds that of the bootstrap to that "
            "of the mean over seeds, with Satterthwaite degrees of freedom and no correction for multiple "
            "comparisons.",
            "A smoke round gives no verdict on them."
            if plan.tuning.smoke
            else f"A difference was judged to have no practical effect if its interval lay within ±{plan.margin:g}, "
            "otherwise to help or hurt if the interval excluded zero, and otherwise, or with fewer than "
            f"{MIN_GROUPS} test groups, to be inconclusive.",
        ]
    parts.append(
        f"Calibration is the top-label expected calibration error over {N_BINS} equal-width bins, averaged over seeds."
    )
    return parts


def _pairs(plan: Plan) -> str:
    name = Terms.of(plan.tuning).name
    return listed(f"{name(model)} against {name(baseline)}" for model, baseline in plan.comparisons)


def _length(model: str, plan: Plan) -> str:
    """A model that has been renamed since may have been a network or boosted trees."""
    known = "boosting round" if describe(model).family else "iteration"
    return counted(plan.models[model].length or 0, "epoch" if _is_network(model, plan) else known)
