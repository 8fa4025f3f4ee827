"""Each study's answer in a sentence, from the rows of its views."""

import math
from typing import Any

import pandas as pd

from spms.protocol.plan import MARGIN
from spms.report.sentences import counted, interval, listed, signed

_ALIKE, _APART = 0.6, 0.8  # areas under the ROC curve
_SHIFT_LEADS = {
    "helps": "A pool from the held-out target helps",
    "hurts": "A pool from the held-out target hurts",
    "no practical effect": "A pool from the held-out target has no practical effect",
    "inconclusive": "Whether a pool from the held-out target helps is inconclusive",
}


def labels_answer(budgets: pd.DataFrame) -> str:
    """From the view `label_budgets`."""
    helped, hurt = budgets[budgets["worth"].notna()], budgets[budgets["verdict"] == "hurts"]
    harm = f" Mean Teacher falls behind its twin with {_with(hurt)}." if len(hurt) else ""
    if helped.empty:
        extent = f"{signed(budgets['difference'].min())} to {signed(budgets['difference'].max())}"
        return f"At no budget does the pool clearly help: Mean Teacher minus its twin is {extent} in macro-F1.{harm}"
    most = helped.nlargest(1, "difference")
    best: Any = next(most.itertuples())
    worth = "more than all the labels of this dataset"
    if math.isfinite(best.worth):
        high = f"{best.worth_high:,.0f}" if math.isfinite(best.worth_high) else "more than all"
        worth = f"about {counted(round(best.worth), 'label')} ({best.worth_low:,.0f} to {high})"
    where = f"It gains most with {_with(most)}:" if len(helped) > 1 else "It gains"
    return (
        f"The pool helps with {_with(helped)}. {where} {signed(best.difference)} macro-F1 ({interval(best)}), "
        f"worth {worth} on top of the {best.labels:,} used.{harm}"
    )


def recipe_answer(results: pd.DataFrame) -> str:
    steps = results.dropna(subset="verdict")
    climb = f"From the plain network's {results['macro_f1'].iloc[0]:.3f} to {results['macro_f1'].iloc[-1]:.3f} macro-F1"
    found = [
        f"{_lower(row.setting)} {row.verdict} ({signed(row.difference)})"
        for row in list[Any](steps[steps["verdict"].isin(["helps", "hurts"])].itertuples())
    ]
    if not found:
        return f"{climb}, no single step makes a clear difference."
    return f"{climb}, {listed(found)}{'; no other step makes a clear difference' * (len(found) < len(steps))}."


def leakage_answer(results: pd.DataFrame) -> str:
    plain, stricter = results["macro_f1"].iloc[0], results.dropna(subset="verdict")
    fallen = stricter[stricter["difference"] < -MARGIN].sort_values("difference")
    clear: list[Any] = list(fallen[fallen["verdict"] == "hurts"].itertuples())
    if clear:
        falls = listed(f"to {row.macro_f1:.3f} with {_lower(row.setting)}" for row in clear)
        return f"A plain split flatters the score: macro-F1 falls from {plain:.3f} {falls}."
    if len(fallen):
        worst: Any = next(fallen.itertuples())
        return (
            f"Leakage is not shown, nor ruled out: macro-F1 goes from {plain:.3f} under a plain split to "
            f"{worst.macro_f1:.3f} with {_lower(worst.setting)}, which may be chance. {worst.note}"
        ).strip()
    if len(slight := stricter[stricter["verdict"] == "hurts"].sort_values("difference")):
        least: Any = next(slight.itertuples())
        return (
            f"Leakage is slight: macro-F1 falls by under {MARGIN:g}, from {plain:.3f} under a plain split to "
            f"{least.macro_f1:.3f} with {_lower(least.setting)}."
        )
    splits = listed(map(_lower, stricter["setting"])) if len(stricter) else "no other split"
    return f"No leakage was found: the plain split's macro-F1 of {plain:.3f} falls by under {MARGIN:g} with {splits}."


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


def shift_answer(results: pd.DataFrame) -> str:
    """The first row is the mean of the targets, or the only target."""
    compared = results.dropna(subset="verdict")
    first: Any = next(compared.itertuples())
    where = f"over {len(compared) - 1} targets" if len(compared) > 1 else f"on {first.setting}"
    each = _verdicts(compared[1:])
    return (
        f"{_SHIFT_LEADS[first.verdict]}: Mean Teacher minus its twin is {signed(first.difference)} in macro-F1 "
        f"{where} ({interval(first)}). {each}"
    ).strip()


def pool_answer(peaks: pd.DataFrame) -> str:
    """From the view `pool_distance`, the peaks that differ most first."""
    auc = peaks["auc"].iloc[0]
    evidence = f"trees tell them apart with an AUC of {auc:.2f}, where 0.5 is chance and 1 is always"
    if auc < _ALIKE:
        return f"The dataset's own pool is much like its labeled set: {evidence}."
    how = "lies far from" if auc > _APART else "differs somewhat from"
    return f"The dataset's own pool {how} its labeled set, most in the peaks {listed(peaks['peak'][:3])}: {evidence}."


def _with(budgets: pd.DataFrame) -> str:
    numbers = budgets.loc[~budgets["all_labels"], "labels_per_class"].astype(str)
    parts = [f"{listed(numbers)} labels a class"] if len(numbers) else []
    return ", and with ".join(parts + ["all labels"] * bool(budgets["all_labels"].any()))


def _verdicts(rows: pd.DataFrame) -> str:
    groups = rows.groupby("verdict")["setting"]
    return " ".join(f"{str(verdict).capitalize()}: {listed(found)}." for verdict, found in groups)


def _lower(title: str) -> str:
    return title[0].lower() + title[1:]
