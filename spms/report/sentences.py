"""The answers, in plain sentences computed from the tables."""

from typing import Any

import pandas as pd

from spms.models import ENSEMBLE, NO_POOL, TWIN
from spms.protocol.plan import Pairing, failures_text
from spms.report.terms import Terms, baselines, listed

SCORED_ON = "Every score here is a score on {}."
FIRST_FOLD = "This is the tuning of the first outer fold. Each of the others was tuned in the same way, on its own."
NEXT_ROUND = "A round of the design “all” scores every label that is still unread."
SMOKE = "This is a smoke round, so it gives no verdict."


def signed(value: float) -> str:
    """Three decimals, or four where three would show a difference as zero."""
    return f"{value:+z.{4 if 0.00005 <= abs(value) < 0.0005 else 3}f}".replace("-", "−")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def best_score(scores: pd.DataFrame, terms: Terms) -> str:
    best: Any = next(scores.itertuples())
    reach = "has the highest test macro-F1," if len(scores) > 1 else "reaches a test macro-F1 of"
    bounds = f"95% interval {best.low:.3f} to {best.high:.3f}" if pd.notna(best.low) else "no interval"
    return f"{terms.name(best.model)} {reach} {best.macro_f1:.3f} ({bounds})."


def score_notes(scores: pd.DataFrame, failures: dict[str, str], terms: Terms) -> list[str]:
    """What must be said beside the scores, once for all the models that it concerns."""
    notes = [
        f"{terms.names(rows['model'])}: {str(note)[0].lower()}{str(note)[1:].rstrip('.')}."
        for note, rows in scores[scores["note"] != ""].groupby("note", sort=False)
    ]
    return [failures_text(failures, terms.method), *notes, optimism(scores, terms)]


def optimism(scores: pd.DataFrame, terms: Terms) -> str:
    if not scores["optimistic"].any():
        return ""
    return (
        f"The development score is optimistic for {terms.names(scores.loc[scores['optimistic'], 'model'])}: each "
        "checkpoint was chosen on the inner fold that scored it. Test scores do not have this bias."
    )


def development_sentence(means: pd.DataFrame, terms: Terms) -> str:
    best: Any = next(means.itertuples())
    lead = "leads with" if len(means) > 1 else "has"
    return f"On the development set, {terms.name(best.model)} {lead} a macro-F1 of {best.dev_macro_f1:.3f}."


def pairs_sentence(wide: pd.DataFrame, unit: str, pairing: Pairing, terms: Terms) -> str:
    """How often the model is ahead, from a `side_by_side` table whose rows are each a `unit`."""
    counts = [
        f"ahead of {name} on {int((wide[f'minus_{model}'] > 0).sum())} of {counted(len(wide), unit)}"
        for model, name in baselines(pairing).items()
        if f"minus_{model}" in wide
    ]
    return f"{terms.name(pairing.model)} is {listed(counts)}."


def curves_sentence(best: pd.DataFrame, terms: Terms) -> str:
    """From `best_epochs`: how high each network gets, and when."""
    parts = []
    for model, runs in best.groupby("model", sort=False):
        first, last = runs["best_epoch"].min(), runs["best_epoch"].max()
        when = f"in epoch {first}" if first == last else f"between epochs {first} and {last}"
        parts.append(f"{runs['val_macro_f1'].mean():.3f} for {terms.name(str(model))} (reached {when})")
    return f"The best validation macro-F1 averages {listed(parts)}."


def replay_sentence(replays: pd.DataFrame) -> str:
    when = f"The replay of {replays['replayed_at'].iloc[0]:%Y-%m-%d %H:%M} UTC"
    changes = "; ".join(change for change in replays["environment_change"].unique() if change)
    if replays["exact"].all():
        despite = f", although {changes}" if changes else ""
        return f"{when} is exact: all {len(replays)} runs repeat their best scores, epochs and curves{despite}."
    moved = (replays["replayed_macro_f1"] - replays["recorded_macro_f1"]).abs().max()
    shifted = (replays["replayed_best_epoch"] - replays["recorded_best_epoch"]).abs().max()
    extent = (
        f"Best scores moved by up to {moved:.2g} and best epochs by up to {shifted:.0f}."
        if pd.notna(moved) and pd.notna(shifted)
        else "The record of these runs is missing."
    )
    cause = (
        f"The environment has changed: {changes}."
        if changes
        else "The recorded environment is the same, so the code, the data or the record has changed."
    )
    return f"{when} differs in {(~replays['exact']).sum()} of {len(replays)} runs. {extent} {cause}"


def calibration_sentence(calibration: pd.DataFrame, bins: pd.DataFrame, terms: Terms) -> str:
    """Only the excess of an ECE over its floor is miscalibration, and `calibration` is in that order."""
    rows: list[Any] = list(calibration.itertuples())
    best, worst = rows[0], rows[-1]
    own = bins[bins["model"] == worst.model]
    overconfidence = ((own["confidence"] - own["accuracy"]) * own["particles"]).sum()
    lean = f"on average {'more' if overconfidence > 0 else 'less'} confident than it is right"
    floor = f"an ECE of {best.ece:.3f}, where perfect calibration would give {best.ece_floor:.3f} on this fold"
    if len(rows) == 1:
        return f"{terms.name(best.model)} has {floor}{f'; it is {lean}' if best.ece_excess > 0 else ''}."
    if worst.ece_excess <= 0:
        return f"No model's ECE lies above its floor, so {terms.test} shows no miscalibration."
    return (
        f"{terms.name(best.model)} is the best calibrated, with {floor}. {terms.name(worst.model)} is the worst: its "
        f"ECE of {worst.ece:.3f} lies {worst.ece_excess:.3f} above its floor, and it is {lean}."
    )


def classes_sentence(scores: pd.DataFrame, terms: Terms, noun: str = "class") -> str:
    """From per-class scores: the hardest class, and how far the models get on it."""
    tested = scores[scores["support"] > 0]
    hardest = tested.groupby("label", sort=False)["f1"].mean().idxmin()
    own = tested[tested["label"] == hardest]
    worst, best = own.loc[own["f1"].idxmin()], own.loc[own["f1"].idxmax()]
    if tested["f1"].min() == 1:
        return f"Every test particle is given the right {noun}."
    reach = f"of {best['f1']:.2f}"
    if f"{worst['f1']:.2f}" != f"{best['f1']:.2f}":
        reach = (
            f"from {worst['f1']:.2f} ({terms.name(worst['model'])}) to {best['f1']:.2f} ({terms.name(best['model'])})"
        )
    size = counted(int(best["support"]), "test particle")
    return f"The hardest {noun} is {hardest}, with an F1 {reach} on {size}."


def tuning_sentence(budgets: pd.DataFrame, terms: Terms) -> str:
    if budgets.empty:
        return "No model of this round has a search."
    allowed = int(budgets["trials_allowed"].max())
    if not allowed:
        return "This round is untuned: every model uses its default recipe, and none had a trial."
    who = terms.names(budgets["model"]) if len(budgets) == 1 else f"Each of the {len(budgets)} models searched"
    run, total = int(budgets["trials_run"].sum()), allowed * len(budgets)
    budget = f"{'the same' if len(budgets) > 1 else 'a'} budget of {counted(allowed, 'trial')}"
    if run < total:
        return f"{who} has {budget}; {run} of {total} have been run so far."
    return f"{who} had {budget}, on the development set alone."


def budget_notes(budgets: pd.DataFrame, planned: tuple[str, ...], terms: Terms) -> list[str]:
    """Why the models that were searched are not quite those of the plan."""
    notes = [
        f"{terms.name(model)} has no trials: it is the selected {terms.wording.title} with one change."
        for model in (TWIN, NO_POOL)
        if model in planned
    ]
    if users := [pairing.model for pairing in terms.pairings if pairing.model != terms.method]:
        notes.append(f"There are no trials for {listed(users)}: your own estimators are fitted as you give them.")
    if ENSEMBLE in planned:
        notes.append("The ensemble has no trials: its recipe is fixed, and its weights are fitted out of fold.")
    if "plain" in set(budgets["model"]) - set(planned):
        notes.append("The plain network only chooses the arms' architecture here; it is not in the plan.")
    return notes


def edge_sentence(settings: pd.DataFrame) -> str:
    n = int(settings["at_edge"].sum())
    return (
        f"{counted(n, 'chosen value')} {'lies' if n == 1 else 'lie'} at the edge of the range searched, "
        "so a wider search might do better."
    )


def interval(row: Any) -> str:
    return f"95% interval {signed(row.low)} to {signed(row.high)}" if pd.notna(row.low) else "no interval"
