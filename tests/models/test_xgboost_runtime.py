"""XGBoost beside a GPU that it may not be able to use, and beside another OpenMP runtime."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import xgboost

from spms import gpu
from spms.models import boosting, family, xgboost_runtime
from spms.models.base import Budget, Development

BUDGET = Budget(epochs=1, min_steps=1, boosting_rounds=4, trees=1)
ROWS = np.arange(200)
DATA = Development(np.random.default_rng(0).random((200, 8), np.float32), ROWS % 3, ROWS % 5, ROWS, 3)

without_gpu = pytest.mark.skipif(gpu.cuda_device() is not None, reason="this machine has a GPU")


def fit():
    return family("xgboost").fit(DATA, family("xgboost").default(BUDGET), [DATA.member(0, 0)], BUDGET)[0]


def python(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return subprocess.run([sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True)


@pytest.fixture
def card(monkeypatch):
    """The driver shows a card of 16 GB."""
    monkeypatch.setattr(gpu, "card_bytes", lambda _: 16 * 10**9)
    monkeypatch.delenv("SPMS_DEVICE", raising=False)
    xgboost_runtime._tried.cache_clear()
    yield
    xgboost_runtime._tried.cache_clear()


@without_gpu
def test_where_xgboost_falls_back_the_record_and_the_fit_are_the_cpus(card, monkeypatch):
    monkeypatch.setattr(boosting, "MAX_ROUND_ROWS", 100)
    assert family("xgboost").hardware() == {"xgboost device": "cpu"}
    beside_the_card = fit()
    monkeypatch.setenv("SPMS_DEVICE", "cpu")
    np.testing.assert_array_equal(beside_the_card.proba, fit().proba)


def test_a_card_that_it_was_not_built_for_is_left_alone(card, monkeypatch):
    refusal = xgboost.core.XGBoostError("cudaErrorNoKernelImageForDevice: no kernel image is available for execution")
    monkeypatch.setattr(xgboost, "train", Mock(side_effect=refusal))
    assert family("xgboost").hardware() == {"xgboost device": "cpu"}
    assert fit().proba.shape == (40, 3)


def test_a_card_that_is_only_full_does_not_move_the_fit(card, monkeypatch):
    monkeypatch.setattr(xgboost, "train", Mock(side_effect=xgboost.core.XGBoostError("CUDA error: out of memory")))
    with pytest.raises(ValueError, match="out of memory"):
        family("xgboost").hardware()


@pytest.mark.parametrize(("asked", "used"), [("", "cuda"), ("cpu", "cpu"), ("cuda:1", "cuda:1")])
def test_one_variable_places_xgboost_too(card, monkeypatch, asked, used):
    monkeypatch.setattr(xgboost, "train", lambda params, *_: params["device"])
    monkeypatch.setattr(xgboost_runtime, "device_of", str)
    monkeypatch.setenv("SPMS_DEVICE", asked)
    assert family("xgboost").hardware() == {"xgboost device": used}


@without_gpu
@pytest.mark.filterwarnings("ignore:.*GPU")
def test_a_fit_that_loses_its_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(boosting, "device", lambda: "cuda:0")
    with pytest.raises(RuntimeError, match="left cuda:0 for cpu"):
        fit()


@pytest.mark.skipif(gpu.cuda_device() is None, reason="needs a GPU")
def test_on_a_real_gpu_a_fit_repeats_on_the_recorded_device():
    np.testing.assert_array_equal(fit().proba, fit().proba)  # a fit checks its device against the record


def test_fitting_and_loading_start_no_second_thread():
    done = python(
        f"""
import psutil, runpy
module = runpy.run_path({__file__!r})
before = psutil.Process().num_threads()
module["fit"]()
print(psutil.Process().num_threads() - before)
""",
        SPMS_DEVICE="cpu",
    )
    assert done.stdout.split() == ["0"], done.stderr


def test_without_libomp_the_message_says_what_to_install():
    done = python(
        """
import ctypes
from spms.models import family
load = ctypes.cdll.LoadLibrary
ctypes.cdll.LoadLibrary = lambda path: load("libomp-is-absent" if "xgboost" in str(path) else path)
family("xgboost")
"""
    )
    message = done.stderr.splitlines()[-1]
    assert message.startswith("spms.errors.UserError") and "brew install libomp" in message
    assert "libomp-is-absent" in message
