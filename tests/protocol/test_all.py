"""The design that scores every unread label once."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import spms
from spms.api.asking import Asked
from spms.errors import UserError
from spms.methods.space import Range
from spms.models.logistic import Logistic
from spms.protocol import audit as steps
from spms.protocol import read
from spms.protocol.audit import Audit
from spms.protocol.outlook import recommendation, recommended
from spms.protocol.plan import Prospect, Tuning
from spms.protocol.rounds import fold_rows, freeze, list_rounds, outer_folds, sealed, unread
from spms.protocol.rounds import tested as rows_of
from spms.stats.forecast import Forecast
from spms.workspace.datasets import load_dataset
from tests.tables import add, particles

LOGISTIC = Tuning.of("smoke", ["logistic"], 0, design="all")
ARMS = Tuning.of("smoke", ["mean_teacher", "control"], 0, design="all")
PREDICTED = "SELECT model, seed, row, outer_fold, predicted, confidence FROM test_predictions ORDER BY ALL"


@pytest.fixture
def audit(workspace, trained):
    add(workspace, "a", particles())
    return Audit(workspace, "a")


class Stopped(Exception):
    pass


def stop_before_the_last_statement(audit, tuning, monkeypatch):
    def stop(*_):
        raise Stopped

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(read, "save_read", stop)
        audit.run(tuning)
    return list_rounds(audit.workspace, "a")[-1]


def test_every_unread_label_is_scored_once_and_spent(workspace, audit, caplog):
    first = audit.run(replace(LOGISTIC, design="fold"))
    second = audit.run(LOGISTIC)
    assert "all 240 unread labeled spectra, and spends them" in caplog.text
    scored = workspace.query("FROM test_predictions WHERE round = 2")
    assert sorted([*scored["row"], *fold_rows(workspace, first)]) == list(range(280))
    assert (second.n_test, scored["outer_fold"].nunique()) == (240, 6)
    assert workspace.rows("SELECT macro_f1 FROM scores WHERE round = 2")[0][0] == pytest.approx(
        f1_score(scored["label"], scored["predicted"], average="macro")
    )
    by_fold = [f1_score(own["label"], own["predicted"], average="macro") for _, own in scored.groupby("outer_fold")]
    assert workspace.query("FROM outer_scores")["macro_f1"].tolist() == pytest.approx(by_fold)
    assert not unread(workspace, load_dataset(workspace, "a")).any()
    add(workspace, "again", particles())
    with pytest.raises(UserError, match="only 0 of 280"):
        Audit(workspace, "again").run(LOGISTIC)


def test_groups_stay_whole_and_their_pool_rows_are_withheld(workspace, trained):
    add(workspace, "a", particles().assign(run=np.arange(340) // 3 % 35), group="run")
    current = (audit := Audit(workspace, "a")).run(LOGISTIC)
    run, folds = load_dataset(workspace, "a").particles["group"].to_numpy(), outer_folds(workspace, current)
    with audit._runner(current, steps.Lineup()) as runner:
        for fold, (rows, _, _) in zip(folds, runner._shared.parts, strict=True):
            assert (rows >= 280).any() and not set(run[rows_of([fold])]) & set(run[rows])
    assert len(folds) == 7


def test_scrambling_an_outer_folds_labels_changes_none_of_its_predictions(workspace, audit, monkeypatch, tmp_path):
    frozen = stop_before_the_last_statement(
        audit, Tuning.of("smoke", ["control", "logistic"], design="all"), monkeypatch
    )
    other = Audit(spms.Workspace(workspace.root.copy(tmp_path / "other")), "a")
    audit.read()

    dataset, rows = load_dataset(other.workspace, "a"), rows_of([outer_folds(workspace, frozen)[2]])
    labels = dataset.particles["label"].copy()
    labels.iloc[rows] = np.random.default_rng(0).permutation(labels.iloc[rows])
    scrambled = replace(dataset, particles=dataset.particles.assign(label=labels))
    assert (scrambled.y != dataset.y).sum() > 10
    for module in (steps, read, "spms.protocol.out_of_fold"):
        target = module if isinstance(module, str) else module.__name__
        monkeypatch.setattr(f"{target}.load_dataset", lambda *_: scrambled)
    other.read()

    before, after = workspace.query(PREDICTED), other.workspace.query(PREDICTED)
    same = (before == after).all(axis=1).groupby(before["outer_fold"]).all()
    assert same.to_dict() == {fold: fold == 3 for fold in range(1, 8)}


def test_nothing_shows_until_all_are_done_and_a_resumed_read_trains_nothing(workspace, audit, trained, monkeypatch):
    frozen = stop_before_the_last_statement(audit, Tuning.of("smoke", ["logistic"], design="all"), monkeypatch)
    assert (frozen.state, frozen.plan.models["logistic"].config) == ("frozen", {})
    assert frozen.plan.models["logistic"].space.keys() == Logistic().space(frozen.plan.budget).keys()
    for view in ("trials", "finalists", "settings", "development_scores", "curves", "scores", "outer_scores"):
        assert workspace.query(f"FROM {view}").empty, view
    assert sealed(workspace, load_dataset(workspace, "a"))[:280].all()
    with pytest.raises(UserError, match="has sealed every label"):
        audit.study("leakage", "smoke")
    add(workspace, "again", particles())
    with pytest.raises(UserError, match="another dataset has sealed every label"):
        Audit(workspace, "again").study("leakage", "smoke")

    with pytest.raises(UserError, match="frozen with the design 'all'"):
        spms.audit("a", design="fold", workspace=workspace)

    trained.clear()
    done = audit.run(Tuning.of("smoke"))
    assert not trained and not done.plan.previewed and len(workspace.query("FROM trials")) == 2
    assert replace(done.plan, models={}) == replace(frozen.plan, models={})


def test_a_job_that_was_stopped_before_the_freeze_is_resumed_as_it_was_asked(workspace, audit, monkeypatch):
    monkeypatch.setattr(Logistic, "fit", lambda *_: 1 / 0)
    with pytest.raises(UserError, match="ZeroDivisionError"):
        audit.run(asked := LOGISTIC.with_design(None, 0.05))
    assert Asked.of(*[None] * 5).tuning(list_rounds(workspace, "a"), reads=True) == asked


def test_nothing_is_spent_where_the_first_comparison_cannot_be_trained(workspace, audit, monkeypatch):
    monkeypatch.setattr(Logistic, "fit", lambda *_: np.linalg.inv(np.zeros((2, 2))))
    with pytest.raises(UserError, match="nothing was frozen or spent"):
        audit.run(LOGISTIC)
    assert unread(workspace, load_dataset(workspace, "a")).sum() == 280


def test_a_frozen_plan_with_an_estimator_stands(workspace, trained, monkeypatch):
    add(workspace, "a", particles(70))
    mine = Tuning.of("smoke", [], 0, estimators={"mine": "tests.protocol.test_estimators:watched"}, design="all")
    frozen = stop_before_the_last_statement(audit := Audit(workspace, "a"), mine, monkeypatch)
    done = audit.run(mine.with_design("fold", 0.2))
    assert (done.id, done.design, done.plan.margin) == (frozen.id, "all", 0.01)


def test_a_plan_whose_search_spaces_have_changed_is_withdrawn(workspace, audit, monkeypatch):
    stop_before_the_last_statement(audit, Tuning.of("smoke", ["logistic"], design="all"), monkeypatch)
    monkeypatch.setattr(Logistic, "space", lambda *_: {"C": Range(1, 2)})
    with pytest.raises(UserError, match="withdrawn"):
        audit.read()
    assert not list_rounds(workspace, "a") and unread(workspace, load_dataset(workspace, "a")).sum() == 280


def test_it_replays_classifies_and_reports(workspace, audit, tmp_path):
    audit.run(ARMS)
    replayed = spms.replay("a", workspace=workspace)
    assert replayed.exact and replayed.runs.groupby("outer_fold").size().tolist() == [20] * 7
    with pytest.warns(UserWarning, match="smoke model"):
        assert len(spms.classify_spectra("a", particles(30, pool=0, seed=1), workspace=workspace)) == 30
    spms.write_report("a", report := tmp_path / "report.html", workspace=workspace)
    said = report.read_text(encoding="utf-8")
    assert "the 280 labeled spectra in which" in said and "dealt to 7 stratified outer folds" in said
    folds = spms.table("a", "v1-outer-folds", workspace=workspace)
    assert folds["setting"].tolist() == [*(f"Outer fold {k}" for k in range(1, 8)), "All together"]


def test_a_draft_can_be_frozen_under_either_design_and_reuses_its_fits(workspace, audit, trained):
    draft = audit.tune(Tuning.of("smoke", ["logistic"]))
    assert [(each.n_test, each.n_groups) for each in draft.plan.prospects.values()] == [(40, 40), (280, 280)]
    trained.clear()
    freeze(workspace, draft, draft.plan.chosen("all", 0.03))
    done = audit.read()
    assert (done.design, done.plan.margin, done.tuning.margin) == ("all", 0.03, 0.03)
    assert done.plan.previewed
    assert done.plan.models["logistic"].config == draft.plan.models["logistic"].config
    assert all(task.keep for task in trained if task.outer == 0)


@pytest.mark.parametrize(
    ("fold", "every", "design", "words"),
    [
        (0.005, 0.002, "fold", "one fold is enough"),
        (0.009, 0.004, "all", "can decide at this margin"),
        (None, 0.004, "all", "can decide at this margin"),
        (0.08, 0.03, "all", "takes a margin of about 0.050"),
    ],
)
def test_the_design_that_can_decide_is_recommended(audit, fold, every, design, words):
    prospects = {"fold": Prospect(40, 40, 5, fold), "all": Prospect(280, 280, 5, every)}
    plan = replace(audit.tune(LOGISTIC).plan, tuning=Tuning.of("quick"), prospects=prospects)
    assert recommended(plan) == design and words in recommendation(plan)


def test_only_the_first_comparison_gets_more_seeds(workspace, audit, monkeypatch):
    monkeypatch.setattr(Forecast, "seeds_for", lambda *_: 10)
    monkeypatch.setattr(Tuning, "smoke", False)
    audit.run(Tuning.of("smoke", ["mean_teacher", "control", "plain"], 0, margin=0.05))
    seeds = dict(workspace.rows("SELECT model, seeds FROM scores"))
    assert "was set to ±0.05" in spms.verdict("a", workspace=workspace)
    assert seeds == {"mean_teacher": 10, "control": 10, "twin": 10, "no_pool": 10, "plain": 5}
    score = dict(workspace.rows("SELECT model, macro_f1 FROM scores"))
    ((difference,),) = workspace.rows("SELECT difference FROM comparisons WHERE baseline = 'plain'")
    assert difference == pytest.approx(score["control"] - score["plain"])


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_headline_says_when_no_model_beats_guessing(workspace, trained, shuffled):
    table = particles(pool=0)
    add(workspace, "a", table.assign(label=np.random.default_rng(0).permutation(table["label"])) if shuffled else table)
    said = spms.audit("a", models="logistic", trials=0, workspace=workspace).verdict
    assert ("beat guessing, which gives a macro-F1 of up to 0.33" in said) == shuffled


def test_the_margin_is_frozen_with_the_plan(workspace, audit):
    spms.tune("a", preset="smoke", models="logistic", trials=0, margin=0.05, workspace=workspace)
    spms.audit("a", workspace=workspace)
    assert json.loads(spms.sql("SELECT plan FROM ledger", workspace=workspace)["plan"][0])["margin"] == 0.05
    with pytest.warns(UserWarning, match="frozen with other settings"):
        spms.audit("a", margin=0.2, workspace=workspace)
    with pytest.raises(UserError, match="read, on one test fold"):
        spms.audit("a", design="all", workspace=workspace)


@pytest.mark.parametrize("margin", [0, -0.01, 1, float("nan"), "0.01", pd.NA])
def test_a_margin_out_of_range_is_refused_before_anything_is_sealed(workspace, audit, margin):
    with pytest.raises(UserError, match="margin is a difference"):
        spms.audit("a", margin=margin, workspace=workspace)
    assert not list_rounds(workspace, "a")
