import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save

from spms.classify.model import import_model, load_model, model_bytes
from spms.cli import main
from spms.data.simulate import simulate
from spms.errors import UserError
from spms.jobs.workers import Placement
from spms.models.transforms import transform
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import TEST, list_rounds, open_round, stored_folds
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.models import imported_models
from tests.tables import add, particles


@pytest.fixture(scope="module")
def model(audited):
    return load_model(audited, "demo")


def fold_of(workspace, current):
    folds = stored_folds(workspace, current)
    return folds.loc[folds["fold"] == TEST, "row"].to_numpy()


def n_shown(model, x):
    return int(((transform(x, "sqrt") @ model.reference.examples.T).max(axis=1) > 1 - 1e-6).sum())


@pytest.mark.parametrize("name", Tuning.of("smoke").models)
def test_classify_gives_the_scored_labels_also_after_an_import(audited, workspace, name):
    scored = audited.query("FROM test_predictions WHERE model = ? AND seed = 0", name)
    x = load_dataset(audited, "demo").dense(scored["row"].to_numpy())
    original = load_model(audited, "demo", name)
    judged = original.judge(x)
    assert np.array(original.classes)[judged.proba.argmax(axis=1)].tolist() == scored["predicted"].tolist()
    assert judged.candidates[np.arange(len(x)), judged.proba.argmax(axis=1)].all()

    import_model(workspace, "../a/b", model_bytes(original))
    again = load_model(workspace, "../a/b").judge(x)
    assert all(np.array_equal(value, getattr(again, field)) for field, value in vars(judged).items())
    assert list(imported_models(workspace)) == ["../a/b"]


def test_the_default_is_the_ensemble_and_its_plan_claims_no_trials(audited, model):
    plan = list_rounds(audited, "demo")[0].plan
    assert (model.name, model.uses_absolute_intensity) == ("ensemble", False)
    assert (plan.models["ensemble"].trials, len(plan.models["ensemble"].members)) == (0, 5)
    assert plan.comparisons[-1] == ("ensemble", "xgboost")
    assert audited.rows("SELECT dev_optimistic FROM scores WHERE model = 'ensemble'") == [(False,)]


def test_calibration_mends_an_undertrained_network(audited):
    scored = audited.query("FROM test_predictions WHERE model = 'control' AND seed = 0")
    proba = load_model(audited, "demo", "control").proba(load_dataset(audited, "demo").dense(scored["row"].to_numpy()))
    accuracy = (scored["label"] == scored["predicted"]).mean()
    assert abs(proba.max(axis=1).mean() - accuracy) < 0.15 < accuracy - scored["confidence"].mean()


def test_a_long_input_is_judged_as_its_rows_are(audited, model):
    x = load_dataset(audited, "demo").dense(np.arange(700))
    long, short = model.judge(np.tile(x, (3, 1))), model.judge(x)
    assert long.proba == pytest.approx(np.tile(short.proba, (3, 1)), abs=1e-4)
    assert np.array_equal(long.unknown, np.tile(short.unknown, 3))


def test_examples_hold_no_test_spectrum_and_none_that_is_sealed_later(audited, model, tmp_path):
    workspace = Workspace(shutil.copytree(audited.root, tmp_path / "copy"))
    dataset = load_dataset(workspace, "demo")
    assert n_shown(model, dataset.dense(fold_of(workspace, list_rounds(workspace, "demo")[0]))) == 0
    import_model(workspace, "earlier", model_bytes(model))
    sealed = dataset.dense(fold_of(workspace, open_round(workspace, "demo")))
    assert n_shown(model, sealed) == len(sealed)
    assert [n_shown(load_model(workspace, name), sealed) for name in ("demo", "earlier")] == [0, 0]


def test_the_ensemble_alone_on_two_small_classes(workspace):
    table = particles(120, pool=0)
    add(workspace, "a", table[table["label"] != "soot"])
    Audit(workspace, "a", placement=Placement(1)).run(Tuning.of("smoke", ["ensemble"]))
    model = load_model(workspace, "a")
    judged = model.judge(np.array([[100, *[20] * 7], [20, 100, *[20] * 6], [*[0] * 6, 5, 5]], float))
    assert judged.proba[:2].argmax(axis=1).tolist() == [0, 1]
    assert judged.unknown.tolist() == [False, False, True]


def test_the_commands_move_a_model(audited, tmp_path):
    spectra, file = tmp_path / "new.csv", tmp_path / "demo.safetensors"
    simulate(seed=1, labeled=100, unlabeled=200)[1].to_csv(spectra, index=False)
    first = ["--workspace", str(audited.root)]
    assert main([*first, "model", "export", "demo", "--out", str(file)]) == 0
    assert main(["model", "import", "lab", str(file)]) == 0
    assert main([*first, "classify", "demo", str(spectra), "--out", str(tmp_path / "a.csv")]) == 0
    assert main(["classify", "lab", str(spectra), "--out", str(tmp_path / "b.csv")]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), pd.read_csv(tmp_path / "b.csv"), check_exact=True)


def flipped(data):
    return data[:-100] + bytes([data[-100] ^ 1]) + data[-99:]


DAMAGE = {
    "empty": (lambda model: b"", "not a whole model file"),
    "pickle": (lambda model: pickle.dumps({"weights": [1.0]}), "not a whole model file"),
    "foreign": (lambda model: save({"weight": np.ones(3)}), "not a whole model file"),
    "cut short": (lambda model: model_bytes(model)[:-10], "not a whole model file"),
    "newer": (lambda model: save({}, {"spms_model": json.dumps({"format": 3, "sha256": ""})}), "Upgrade spms"),
    "one bit": (lambda model: flipped(model_bytes(model)), "checksum"),
    "renamed class": (lambda model: model_bytes(model).replace(model.classes[0][:3].encode(), b"xyz", 1), "checksum"),
    "other kind": (lambda model: model_bytes(replace(model, name="os:system")), "unknown kind"),
    "lost class": (lambda model: model_bytes(replace(model, classes=model.classes[1:])), "do not match"),
    "no weights": (lambda model: model_bytes(replace(model, state={})), "cannot classify"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_file_is_refused_and_changes_nothing(workspace, model, damage):
    make, message = DAMAGE[damage]
    with pytest.raises(UserError, match=message):
        import_model(workspace, "lab", make(model))
    assert list(imported_models(workspace)) == []
    assert not list(workspace.root.rglob("*.safetensors"))


def test_names_are_checked(workspace, model):
    add(workspace, "mine", particles())
    import_model(workspace, "lab", model_bytes(model))
    for name, message in {"mine": "A dataset named", "lab": "An imported model named", " ": "printable"}.items():
        with pytest.raises(UserError, match=message):
            import_model(workspace, name, model_bytes(model))
    assert len(list(workspace.root.rglob("*.safetensors"))) == 1
    with pytest.raises(UserError, match="holds only ensemble of round 1"):
        load_model(workspace, "lab", "control")
