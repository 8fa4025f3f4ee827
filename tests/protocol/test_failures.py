"""A fit that fails by itself is recorded, and the job goes on. Any other error stops the job."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from spms.classify.model import load_model
from spms.cli import main
from spms.errors import UserError
from spms.models.forest import Forest
from spms.models.networks import SemiSupervised
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import freeze
from spms.report.html import report_html
from spms.ui.shell import PAGES
from tests.tables import add, particles
from tests.ui.test_shell import opened, text


def overflow(*_):
    raise FloatingPointError("the network overflowed")


def scored(workspace):
    return {model for (model,) in workspace.rows("SELECT model FROM scores")}


def test_a_model_that_never_trains_is_left_out_of_the_plan(workspace, trained, monkeypatch):
    monkeypatch.setattr(SemiSupervised, "fit", overflow)
    add(workspace, "a", particles())
    Audit(workspace, "a").run(Tuning.of("smoke", ["twin", "control", "logistic"]))
    assert scored(workspace) == {"control", "logistic"}
    failures = dict(workspace.rows("SELECT model, error FROM failures"))
    assert set(failures) == {"mean_teacher", "twin", "no_pool"}
    assert "FloatingPointError" in failures["mean_teacher"]
    assert "Mean Teacher could not be trained" in report_html(workspace, "a")


def test_one_diverging_reporting_seed_costs_its_model_and_not_the_read(workspace, trained, monkeypatch):
    fit = Forest.fit

    def diverging(self, data, config, members, *rest):
        fits = fit(self, data, config, members, *rest)
        return [replace(fits[0], proba=np.full((1, 3), np.nan))] if members[0].seed == 3 else fits

    monkeypatch.setattr(Forest, "fit", diverging)
    add(workspace, "a", particles())
    read = Audit(workspace, "a").run(Tuning.of("smoke", ["forest", "logistic"]))
    assert scored(workspace) == {"logistic"} and "diverged" in read.failures["forest"]
    assert load_model(workspace, "a").name == "logistic"
    assert "Random forest could not be trained" in report_html(workspace, "a")


def test_where_nothing_trains_no_fold_is_spent(workspace, trained, monkeypatch):
    monkeypatch.setattr(Forest, "fit", overflow)
    add(workspace, "a", particles())
    with pytest.raises(UserError, match="No model could be trained"):
        Audit(workspace, "a").run(Tuning.of("smoke", ["forest"]))
    assert workspace.rows("SELECT state FROM ledger") == [("sealed",)]


def test_a_study_goes_on_without_an_arm_that_fails(workspace, trained, monkeypatch):
    monkeypatch.setattr("spms.models.boosting.Boosting.fit", overflow)
    add(workspace, "a", particles())
    Audit(workspace, "a").study("labels", "smoke")
    assert len(workspace.rows("FROM label_budgets")) == 5
    assert "XGBoost (5 a class) could not be trained" in workspace.rows("SELECT notes FROM studies")[0][0]

    monkeypatch.setattr(SemiSupervised, "fit", overflow)
    with pytest.raises(UserError, match="Nothing is left to compare"):
        Audit(workspace, "a").study("labels", "quick")


def test_a_frozen_plan_of_which_nothing_trains_goes_back_to_tuning(workspace, trained, monkeypatch):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    freeze(workspace, tuned := audit.tune(Tuning.of("smoke", ["forest"])))
    monkeypatch.setattr(Forest, "fit", overflow)
    with pytest.raises(UserError, match="stays sealed"):
        audit.read()
    assert workspace.rows("SELECT model FROM failures") == [("forest",)]
    assert audit.run(Tuning.of("smoke", ["ensemble"])).id == tuned.id
    assert "No model of this round has a search" in report_html(workspace, "a")


def test_every_page_draws_after_mean_teacher_failed_in_the_read(workspace, trained, monkeypatch):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    freeze(workspace, audit.tune(Tuning.of("smoke", ["mean_teacher", "control", "plain"])))
    monkeypatch.setattr(SemiSupervised, "fit", overflow)
    audit.read()
    told = {stem for stem in PAGES if "Mean Teacher could not be trained" in text(opened(stem))}
    assert told == {"overview", "comparison", "tuning", "protocol"}


@pytest.mark.parametrize(
    "fault",
    [
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("Found no NVIDIA driver on your system."),
        ValueError("cudaErrorDevicesUnavailable: CUDA-capable device(s) is/are busy or unavailable"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        MemoryError(),
        OSError("Stale file handle"),
        TypeError("Tree.__cinit__() takes exactly 4 positional arguments (3 given)"),
        AttributeError("module 'numpy' has no attribute 'trapz'"),
        KeyError("nodes"),
        ValueError("node array from the pickle has an incompatible dtype"),
        ZeroDivisionError("division by zero"),
    ],
    ids=lambda fault: type(fault).__name__,
)
def test_an_error_that_is_not_the_fits_own_stops_the_read_and_spends_no_fold(workspace, trained, monkeypatch, fault):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    freeze(workspace, audit.tune(Tuning.of("smoke", ["forest", "logistic"], 0)))
    with monkeypatch.context() as broken, pytest.raises(UserError, match="A worker could not train"):
        broken.setattr(Forest, "fit", Mock(side_effect=fault))
        audit.read()
    assert workspace.rows("SELECT state FROM ledger") == [("frozen",)]
    audit.read()
    assert scored(workspace) == {"forest", "logistic"}


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_an_audit_with_a_broken_library_exits_with_an_error(workspace, trained, monkeypatch, capsys, method):
    monkeypatch.setattr(Forest, method, lambda: None)
    add(workspace, "a", particles())
    assert main(["audit", "a", "--preset", "smoke", "--models", "forest,logistic"]) == 1
    assert "could not train Random forest (TypeError" in capsys.readouterr().err
    assert workspace.rows("SELECT state FROM ledger") == [("sealed",)]
    assert workspace.rows("FROM failures") == []


def test_a_mistyped_precision_is_named(workspace, trained, monkeypatch):
    monkeypatch.setenv("SPMS_PRECISION", "bf16")
    add(workspace, "a", particles())
    with pytest.raises(UserError, match=r"precision must be one of .* got 'bf16'"):
        Audit(workspace, "a").tune(Tuning.of("smoke", ["plain"]))
