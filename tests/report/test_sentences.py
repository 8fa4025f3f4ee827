import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from spms.report import sentences

SCORES = pd.DataFrame({"model": ["logistic"], "macro_f1": [0.5], "low": [0.4], "high": [0.6]})


def comparison(**changes):
    row = {"model": "mean_teacher", "baseline": "control", "difference": -0.02, "low": -0.03, "high": -0.0002}
    return pd.DataFrame([row | {"verdict": "hurts", "note": ""} | changes])


def test_a_comparison_gives_its_verdict_first_and_never_rounds_a_bound_to_zero():
    assert sentences.comparison_sentence(next(comparison(note="Small.").itertuples())) == (
        "Hurts: Mean Teacher scores lower than Control "
        "(difference in macro-F1 −0.020, 95% interval −0.030 to −0.0002). Small."
    )


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_comparison_may_have_no_interval(missing):
    row = next(comparison(low=missing, high=missing, verdict="inconclusive").itertuples())
    assert sentences.comparison_sentence(row).endswith("(difference in macro-F1 −0.020, no interval).")


def test_the_headline_speaks_of_unlabeled_spectra_only_where_they_were_tested():
    assert sentences.headline(comparison(), SCORES, n_pool=9).startswith("Learning from unlabeled spectra hurts")
    assert "unlabeled" not in sentences.headline(comparison(), SCORES, n_pool=0)
    assert "unlabeled" not in sentences.headline(comparison(baseline="xgboost"), SCORES, n_pool=9)
    assert sentences.headline(comparison()[:0], SCORES, n_pool=9) == (
        "Logistic regression reaches a test macro-F1 of 0.500 (95% interval 0.400 to 0.600)."
    )


def test_a_replay_says_how_far_results_moved_and_why():
    replays = pd.DataFrame(
        {
            "replayed_at": pd.Timestamp("2027-01-02 03:04"),
            "exact": [True, False],
            "recorded_macro_f1": [0.9, 0.9],
            "replayed_macro_f1": [0.9, 0.896],
            "recorded_best_epoch": [20, 30],
            "replayed_best_epoch": [20, 33],
            "environment_change": "precision was bfloat16 and is float32",
        }
    )
    said = sentences.replay_sentence(replays)
    assert "differs in 1 of 2 runs. Best scores moved by up to 0.004 and best epochs by up to 3." in said
    assert said.endswith("precision was bfloat16 and is float32.")
    assert "is exact" in sentences.replay_sentence(replays[:1])


def test_unfinished_searches_are_not_called_equal():
    budgets = pd.DataFrame({"model": ["svm", "forest"], "trials_allowed": 8, "trials_run": [8, 3]})
    assert sentences.tuning_sentence(budgets).endswith("11 of 16 have been run so far.")
    assert "untuned" in sentences.tuning_sentence(budgets.assign(trials_allowed=0, trials_run=0))


def test_sentences_load_no_chart_library_and_the_report_no_model_library():
    code = (
        "import sys, spms.report.sentences; print('altair' in sys.modules); import spms.report.html; "
        "print(sorted({'torch', 'xgboost', 'sklearn', 'streamlit'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "[]"]
