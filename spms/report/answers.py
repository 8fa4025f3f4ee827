"""Each study's answer in a sentence, from the rows of its views."""

import math
from typing import Any

import pandas as pd

from spms.models import NO_POOL, TWIN
from spms.protocol.plan import EMPTY_POOL, MARGIN
from spms.report.sentences import counted, interval, signed
from spms.report.terms import Wording, listed

SMOKE = (
    "This is a smoke study: it shows that everything runs, its scores mean nothing, and it gives no verdict. "
    "Run it again with the quick or the full preset."
)
BASELINES = {NO_POOL: "itself without the pool", TWIN: "its twin"}  # the twin is that of studies from earlier releases
_UNTESTED = (
    "This study did not test the pool alone, since the twin also lacks {idea} on labeled spectra. "
    "Run it again to learn what the pool did."
)
_ALIKE, _APART = 0.6, 0.8  # areas under the ROC curve
_SHIFT_LEADS = {
    "helps": "A pool from the held-out target helps",
    "hurts": "A pool from the held-out target hurts",
    "no practical effect": "A pool from the held-out target has no practical effect",
    "inconclusive": "Whether a pool from the held-out target helps is inconclusive",
}


def labels_answer(budgets: pd.DataFrame, method: Wording, baseline: str = NO_POOL) -> str:
    """From the view `label_budgets`."""
    helped = budgets[(budgets["verdict"] == "helps") & ~budgets["note"].str.contains(EMPTY_POOL)]
    hurt = budgets[budgets["verdict"] == "hurts"]
    extent = f"{signed(budgets['difference'].min())} to {signed(budgets['difference'].max())}"
    gains = f"{method.title} minus {BASELINES[baseline]} is {extent} in macro-F1"
    if baseline == TWIN:
        return f"{gains}. {_UNTESTED.format(idea=method.idea)}"
    harm = f" The pool hurts with {_with(hurt)}." if len(hurt) else ""
    if helped.empty:
        return f"At no budget does the pool clearly help: {gains}.{harm}"
    most = helped.nlargest(1, "difference")
    best: Any = next(most.itertuples())
    worth = f"which all {budgets['labels'].max():,} labels do not reach without it"
    if math.isfinite(best.worth):
        high = f"to {best.worth_high:,.0f}" if math.isfinite(best.worth_high) else "or more"
        worth = f"worth about {counted(round(best.worth), 'label')} ({best.worth_low:,.0f} {high})"
        worth += f" on top of the {best.labels:,} used"
    where = f"It gains most with {_with(most)}:" if len(helped) > 1 else "It gains"
    gain = f"{signed(best.difference)} macro-F1 ({interval(best)})"
    return f"The pool helps with {_with(helped)}. {where} {gain}, {worth}.{harm}"


def recipe_answer(results: pd.DataFrame) -> str:
    """The last row is the whole ladder."""
    *steps, whole = list[Any](results.dropna(subset="verdict").itertuples())
    clear = [
        f"{_lower(s.setting)} {s.verdict} ({signed(s.difference)})" for s in steps if s.verdict in ("helps", "hurts")
    ]
    lead = f"Step by step, {listed(clear)}" if clear else "No single step makes a clear difference"
    rest = ", and no other makes a clear difference" if 0 < len(clear) < len(steps) else ""
    return (
        f"{lead}{rest}. {whole.setting}: {signed(whole.difference)} macro-F1 from "
        f"{whole.macro_f1 - whole.difference:.3f} ({interval(whole)}; {whole.verdict})."
    )


def leakage_answer(results: pd.DataFrame) -> str:
    stricter = results.dropna(subset="verdict").sort_values("difference")
    hurts, large = stricter["verdict"] == "hurts", stricter["difference"] < -MARGIN
    if (hurts & large).any():
        return f"A plain split flatters the score: macro-F1 falls {_falls(stricter[hurts & large])}."
    if (few := large & stricter["high"].isna()).any():
        return f"Macro-F1 falls {_falls(stricter[few])}, though the groups are too few for a verdict."
    if hurts.any():
        return f"Leakage is slight: macro-F1 falls by under {MARGIN:g}, {_falls(stricter[hurts])}."
    if (open_ := ~(stricter["low"] >= -MARGIN)).any():
        worst = stricter[open_][:1]
        why = "within chance" if worst["low"].notna().all() else "on too few groups for a verdict"
        return f"No leakage was shown, but nor was it ruled out: macro-F1 goes {_falls(worst)}, {why}."
    splits = listed(map(_lower, stricter["setting"]))
    return (
        f"No leakage was found: macro-F1, {results['macro_f1'].iloc[0]:.3f}, falls by under {MARGIN:g} with {splits}."
    )


def similarity_answer(bins: pd.DataFrame) -> str:
    plain = bins[bins["setting"] == bins["setting"].iloc[0]]
    return (
        f"Under a plain split, accuracy is {plain['accuracy'].iloc[-1]:.0%} on the tenth of the spectra that lie "
        f"nearest to a training spectrum, and {plain['accuracy'].iloc[0]:.0%} on the tenth that lie farthest."
    )


def suspects_answer(suspects: pd.DataFrame) -> str:
    if suspects.empty:
        return "There is no spectrum that every model gets wrong."
    kinds = listed(f"{n:,} as “{reason}”" for reason, n in suspects["reason"].value_counts().items())
    label, predicted = suspects[["label", "predicted"]].value_counts().index[0]
    return (
        f"Every model is wrong on {counted(len(suspects), 'particle')}, marked {kinds}. "
        f"Most often {label} is called {predicted}."
    )


def shift_answer(results: pd.DataFrame, method: Wording, baseline: str = NO_POOL) -> str:
    """The first row is the mean of the targets, or the only target."""
    compared = results.dropna(subset="verdict")
    first: Any = next(compared.itertuples())
    where = f"over {len(compared) - 1} targets" if len(compared) > 1 else f"on {first.setting}"
    gain = f"{method.title} minus {BASELINES[baseline]} is {signed(first.difference)} in macro-F1 {where}"
    if baseline == TWIN:
        return f"{gain}. {_UNTESTED.format(idea=method.idea)}"
    return f"{_SHIFT_LEADS[first.verdict]}: {gain} ({interval(first)}). {_verdicts(compared[1:])}".strip()


def pool_answer(peaks: pd.DataFrame) -> str:
    """From the view `pool_distance`, the peaks that differ most first."""
    auc = peaks["auc"].iloc[0]
    evidence = f"trees tell them apart with an AUC of {auc:.2f}, where 0.5 is chance and 1 is always"
    if auc < _ALIKE:
        return f"The dataset's own pool is much like its labeled set: {evidence}."
    how = "lies far from" if auc > _APART else "differs somewhat from"
    return f"The dataset's own pool {how} its labeled set, most in the peaks {listed(peaks['peak'][:3])}: {evidence}."


def _falls(splits: pd.DataFrame) -> str:
    """A split that leaves out a class has its own plain score to fall from."""
    start = (splits["macro_f1"] - splits["difference"]).map("from {:.3f} ".format)
    ends = splits["macro_f1"].map("to {:.3f} with ".format) + splits["setting"].map(_lower)
    return listed(start.mask(start == start.shift(), "") + ends)


def _with(budgets: pd.DataFrame) -> str:
    numbers = budgets.loc[~budgets["all_labels"], "labels_per_class"].astype(str)
    parts = [f"{listed(numbers)} labels a class"] if len(numbers) else []
    return ", and with ".join(parts + ["all labels"] * bool(budgets["all_labels"].any()))


def _verdicts(rows: pd.DataFrame) -> str:
    groups = rows.groupby("verdict")["setting"]
    return " ".join(f"{str(verdict).capitalize()}: {listed(found)}." for verdict, found in groups)


def _lower(title: str) -> str:
    return title[0].lower() + title[1:]
