"""A round's arms, comparisons and studies follow from its method."""

import json

import pytest

from spms import __version__
from spms.classify.model import import_model, load_model, model_bytes
from spms.errors import UserError
from spms.methods import METHODS
from spms.models import MODELS
from spms.protocol.audit import Audit
from spms.protocol.outlook import outlook
from spms.protocol.plan import Tuning
from spms.protocol.rounds import freeze, list_rounds
from spms.workspace.datasets import load_dataset
from tests.tables import add, particles


@pytest.mark.parametrize(
    ("asked", "method", "models"),
    [
        ({"models": ["vat"]}, "vat", "vat twin no_pool"),
        ({"models": ["xgboost"], "method": "fixmatch"}, "fixmatch", "fixmatch control twin no_pool xgboost"),
        ({"models": ["twin"]}, "mean_teacher", "mean_teacher twin no_pool"),
        ({"models": ["svm"]}, "mean_teacher", "svm"),
        ({"models": [], "estimators": {"mine": "a.b:c"}}, "mean_teacher", "mine mine_no_pool"),
    ],
)
def test_a_request_is_completed_once(asked, method, models):
    tuning = Tuning.of(**asked)
    assert (tuning.method, tuning.models) == (method, tuple(models.split()))
    assert Tuning.of(**vars(tuning)) == tuning


@pytest.mark.parametrize("method", [None, *METHODS])
def test_by_default_a_round_holds_one_method_and_every_other_model(method):
    assert set(MODELS) - set(Tuning.of(method=method).models) == set(METHODS) - {method or "mean_teacher"}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"method": "fix_match"}, "no method 'fix_match'. Choose from: mean_teacher"),
        ({"models": ["vat", "fixmatch"]}, "one method"),
        ({"models": ["mean_teacher"], "method": "vat"}, "vat and mean_teacher were both"),
    ],
)
def test_a_round_has_one_known_method(asked, message):
    with pytest.raises(UserError, match=message):
        Tuning.of(**asked)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "mean_teacher"])
def test_a_method_meets_its_own_control_twin_and_itself_without_the_pool(workspace, trained, method):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    plan = audit.run(Tuning.of("smoke", [method, "control"], 0)).plan
    compared = workspace.rows("SELECT model, baseline FROM comparisons")
    assert compared == [(method, "control"), (method, "twin"), (method, "no_pool")]
    configs = {model: planned.config for model, planned in plan.models.items()}
    assert configs["control"] == configs["twin"] == configs[method] | METHODS[method].off != configs[method]
    assert configs["no_pool"] == configs[method] | {"use_pool": False}
    assert {task.lineup.method for task in trained} == {method}
    curves = dict(workspace.rows("SELECT model, sum(cross_entropy) FROM curves GROUP BY model"))
    assert curves["control"] == pytest.approx(curves["twin"], rel=1e-12) and curves["twin"] != curves[method]
    for name in (method, "control"):  # each classifies as it was scored, also from its file
        model = import_model(workspace, name, model_bytes(load_model(workspace, "a", name)))
        scored = workspace.query("FROM test_predictions WHERE model = ? AND seed = 0", name)
        proba = model.proba(load_dataset(workspace, "a").dense(scored["row"].to_numpy()))
        assert [model.classes[k] for k in proba.argmax(axis=1)] == scored["predicted"].tolist()


def test_a_frozen_plan_is_not_read_as_the_answer_about_another_method(workspace, trained):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    freeze(workspace, audit.tune(Tuning.of("smoke", ["logistic"], 0)))
    with pytest.raises(UserError, match="frozen plan for Mean Teacher"):
        audit.run(Tuning.of("smoke", method="vat"))
    assert list_rounds(workspace, "a")[0].state == "frozen"


def test_a_plan_loads_and_is_read_without_a_model_that_has_since_been_renamed(workspace, trained):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    freeze(workspace, audit.tune(Tuning.of("smoke", ["logistic", "forest"], 0)))
    renamed = (
        "UPDATE store.rounds SET plan = replace(plan, 'forest', 'bush'), tuning = replace(tuning, 'forest', 'bush')"
    )
    workspace.execute(renamed)
    current = audit.read()
    assert current.tuning.models == ("bush", "logistic") and "bush" in outlook(current.plan) + str(current.failures)
    assert workspace.rows("SELECT model FROM scores") == [("logistic",)]


def test_a_replay_that_differs_names_the_version_that_trained_the_round(workspace, trained):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    audit.run(Tuning.of("smoke", ["control"], 0))
    workspace.execute("UPDATE store.epochs SET val_macro_f1 = val_macro_f1 / 2")

    def said(version):
        patch = json.dumps({"spms": version})
        workspace.execute("UPDATE store.fits SET environment = json_merge_patch(environment, ?)", patch)
        workspace.execute("UPDATE store.rounds SET plan = json_merge_patch(plan, ?)", f'{{"environment": {patch}}}')
        audit.replay()
        return workspace.rows("SELECT DISTINCT exact, environment_change FROM replays")

    assert said(__version__) == [(False, "")]
    ((_, change),) = said("0.0.7")
    assert change.startswith("spms was 0.0.7") and "only spms 0.0.7, which trained this round, can replay" in change


def test_the_ladder_of_another_method_has_the_same_rungs_below_its_own_term(workspace, trained):
    add(workspace, "a", particles())
    found = {}
    for method in ("mean_teacher", "vat"):
        Audit(workspace, "a").study("recipe", "smoke", method=method)
        found[method] = workspace.query("SELECT setting, model, macro_f1 FROM study_results")
    assert found["vat"]["model"].tolist() == ["plain", *["control"] * 3, *["vat"] * 3]
    assert found["vat"]["setting"][5] == "The pool (VAT)"
    assert found["vat"][:4].equals(found["mean_teacher"][:4])
