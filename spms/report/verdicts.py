"""A round's verdicts in sentences, and what its comparisons together allow it to say about the pool."""

from typing import Any

import pandas as pd

from spms.protocol.plan import ARMS, CONTROL, METHOD, NO_POOL, TWIN, Plan, failures_text
from spms.protocol.rounds import Round
from spms.report.sentences import BASELINE_NAMES, SMOKE, best_score, interval, listed, signed, titles

_SAME, _UNSURE = "no practical effect", "inconclusive"
_SIGNS = {"helps": 1, "hurts": -1}
_FINDINGS = {
    "helps": "{model} scores higher than {baseline}",
    "hurts": "{model} scores lower than {baseline}",
    _SAME: "{model} and {baseline} score the same for practical purposes",
    _UNSURE: "this test fold cannot tell {model} from {baseline}",
}


def comparison_sentence(row: Any) -> str:
    """One row of the view `comparisons`, verdict first."""
    model, baseline = titles([row.model]), titles([row.baseline])
    if pd.isna(row.verdict):
        return f"{model} minus {baseline} is {signed(row.difference)} in macro-F1. {row.note}"
    finding = _FINDINGS[row.verdict].format(model=model, baseline=baseline)
    numbers = f"difference in macro-F1 {signed(row.difference)}, {interval(row)}"
    return f"{row.verdict.capitalize()}: {finding} ({numbers}). {row.note}".strip()


def without_unfair(comparisons: pd.DataFrame, plan: Plan, *, n_trained_on: int) -> pd.DataFrame:
    """Withholds the verdicts that the protocol's first revision could not give fairly, and says why."""
    short = {model for model, planned in plan.models.items() if planned.holds_out}
    shown = comparisons.copy()
    for index, model, baseline in comparisons[["model", "baseline"]].itertuples():
        if len(fewer := short & {model, baseline}) == 1:
            shown.loc[index, "note"] = f"There is no verdict, since {titles(fewer)} trained on a fifth fewer labels."
        elif n_trained_on:
            shown.loc[index, "note"] = "There is no verdict, since copies of test spectra were trained on."
    return shown.assign(verdict=shown["verdict"].where(shown["note"] == comparisons["note"]))


def round_answer(
    current: Round, comparisons: pd.DataFrame, scores: pd.DataFrame, *, n_read_before: int, n_trained_on: int = 0
) -> str:
    """What a read round's pages, report and command open with."""
    smoke = f"{SMOKE} Its fits are too short for their scores to mean anything."
    answer = smoke if current.smoke else headline(comparisons, scores, n_pool=current.n_pool)
    reused = f"This is no fresh test: {n_read_before:,} of its {current.n_test:,} spectra had been in an earlier fold."
    leaked = f"The scores are too high: copies of {n_trained_on:,} of {current.n_test:,} test spectra were trained on."
    faults = [reused if n_read_before else "", leaked if n_trained_on else "", lost_arms(current.failures)]
    return " ".join(filter(None, [*faults, answer]))


def headline(comparisons: pd.DataFrame, scores: pd.DataFrame, *, n_pool: int) -> str:
    """What Mean Teacher's comparisons say together; without them the first comparison, or the best score."""
    rows: list[Any] = list(comparisons.itertuples())
    if not rows:
        return best_score(scores)
    first = rows[0]
    if not n_pool or pd.isna(first.verdict) or first.model != METHOD or first.baseline not in (CONTROL, TWIN):
        return comparison_sentence(first)
    against = {row.baseline: row for row in rows if row.model == METHOD and row.baseline in BASELINE_NAMES}
    lead, evidence = _cause(first, against) if first.verdict in _SIGNS else _no_gap(first, against)
    numbers = listed(
        f"minus {BASELINE_NAMES[row.baseline]} {'is ' if row is first else ''}{signed(row.difference)} "
        f"{'in macro-F1 ' if row is first else ''}({interval(row)})"
        for row in (first, *evidence)
    )
    notes = " ".join(dict.fromkeys(row.note for row in (first, *evidence) if row.note))
    return f"{lead}: Mean Teacher {numbers}. {notes}".strip()


def _cause(first: Any, against: dict[str, Any]) -> tuple[str, list[Any]]:
    """What put Mean Teacher ahead or behind, and the further comparisons that say so.

    The control is tuned on its own, so a gap may come from its settings: the twin tells. A gap to the twin may come
    from consistency on the labeled spectra: Mean Teacher without the pool tells.
    """
    sign, twin, no_pool = _SIGNS[first.verdict], against.get(TWIN), against.get(NO_POOL)
    place = f"{'ahead of' if sign > 0 else 'behind'} {BASELINE_NAMES[first.baseline]}"
    twin_agrees = twin is not None and twin.verdict == first.verdict
    twin_denies = twin is not None and twin.verdict not in (first.verdict, _UNSURE)
    twin_leans_away = twin is not None and twin.difference * sign <= 0
    of_twin = [twin] if twin is not None and twin is not first else []
    of_pool = [no_pool] if no_pool is not None else []

    if twin_denies:
        return f"Mean Teacher's other settings, not the unlabeled spectra, put it {place}", of_twin
    if no_pool is not None and no_pool.verdict == first.verdict and not twin_leans_away:
        return f"Learning from unlabeled spectra {first.verdict}", of_pool
    cleared = no_pool is not None and no_pool.verdict not in (first.verdict, _UNSURE)
    if twin_agrees and cleared:
        return f"Consistency on the labeled spectra, not the unlabeled ones, puts Mean Teacher {place}", of_pool
    if cleared:
        return f"Mean Teacher is {place}, but not because of the unlabeled spectra", of_twin + of_pool
    doubt = "this round did not test" if no_pool is None else "this test fold cannot tell"
    doubt += " whether unlabeled spectra have a part in that"
    if twin_agrees:
        return f"The consistency loss puts Mean Teacher {place}, but {doubt}", of_twin + of_pool
    return f"Mean Teacher is {place}, but its other settings may be the cause, and {doubt}", of_twin + of_pool


def _no_gap(first: Any, against: dict[str, Any]) -> tuple[str, list[Any]]:
    """A tie with the control does not show that the pool does nothing, where another comparison found a gap."""
    gaps = [row for row in against.values() if row.verdict in _SIGNS]
    if first.verdict == _UNSURE:
        return "Whether unlabeled spectra help is inconclusive on this test fold", gaps
    if gaps:
        tie = f"Mean Teacher and {BASELINE_NAMES[first.baseline]} score the same for practical purposes"
        return f"{tie}, but its other comparisons show a difference", gaps
    return "Learning from unlabeled spectra has no practical effect", []


def lost_arms(failures: dict[str, str]) -> str:
    """What must come before a headline that is not the one asked for."""
    return failures_text({model: error for model, error in failures.items() if model in (*ARMS, NO_POOL)})


def rounds_sentence(by_round: pd.DataFrame) -> str:
    """The verdicts of separate test folds, side by side and never combined."""
    baseline = by_round["baseline"].iloc[0]
    rows = by_round[by_round["baseline"] == baseline].astype({"verdict": object})
    verdicts = "; ".join(
        f"v{row.round}, {row.verdict}{' (smoke)' if row.smoke else ''}"
        for row in rows.fillna({"verdict": "no verdict"}).itertuples()
    )
    return (
        f"Against {BASELINE_NAMES[baseline]}: {verdicts}. Each test fold is an experiment of its own; none are pooled."
    )
