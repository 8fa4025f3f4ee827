"""Which method and whose code a round gets."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.linear_model import LogisticRegression

import spms
from spms.api.asking import Asked
from spms.cli import main
from spms.protocol.plan import Tuning
from tests.small import small_workspace
from tests.tables import add, particles

OWN = """
from sklearn.naive_bayes import GaussianNB
from sklearn.semi_supervised import SelfTrainingClassifier

def make():
    return SelfTrainingClassifier(GaussianNB())
"""


@pytest.mark.parametrize(
    ("models", "method", "expected"),
    [
        (None, None, Tuning.of("full", ["vat", "control", "svm"], 3)),
        (None, "fixmatch", Tuning.of("full", ["fixmatch", "control", "svm"], 3)),
        (None, "mean_teacher", Tuning.of("full", ["mean_teacher", "control", "svm"], 3)),
        ("all", None, Tuning.of("full", None, 3, "vat")),
        ("control,twin", None, Tuning.of("full", ["vat", "control"], 3)),
        ("svm", None, Tuning.of("full", ["svm"], 3)),
        ("svm", "mean_teacher", Tuning.of("full", ["mean_teacher", "control", "svm"], 3)),
        ("fixmatch,control", None, Tuning.of("full", ["fixmatch", "control"], 3)),
    ],
)
def test_what_is_left_out_comes_from_the_unread_round(models, method, expected):
    unread = SimpleNamespace(state="sealed", tuning=Tuning.of("full", ["vat", "control", "svm"], 3))
    assert Asked.of(None, models, None, method, None).tuning([unread], reads=True) == expected


@pytest.mark.parametrize(
    "flags", ["--method vat", "--models vat,control", "--method mean_teacher", "--model mine=absent:make"]
)
def test_a_round_that_did_not_audit_it_is_no_answer(tmp_path_factory, tmp_path, capsys, monkeypatch, flags):
    monkeypatch.setattr(sys, "path", [*sys.path])
    lab = small_workspace(tmp_path_factory, tmp_path / "workspace")
    assert main(["audit", "lab", *flags.split()]) == 1
    said = capsys.readouterr()
    assert not said.out and "--new-round" in said.err and len(lab.rows("FROM ledger")) == 1


def test_an_estimator_runs_only_where_the_caller_names_it(workspace, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    Path("own_estimator.py").write_text(OWN)
    add(workspace, "a", particles())
    assert main(["tune", "a", "--model", "mine=own_estimator:make", "--model", "logistic", "--trials", "0"]) == 0
    trained.clear()
    for flags in (["audit"], ["tune"], ["audit", "--models", "logistic"], ["audit", "--model", "mine=other:make"]):
        assert main([*flags, "a"]) == 1 and "--model mine=own_estimator:make" in capsys.readouterr().err
    assert not trained and workspace.rows("SELECT state FROM ledger") == [("sealed",)]
    result = spms.audit("a", estimators={"mine": "own_estimator:make"})
    assert set(result.scores["model"]) == {"mine", "mine_no_pool", "logistic"}
    assert spms.audit("a", estimators={"mine": sys.modules["own_estimator"].make}).text == result.text
    assert main(["audit", "a"]) == 0 and capsys.readouterr().out == f"{result.text}\n"


def test_tuning_with_other_models_drops_an_estimator():
    unread = SimpleNamespace(state="sealed", tuning=Tuning.of(estimators={"mine": "gone:make"}))
    assert Asked.of(None, "svm", None, None, None).tuning([unread], reads=False) == Tuning.of(models=["svm"])


def test_a_corrected_estimator_replaces_one_whose_tuning_failed():
    unread = SimpleNamespace(state="sealed", plan=None, tuning=Tuning.of(models=["svm"], estimators={"a": "my:broken"}))
    asked = Asked.of(None, None, None, None, {"b": "my:mended"})
    assert asked.tuning([unread], reads=True) == Tuning.of(models=["svm"], estimators={"b": "my:mended"})


@pytest.mark.parametrize("factory", [lambda: LogisticRegression(), LogisticRegression()])
def test_a_factory_without_a_name_is_refused(factory):
    with pytest.raises(spms.UserError, match="found by its name"):
        spms.audit("a", estimators={"mine": factory})


@pytest.mark.parametrize("flags", ["--model my.module:make", "--model a=b:c --model a=d:e"])
def test_each_estimator_needs_its_own_name(capsys, flags):
    assert main(["audit", "a", *flags.split()]) == 1 and "a name of its own" in capsys.readouterr().err
