"""The result pages in each state of a round."""

import json

import pytest
from streamlit.testing.v1 import AppTest

from spms.paths import ROOT
from spms.protocol.plan import Tuning
from spms.protocol.rounds import begin_tuning, open_round
from spms.report.sections import read_results
from spms.report.sentences import signed
from tests.report.test_smoke import VERDICT

RESULT_TABLES = ("predictions", "scores", "seed_scores", "reliability")


@pytest.fixture
def opened(copied, monkeypatch):
    """Opens a page, and returns its text without Markdown's escapes and its number of charts."""
    monkeypatch.setenv("SPMS_WORKSPACE", str(copied.root))

    def open_page(stem, **query):
        app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
        app.query_params.update(query)
        main = app.switch_page(f"pages/{stem}.py").run().main
        assert not app.exception
        text = " ".join(element.value for element in (*main.markdown, *main.caption, *main.info))
        return text.replace("\\", ""), len(main.get("vega_lite_chart"))

    return open_page


def test_a_read_round_shows_its_answers(opened, judged):
    (results,) = read_results(judged, "demo")
    difference = signed(results.comparisons["difference"].iloc[0])
    least_excess = results.scores.loc[results.scores.eval("ece - ece_floor").idxmin()]
    for stem, phrase, n_charts in [
        ("overview", f"Mean Teacher minus its control is {difference}", 2),
        ("comparison", f"Mean Teacher minus its control is {difference}", 3),
        ("curves", "The best validation macro-F1 averages", 1),
        ("calibration", f"an ECE of {least_excess['ece']:.3f}", 2),
        ("classes", "The hardest class is", 3),
        ("tuning", "the same budget of 2 trials", 1),
        ("protocol", f"{results.round.n_development:,} of", 1),
    ]:
        text, charts = opened(stem)
        assert (phrase in text, charts) == (True, n_charts), stem
        assert "smoke" not in text.lower(), stem


@pytest.mark.parametrize("stem", ["overview", "comparison", "curves", "calibration", "classes", "tuning"])
def test_each_page_says_what_its_scores_are_on_and_calls_a_smoke_round_smoke(opened, stem):
    text, _ = opened(stem)
    assert "Smoke round" in text and "is a score on new particles from familiar runs" in text
    assert not VERDICT.search(text)


def test_a_search_that_has_only_begun_shows_no_result_of_its_round(opened, copied):
    begin_tuning(copied, open_round(copied, "demo"), Tuning.of("smoke", ["mean_teacher", "control"]))
    for stem, phrase in [
        ("overview", "round 2 has not been read yet"),
        ("comparison", "Against its control: v1, no verdict (smoke)"),
        ("curves", "Round 2 has no trained network"),
        ("tuning", "have been run so far"),
        ("protocol", "once round 2 has been read"),
    ]:
        assert phrase in opened(stem, round="2")[0], stem


def test_one_model_without_an_interval_is_enough(opened, copied, judged):
    plan = json.loads(read_results(judged, "demo")[0].round.plan.to_json())
    tuning = plan["tuning"] | {"models": ["logistic"]}
    plan |= {"tuning": tuning, "models": {"logistic": plan["models"]["logistic"]}, "comparisons": []}
    copied.execute("UPDATE store.rounds SET tuning = ?, plan = ?", json.dumps(tuning), json.dumps(plan))
    for table in (*RESULT_TABLES, "trials", "finalists", "settings"):
        copied.execute(f"DELETE FROM store.{table} WHERE model != 'logistic'")
    copied.execute("DELETE FROM store.comparisons")
    copied.execute("UPDATE store.scores SET low = NULL, high = NULL")
    for stem, phrase in [
        ("overview", "(no interval)"),
        ("comparison", "does not hold both Mean Teacher and its control"),
        ("calibration", "Logistic regression has an ECE of"),
        ("classes", "Logistic regression puts"),
        ("tuning", "The plan holds no comparison"),
    ]:
        assert phrase in opened(stem)[0], stem
