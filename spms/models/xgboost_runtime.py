"""XGBoost as this machine can run it: whether its library loads, and where it can train."""

import json
import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from spms.errors import UserError
from spms.gpu import cuda_device

if sys.platform == "darwin":
    import torch  # noqa: F401 (it brings a second libomp, and crashes if XGBoost's was loaded first: dmlc/xgboost#11500)

try:
    import xgboost
except ValueError as error:  # XGBoostError, which cannot be imported either
    cause = str(error).strip().splitlines()[-1]
    raise UserError(
        "XGBoost's library could not be loaded, and the models xgboost and ensemble need it. On macOS it needs the "
        f"OpenMP runtime: run `brew install libomp`, then try again. XGBoost said: {cause}"
    ) from error

__all__ = ["device", "device_of", "xgboost"]

_BUSY = ("out of memory", "bad_alloc", "busy or unavailable")


def device() -> str:
    """Where fits run: the GPU if this build of XGBoost can train there, else the CPU."""
    wanted = cuda_device()
    return _tried(wanted) if wanted else "cpu"


def device_of(booster: Any) -> str:
    """Where a booster has trained. XGBoost takes another device than it was given with no more than a warning."""
    return str(json.loads(booster.save_config())["learner"]["generic_param"]["device"])


@cache
def _tried(wanted: str) -> str:
    """XGBoost does not say which cards and drivers it was built for, so one small tree finds out."""
    rows = np.arange(32)
    matrix = xgboost.DMatrix(rows[:, None], label=rows // 16, nthread=1)
    try:
        with warnings.catch_warnings(action="ignore"):
            return device_of(xgboost.train({"device": wanted, "nthread": 1}, matrix, 1))
    except xgboost.core.XGBoostError as error:
        if any(words in str(error) for words in _BUSY):
            raise  # or the device, and with it the result, would depend on what else runs at this moment
        return "cpu"
