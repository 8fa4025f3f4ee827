import numpy as np
import pandas as pd
import pytest

from spms.report.answers import labels_answer, leakage_answer, shift_answer
from spms.report.terms import wording

METHOD = wording("mean_teacher")


@pytest.mark.parametrize(
    ("difference", "low", "high", "verdict", "opening"),
    [
        (-0.4, -0.5, -0.3, "hurts", "A plain split flatters the score: macro-F1 falls from 0.900 to 0.500 with each"),
        (-0.4, np.nan, np.nan, "inconclusive", "Macro-F1 falls from 0.900 to 0.500 with each day held out, though"),
        (-0.008, -0.012, -0.004, "hurts", "Leakage is slight"),
        (-0.008, -0.04, 0.03, "inconclusive", "No leakage was shown, but nor was it ruled out"),
        (-0.002, np.nan, np.nan, "inconclusive", "No leakage was shown, but nor was it ruled out"),
        (-0.002, -0.006, 0.002, "no practical effect", "No leakage was found"),
    ],
)
def test_leakage_claims_no_more_than_its_interval(difference, low, high, verdict, opening):
    held = {"setting": "Each day held out", "macro_f1": 0.9 + difference, "difference": difference}
    rows = [{"setting": "Plain", "macro_f1": 0.9}, held | {"low": low, "high": high, "verdict": verdict}]
    assert leakage_answer(pd.DataFrame(rows)).startswith(opening)


def test_a_gain_beyond_the_reach_of_all_labels_is_given_no_worth():
    budgets = pd.DataFrame(
        {"labels_per_class": [200, 220], "labels": [2000, 2200], "all_labels": [False, True], "worth": [np.inf, np.nan]}
    ).assign(difference=0.02, low=0.01, high=0.03, verdict=["helps", "inconclusive"], note="")
    assert labels_answer(budgets, METHOD).endswith("which all 2,200 labels do not reach without it.")


def test_a_gain_over_the_twin_is_not_credited_to_the_pool():
    gain = {"difference": 0.05, "low": 0.03, "high": 0.07, "verdict": "helps", "note": "", "setting": "day 1"}
    rows = pd.DataFrame([gain | {"labels_per_class": 5, "all_labels": False}])
    for sentence in (labels_answer(rows, METHOD, "twin"), shift_answer(rows, METHOD, "twin")):
        assert sentence.startswith("Mean Teacher minus its twin is +0.050") and "helps" not in sentence
    assert shift_answer(rows, METHOD).startswith(
        "A pool from the held-out target helps: Mean Teacher minus itself without"
    )
