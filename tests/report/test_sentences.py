import subprocess
import sys

import pandas as pd

from spms.protocol.plan import Tuning
from spms.report import sentences
from spms.report.results import Results
from spms.report.terms import Terms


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


def test_calibration_is_ranked_by_the_excess_over_the_floor():
    def ranked(floors):
        results = Results(None, None)
        scores = {"model": ["svm", "forest"], "ece": [0.05, 0.08], "ece_floor": floors, "accuracy": 0.9}
        vars(results)["scores"] = pd.DataFrame(scores)
        return results.calibration

    bins = pd.DataFrame({"model": ["svm", "forest"], "confidence": 0.95, "accuracy": 0.9, "particles": 100})
    assert ranked([0.01, 0.07])["model"].tolist() == ["forest", "svm"]
    said = sentences.calibration_sentence(ranked([0.01, 0.07]), bins, Terms())
    assert said.startswith("Random forest is the best") and "SVM is the worst: its ECE of 0.050 lies 0.040" in said
    assert "shows no miscalibration" in sentences.calibration_sentence(ranked([0.06, 0.085]), bins, Terms())


def test_unfinished_searches_are_not_called_equal():
    budgets = pd.DataFrame({"model": ["svm", "forest"], "trials_allowed": 8, "trials_run": [8, 3]})
    assert sentences.tuning_sentence(budgets, Terms()).endswith("11 of 16 have been run so far.")
    assert "untuned" in sentences.tuning_sentence(budgets.assign(trials_allowed=0, trials_run=0), Terms())


def test_sentences_load_no_chart_library_and_the_report_no_model_library():
    code = (
        "import sys, spms.report.sections, spms.report.terminal; print('altair' in sys.modules); "
        "import spms.report.html; "
        "print(sorted({'torch', 'xgboost', 'sklearn', 'streamlit'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "[]"]


def test_the_glossary_names_no_method_that_the_round_lacks():
    for models, named in ((["logistic"], False), (["control"], True)):
        assert ("Mean Teacher" in str(Terms.of(Tuning.of("smoke", models)).glossary)) == named
