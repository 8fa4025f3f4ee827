"""A round's verdicts in sentences, and what its comparisons together allow it to say about the pool."""

from typing import Any

import pandas as pd

from spms.models import CONTROL, NO_POOL, TWIN
from spms.protocol.plan import EMPTY_POOL, Pairing, Plan, failures_text
from spms.protocol.rounds import Round
from spms.report.sentences import best_score, interval, signed
from spms.report.terms import Terms, baselines, listed

_SAME, _UNSURE = "no practical effect", "inconclusive"
_SIGNS = {"helps": 1, "hurts": -1}
_FINDINGS = {
    "helps": "{model} scores higher than {baseline}",
    "hurts": "{model} scores lower than {baseline}",
    _SAME: "{model} and {baseline} score the same for practical purposes",
    _UNSURE: "{test} cannot tell {model} from {baseline}",
}
_OF_THE_POOL = {  # where the pool is all that was taken away, and nothing says whether the rest of the model matters
    "helps": "{model} scores higher with the unlabeled spectra than without them",
    "hurts": "{model} scores lower with the unlabeled spectra than without them",
    _SAME: "The unlabeled spectra have no practical effect on the score of {model}",
    _UNSURE: "Whether the unlabeled spectra change the score of {model} is inconclusive on {test}",
}


def comparison_sentence(row: Any, terms: Terms) -> str:
    """One row of the view `comparisons`, verdict first."""
    model, baseline = terms.name(row.model), terms.name(row.baseline)
    if pd.isna(row.verdict):
        return f"{model} minus {baseline} is {signed(row.difference)} in macro-F1. {row.note}"
    finding = _FINDINGS[row.verdict].format(model=model, baseline=baseline, test=terms.test)
    numbers = f"difference in macro-F1 {signed(row.difference)}, {interval(row)}"
    return f"{row.verdict.capitalize()}: {finding} ({numbers}). {row.note}".strip()


def without_unfair(comparisons: pd.DataFrame, plan: Plan, *, n_trained_on: int) -> pd.DataFrame:
    """Withholds the verdicts that the protocol's first revision could not give fairly, and says why."""
    short = {model for model, planned in plan.models.items() if planned.holds_out}
    shown = comparisons.copy()
    for index, model, baseline in comparisons[["model", "baseline"]].itertuples():
        if len(fewer := short & {model, baseline}) == 1:
            who = Terms.of(plan.tuning).names(fewer)
            shown.loc[index, "note"] = f"There is no verdict, since {who} trained on a fifth fewer labels."
        elif n_trained_on:
            shown.loc[index, "note"] = "There is no verdict, since copies of test spectra were trained on."
    return shown.assign(verdict=shown["verdict"].where(shown["note"] == comparisons["note"]))


def headline(comparisons: pd.DataFrame, scores: pd.DataFrame, terms: Terms, *, n_pool: int) -> str:
    """What each pairing's comparisons say together; without any, the first comparison or the best score."""
    rows: list[Any] = list(comparisons.itertuples())
    said = []
    for pairing in terms.pairings:
        if against := {row.baseline: row for row in rows if row.model == pairing.model and row.baseline in pairing}:
            said.append(_together(against, pairing, terms, n_pool))
    return " ".join(said) or (comparison_sentence(rows[0], terms) if rows else best_score(scores, terms))


def _together(against: dict[str, Any], pairing: Pairing, terms: Terms, n_pool: int) -> str:
    """From one model's comparisons, by baseline."""
    first, model, called = next(iter(against.values())), terms.name(pairing.model), baselines(pairing)
    if not n_pool or pd.isna(first.verdict):
        return comparison_sentence(first, terms)
    if first.baseline == pairing.no_pool:
        lead, evidence = _OF_THE_POOL[first.verdict].format(model=model, test=terms.test), list[Any]()
    elif first.verdict in _SIGNS:
        lead, evidence = _cause(first, against, called[first.baseline], terms)
    else:
        lead, evidence = _no_gap(first, against, f"{model} and {called[first.baseline]}", terms.test)
    numbers = listed(
        f"minus {called[row.baseline]} {'is ' if row is first else ''}{signed(row.difference)} "
        f"{'in macro-F1 ' if row is first else ''}({interval(row)})"
        for row in (first, *evidence)
    )
    notes = " ".join(dict.fromkeys(row.note for row in (first, *evidence) if row.note))
    return f"{lead}: {model} {numbers}. {notes}".strip()


def _cause(first: Any, against: dict[str, Any], baseline: str, terms: Terms) -> tuple[str, list[Any]]:
    """What put the method ahead or behind, and the further comparisons that say so.

    The control is tuned on its own, so a gap may come from its settings: the twin tells. A gap to the twin may come
    from the method's term on the labeled spectra: the method without the pool tells.
    """
    method = terms.wording
    sign, twin, no_pool = _SIGNS[first.verdict], against.get(TWIN), against.get(NO_POOL)
    place = f"{'ahead of' if sign > 0 else 'behind'} {baseline}"
    model, idea = method.title, method.idea[0].upper() + method.idea[1:]
    twin_agrees = twin is not None and twin.verdict == first.verdict
    twin_denies = twin is not None and twin.verdict not in (first.verdict, _UNSURE)
    twin_leans_away = twin is not None and twin.difference * sign <= 0
    of_twin = [twin] if twin is not None and twin is not first else []
    of_pool = [no_pool] if no_pool is not None else []

    if twin_denies:
        return f"{model}'s other settings, not the unlabeled spectra, put it {place}", of_twin
    if no_pool is not None and no_pool.verdict == first.verdict and not twin_leans_away:
        return f"Learning from unlabeled spectra {first.verdict}", of_pool
    cleared = no_pool is not None and no_pool.verdict not in (first.verdict, _UNSURE)
    if twin_agrees and cleared:
        return f"{idea} on the labeled spectra, not the unlabeled ones, puts {model} {place}", of_pool
    if cleared:
        return f"{model} is {place}, but not because of the unlabeled spectra", of_twin + of_pool
    doubt = "this round did not test" if no_pool is None else f"{terms.test} cannot tell"
    doubt += " whether unlabeled spectra have a part in that"
    if twin_agrees:
        return f"The {method.term} puts {model} {place}, but {doubt}", of_twin + of_pool
    return f"{model} is {place}, but its other settings may be the cause, and {doubt}", of_twin + of_pool


def _no_gap(first: Any, against: dict[str, Any], pair: str, test: str) -> tuple[str, list[Any]]:
    """A tie with the control does not show that the pool does nothing, where another comparison found a gap."""
    gaps = [row for row in against.values() if row.verdict in _SIGNS]
    if first.verdict == _UNSURE:
        return f"Whether unlabeled spectra help is inconclusive on {test}", gaps
    if gaps:
        return f"{pair} score the same for practical purposes, but its other comparisons show a difference", gaps
    return "Learning from unlabeled spectra has no practical effect", []


def lost_arms(current: Round) -> str:
    """What must come before a headline that is not the one asked for."""
    terms = Terms.of(current.tuning)
    arms = {CONTROL, *(name for pairing in terms.pairings for name in (pairing.model, pairing.no_pool))}
    failed = failures_text({model: error for model, error in current.failures.items() if model in arms}, terms.method)
    # Without a pool, a user's estimator has no comparison whose note could say so.
    untested = not current.n_pool and terms.pairings and terms.method not in terms.models
    return f"{failed} {EMPTY_POOL if untested else ''}".strip()


def rounds_sentence(by_round: pd.DataFrame, called: dict[str, str]) -> str:
    """The verdicts of separate test folds, side by side and never combined. `called` is from `baselines`."""
    baseline = by_round["baseline"].iloc[0]
    rows = by_round[by_round["baseline"] == baseline].astype({"verdict": object})
    verdicts = "; ".join(
        f"v{row.round}, {row.verdict}{' (smoke)' if row.smoke else ''}"
        for row in rows.fillna({"verdict": "no verdict"}).itertuples()
    )
    return f"Against {called[baseline]}: {verdicts}. Each test fold is an experiment of its own; none are pooled."
