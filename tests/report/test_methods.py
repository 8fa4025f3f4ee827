"""Sections, pages and the sidebar follow from the round's method, and from a user's estimator."""

import re
import shutil
from unittest.mock import patch

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier

from spms.jobs import queue
from spms.methods import METHODS
from spms.paths import ROOT
from spms.protocol import runner
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import freeze
from spms.protocol.shown import own_arguments
from spms.report import terminal, verdicts
from spms.report.figures import report_figures
from spms.report.html import report_html
from spms.report.sections import comparison, read_results, round_sections
from spms.report.terms import Terms
from spms.ui.shell import PAGES
from spms.workspace.database import Workspace
from spms.workspace.jobs import add_job, list_jobs
from tests.report.test_verdicts import SCORES, against
from tests.tables import add, particles
from tests.ui.test_shell import labeled, opened, text
from tests.workers import in_this_process

MINE = {"label": f"{__name__}:estimator"}  # also the name of a column


def estimator():
    return SelfTrainingClassifier(LogisticRegression(solver="newton-cholesky"), max_iter=1)


@pytest.fixture(scope="module")
def two_methods(tmp_path_factory):
    """Round 1 holds VAT and a user's estimator, and round 2 Pseudo-Label. Both pass for quick rounds."""
    workspace = Workspace(tmp_path_factory.mktemp("methods"))
    add(workspace, "a", particles())
    with patch.object(runner, "start_workers", in_this_process([])):
        Audit(workspace, "a").run(Tuning.of("smoke", [], 0, "vat", MINE))
        Audit(workspace, "a").run(Tuning.of("smoke", ["pseudo_label", "control"], 0))
    rename(workspace, "smoke", "quick")
    return workspace


def rename(workspace, old, new):
    for column in ("tuning", "plan"):
        workspace.execute(f"UPDATE store.rounds SET {column} = replace({column}, ?, ?)", f'"{old}"', f'"{new}"')
    columns = "SELECT table_name, column_name FROM duckdb_columns() JOIN duckdb_tables() USING (table_oid, table_name)"
    for table, column in workspace.rows(f"{columns} WHERE column_name IN ('model', 'baseline')"):
        workspace.execute(f"UPDATE store.{table} SET {column} = ? WHERE {column} = ?", new, old)


def test_no_page_or_section_names_a_method():
    names = re.compile("|".join(re.escape(word) for name, it in METHODS.items() for word in (name, it.title)))
    files = [path for folder in ("spms/report", "spms/ui", "pages") for path in (ROOT / folder).rglob("*.py")]
    words = {path.name: set(re.findall(rf"\b(?:{names.pattern})\b", path.read_text("utf-8"))) for path in files}
    assert {name: found for name, found in words.items() if found} == {}


def test_a_round_speaks_of_its_own_method_and_of_the_users_estimator(two_methods):
    first, second = read_results(two_methods, "a")
    said = terminal.text(round_sections(first))
    assert "label minus itself without the pool is" in first.headline and "VAT minus its control is" in first.headline
    assert "With an adversarial weight of zero" in said and "VAT used a virtual adversarial loss" in said
    assert f"The estimator label was made by {MINE['label']} and was not tuned" in said
    assert "No-pool Pseudo-Label was the selected Pseudo-Label" in terminal.text(round_sections(second))
    assert not re.search("[Tt]eacher|Pseudo", said)
    tables = {heading: table for section in round_sections(first) for heading, table in section.tables.items()}
    f1 = tables["F1 as a table"].set_index("label")["label (model)"]
    assert set(f1.index) == {"dust", "salt", "soot"}
    assert f1.mean() == pytest.approx(first.scores.set_index("model")["macro_f1"]["label"])


def test_rounds_of_different_methods_are_never_set_side_by_side(two_methods):
    rounds = read_results(two_methods, "a")
    assert comparison.by_round(rounds) == []
    shown = {
        section.title: (set(figure.table["round"]), figure.draw(800).data["pair"].iloc[-1])
        for section in comparison.by_round(rounds, rounds[1].round)
        for figure in section.figures
    }
    assert shown == {
        "label on each test fold": ({1}, "label − No-pool label"),
        "VAT on each test fold": ({1}, "VAT − No-pool VAT"),
        "Pseudo-Label on each test fold": ({2}, "Pseudo-Label − No-pool Pseudo-Label"),
    }
    names = [figure.name for figure in report_figures(two_methods, "a")]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("outcome", "lead"),
    [
        ("helps", "mine scores higher with the unlabeled spectra than without them: mine minus itself without"),
        ("hurts", "mine scores lower with the unlabeled spectra"),
        ("same", "The unlabeled spectra have no practical effect on the score of mine"),
        ("unsure", "Whether the unlabeled spectra change the score of mine is inconclusive"),
    ],
)
def test_the_headline_of_a_users_estimator_speaks_of_the_pool_alone(outcome, lead):
    terms = Terms.of(Tuning.of(models=[], estimators={"mine": "a:b"}))
    assert verdicts.headline(against(mine_no_pool=outcome).assign(model="mine"), SCORES, terms, n_pool=9).startswith(
        lead
    )


def test_each_headline_rests_on_its_own_comparisons():
    mine, vat = against(mine_no_pool="hurts"), against(control="helps", twin="helps", no_pool="same")
    rows = pd.concat([mine.assign(model="mine"), vat.assign(model="vat")])
    said = verdicts.headline(rows, SCORES, Terms.of(Tuning.of(method="vat", estimators={"mine": "a:b"})), n_pool=9)
    assert said.startswith("mine scores lower")
    assert "Adversarial smoothing on the labeled spectra, not the unlabeled ones, puts VAT ahead of its control" in said


def test_a_round_whose_method_and_models_have_been_renamed_still_shows(two_methods, tmp_path):
    workspace = Workspace(shutil.copytree(two_methods.root, tmp_path / "workspace"))
    rename(workspace, "pseudo_label", "retired")
    pages = {stem: opened(stem) for stem in PAGES}
    assert pages["comparison"].title[0].value == "retired vs control"
    for stem in ("overview", "comparison", "curves", "protocol"):
        assert "retired" in text(pages[stem]) and not pages[stem].error, stem
    assert "retired used an added loss that this version of spms cannot describe" in report_html(workspace, "a")


@pytest.fixture
def queued(workspace, monkeypatch):
    """A dataset, whose jobs are queued and never run."""
    monkeypatch.setattr(queue, "start_job", lambda *args, **arguments: add_job(*args, arguments))
    add(workspace, "a", particles())
    return workspace


def test_the_dialogs_hand_the_chosen_method_to_their_jobs(queued):
    app = labeled(opened("overview").button, "Start tuning").click().run()
    labeled(app.button_group, "Models").set_value(["mean_teacher", "control", "svm"]).run()
    labeled(app.button_group, "Method").set_value("fixmatch").run()
    labeled(app.button, "Start").click().run()
    app = labeled(opened("studies").button, "Start a study").click().run()
    labeled(app.button_group, "Method").set_value("vat").run()
    labeled(app.button, "Start").click().run()
    tuning, study = map(own_arguments, list_jobs(queued))
    assert (tuning["method"], tuning["models"]) == ("fixmatch", ["fixmatch", "control", "twin", "no_pool", "svm"])
    assert study["method"] == "vat"


def test_a_page_offers_no_way_to_run_a_users_estimator(queued, trained):
    tuned = Audit(queued, "a").tune(Tuning.of("smoke", [], 0, estimators=MINE))
    app = opened("overview")
    assert app.sidebar.code[0].value == f"spms audit a --model label={MINE['label']}"
    assert [button.label for button in app.sidebar.button] == ["Start tuning", "Start a study"]
    assert "It leaves out label" in text(labeled(app.button, "Start tuning").click().run())
    freeze(queued, tuned)
    assert [button.label for button in opened("overview").sidebar.button] == ["Start a study"]


def test_without_a_pool_a_users_estimator_is_not_said_to_have_been_compared(workspace, trained):
    add(workspace, "a", particles(pool=0))
    Audit(workspace, "a").run(Tuning.of("quick", [], 0, estimators=MINE))
    (results,) = read_results(workspace, "a")
    assert results.headline.startswith("The pool is empty, so no unlabeled data was tested. label reaches")
    assert "it was fitted with no pool." in terminal.text(round_sections(results))
    assert "does not hold both label and itself without the pool" in text(opened("comparison"))
