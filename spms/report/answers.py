"""Each study's answer in a sentence, from the rows of its views."""

import math
from typing import Any

import pandas as pd

from spms.protocol.plan import MARGIN
from spms.report.sentences import counted, interval, listed, signed

_ALIKE, _APART = 0.6, 0.8  # areas under the ROC curve


def labels_answer(budgets: pd.DataFrame) -> str:
    """From the view `label_budgets`."""
    helped: list[Any] = list(budgets[budgets["verdict"] == "helps"].itertuples())
    if not helped:
        return f"At no budget does the pool clearly help. {_verdicts(budgets, _budget_names(budgets))}"
    best = max(helped, key=lambda row: row.difference)
    where = listed("all" if row.all_labels else str(row.labels_per_class) for row in helped)
    if math.isinf(best.worth):
        worth = "more than all the labels of this dataset"
    else:
        worth = f"about {counted(round(best.worth), 'more label')} on top of {best.labels:,}"
    most = f", most at {'all' if best.all_labels else best.labels_per_class}" if len(helped) > 1 else ""
    gain = f"{signed(best.difference)} macro-F1, {interval(best)}"
    return f"The pool helps at {where} labels a class{most} ({gain}), where it is worth {worth}."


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
    targets = results.dropna(subset="verdict")
    n_helped, spread = (targets["verdict"] == "helps").sum(), targets["difference"].agg(["min", "max"])
    extent = " to ".join(dict.fromkeys(map(signed, spread)))
    return (
        f"A pool from the target helps on {n_helped} of {counted(len(targets), 'target')}: Mean Teacher minus its "
        f"twin is {extent} in macro-F1. {_verdicts(targets, targets['setting'])}"
    )


def pool_answer(peaks: pd.DataFrame) -> str:
    """From the view `pool_distance`, the peaks that differ most first."""
    auc = peaks["auc"].iloc[0]
    evidence = f"trees tell them apart with an AUC of {auc:.2f}, where 0.5 is chance and 1 is always"
    if auc < _ALIKE:
        return f"The dataset's own pool is much like its labeled set: {evidence}."
    how = "lies far from" if auc > _APART else "differs somewhat from"
    return f"The dataset's own pool {how} its labeled set, most in the peaks {listed(peaks['peak'][:3])}: {evidence}."


def _budget_names(budgets: pd.DataFrame) -> pd.Series:
    return budgets["labels_per_class"].astype(str).where(~budgets["all_labels"], "all")


def _verdicts(rows: pd.DataFrame, names: pd.Series) -> str:
    groups = names.groupby(rows["verdict"], sort=False)
    return " ".join(f"{str(verdict).capitalize()}: {listed(found)}." for verdict, found in groups)


def _lower(title: str) -> str:
    return title[0].lower() + title[1:]
