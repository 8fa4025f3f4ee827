"""Compared models get the same draws and the same labels; a plan made otherwise is described as it was."""

import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spms.cli import main
from spms.models import Lineup, family
from spms.protocol import tune
from spms.protocol.audit import Audit
from spms.protocol.plan import PRESETS, PlannedFit, Tuning
from spms.protocol.rounds import list_rounds
from spms.protocol.search import Search
from spms.report.methods import methods_paragraph
from spms.report.results import Results
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import StoredFit, load_states
from tests.tables import add, particles

BUDGET = PRESETS["smoke"].budget


def test_mean_teacher_always_brings_its_twin_and_itself_without_the_pool():
    assert Tuning.of(models=["control", "mean_teacher"]).models == ("mean_teacher", "control", "twin", "no_pool")


@pytest.mark.parametrize("pair", Tuning.of().matched)
def test_a_round_gives_matched_models_the_same_settings_in_each_trial(audited, pair):
    query = "SELECT config FROM trials WHERE model = ? ORDER BY trial"
    method, control = (pd.DataFrame(json.loads(text) for (text,) in audited.rows(query, model)) for model in pair)
    shared = list(family(pair[1]).space(BUDGET))
    assert len(method) == 2 and method[shared].equals(control[shared])


def test_under_tpe_the_arms_share_their_draws_steer_them_alike_and_are_not_pruned(workspace, monkeypatch):
    monkeypatch.setattr(Search, "_curve", lambda *_: [0.5])
    monkeypatch.setattr("spms.protocol.search.save_trial", lambda *_, **__: None)
    shared = list(family("control").space(BUDGET))

    def draws(**likes):
        """Each arm's score is its noise level, times how much it likes noise."""

        async def fit(model, config, members, budget, prune_below):
            assert prune_below == ()
            return [StoredFit("key", [config["noise"] * likes[model]], False, 0.0, [])]

        runner = SimpleNamespace(
            workspace=workspace, lineup=Lineup(), fit=fit, score=lambda _, records: records[0].scores[0]
        )
        method, control = (Search(runner, "r", model, BUDGET, {}) for model in ("mean_teacher", "control"))
        asyncio.run(method.run(12, [object()], seed=1, beside=[control]))
        found = [pd.DataFrame(trial.config for trial in search.trials) for search in (method, control)]
        assert found[0][shared].equals(found[1][shared]) and not found[1]["consistency_weight"].any()
        return found[0]

    first = draws(mean_teacher=1, control=-2)
    assert first.equals(draws(mean_teacher=-2, control=1))
    assert not first.equals(draws(mean_teacher=1, control=1))


def test_every_reporting_fit_has_all_labels_and_the_length_that_development_chose(audited):
    current = list_rounds(audited, "demo")[0]
    reported = "FROM (SELECT model, unnest(fit_keys) AS key FROM store.scores) JOIN store.fits USING (key)"
    assert audited.rows(f"SELECT DISTINCT fold {reported}") == [(None,)]
    epochs = dict(audited.rows(f"SELECT model, max(epoch) {reported} JOIN store.epochs USING (key) GROUP BY model"))
    assert epochs == {model: current.plan.models[model].length for model in epochs} and len(epochs) == 6
    for model in epochs:
        curve = audited.query("SELECT epoch, avg(val_macro_f1) AS f1 FROM curves WHERE model = ? GROUP BY 1", model)
        assert curve.set_index("epoch")["f1"][epochs[model]] == pytest.approx(curve["f1"].max())
    (state,) = load_states(audited, audited.rows(f"SELECT key {reported} WHERE model = 'xgboost'")[0][0])
    assert state["class_sizes"].sum() == current.n_development


def test_the_frozen_length_ends_the_reporting_fits_and_those_behind_their_safeguards(workspace, trained, monkeypatch):
    monkeypatch.setattr(tune, "best_checkpoint", lambda _: 2)
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    audit.tune(tuning := Tuning.of("smoke", ["plain", "xgboost"], 0))
    trained.clear()
    audit.run(tuning)
    ends = {
        (task.model, len(member.split.scored) > 0, task.config.get("epochs", task.budget.boosting_rounds))
        for task in trained
        for member in task.members
    }
    assert ends == {(model, scored, 2) for model in ("plain", "xgboost") for scored in (False, True)}
    assert not any(len(member.split.checkpoint) for task in trained for member in task.members)


def test_the_length_is_where_the_mean_curve_peaks_last():
    runs = [[0.25, 1.0, 0.5, 0.5, 0.25], [0.25, 0.25, 0.75, 0.75, 0.75], [0.5, 0.75]]
    curves = pd.concat(
        pd.DataFrame({"key": "k", "member": member, "epoch": np.arange(len(run)) + 1, "val_macro_f1": run})
        for member, run in enumerate(runs)
    )
    assert tune.best_checkpoint(curves) == 4


def test_a_frozen_plan_of_the_first_revision_is_read_replayed_and_described_as_it_was(workspace, trained, monkeypatch):
    held_out = [PlannedFit(seed, seed) for seed in range(5)]
    current_members = tune.development_members
    add(workspace, "a", particles())
    tuning = Tuning("smoke", ("mean_teacher", "control", "xgboost", "ensemble"), 0)
    with monkeypatch.context() as earlier:
        earlier.setattr(tune, "development_members", lambda model: held_out + current_members(model)[5:])
        plan = Audit(workspace, "a").tune(tuning).plan
    models = {m: replace(p, members=tuple(held_out)) if p.length else p for m, p in plan.models.items()}
    stored = json.loads(replace(plan, models=models).to_json())
    del stored["revision"]
    for planned in stored["models"].values():
        del planned["length"]
    workspace.execute("UPDATE store.rounds SET plan = ?, state = 'frozen'", json.dumps(stored))

    results = Results(workspace, Audit(workspace, "a").read())
    assert results.round.tuning == results.round.plan.tuning == tuning
    assert set(results.scores["model"]) == set(tuning.models)
    assert main(["replay", "a"]) == 0
    methods = methods_paragraph(load_dataset(workspace, "a"), results.round, results.scores)
    assert "XGBoost were fitted with 5 seeds on 4 inner folds" in methods and "frozen too" not in methods
    assert results.comparisons["verdict"].isna().all()

    workspace.execute("""UPDATE store.rounds SET tuning = json_merge_patch(tuning, '{"preset": "quick"}')""")
    shown = Results(workspace, list_rounds(workspace, "a")[0]).comparisons.set_index("model")
    assert "XGBoost trained on a fifth fewer labels" in shown["note"]["ensemble"]
    assert shown.index[shown["verdict"].isna()].tolist() == ["ensemble"]
    assert workspace.rows("SELECT model FROM comparisons WHERE verdict IS NULL") == [("ensemble",)]
