"""One unit of training, as a worker process runs it. Workers never see the workspace."""

import json
import platform
import re
import time
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from spms import __version__
from spms.data.fingerprint import digest
from spms.models import MODELS, family
from spms.models.base import Budget, Config, Development, Fitted, Member
from spms.models.holdouts import Holdouts
from spms.stats.metrics import confusion, macro_f1

LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn", "xgboost", "optuna")


@dataclass(frozen=True)
class Task:
    model: str
    config: Config
    members: tuple[Member, ...]
    budget: Budget
    bar: tuple[float, ...] = ()  # see Family.fit
    keep: bool = False  # return the trained model too

    def identity(self) -> str:
        """All that the result depends on, besides the data."""
        return json.dumps({**asdict(self), "code": _training_code()}, sort_keys=True)


@dataclass(frozen=True)
class Outcome:
    fits: list[Fitted]
    scores: list[float]  # validation macro-F1 of each member; NaN where none was held out
    seconds: float
    environment: dict[str, str]


class FitFailed(Exception):
    """A model raised, or its probabilities are not numbers."""


def stacks(model: str, members: list[Member]) -> list[tuple[Member, ...]]:
    """Which members train together. That shapes the results, so it never depends on the workers at hand."""
    size = 5 if family(model).stacked else 1
    return [tuple(members[start : start + size]) for start in range(0, len(members), size)]


def run_task(data: Development, task: Task) -> Outcome:
    """Train on one thread: sums then run in one order on every machine size, and cores are not oversubscribed."""
    kind = family(task.model)
    found = environment(network=MODELS[task.model].network)
    if MODELS[task.model].network:
        import torch

        torch.set_num_threads(1)
    start = time.perf_counter()
    try:
        with threadpool_limits(1):
            fits = kind.fit(data, task.config, task.members, task.budget, task.bar)
            scored = [None if member.fold is None else data.scored(member.fold) for member in task.members]
            if isinstance(data, Holdouts):  # the family has predicted only the rows that chose its checkpoint
                probas = [
                    kind.predict(f.state, task.config, data.x[rows]) for f, rows in zip(fits, scored, strict=True)
                ]
                fits = [replace(fit, proba=proba) for fit, proba in zip(fits, probas, strict=True)]
    except Exception as error:
        if isinstance(error, MemoryError) or re.search("out of memory|bad_alloc|can't allocate", str(error)):
            raise  # the machine's fault, not the configuration's: skipping it would change the results
        raise FitFailed(f"{type(error).__name__}: {error}") from error
    if not all(np.isfinite(fit.proba).all() for fit in fits):
        raise FitFailed("Training diverged: the probabilities are not numbers.")
    scores = [
        np.nan if rows is None else float(macro_f1(confusion(data.y[rows], fit.proba.argmax(1), data.n_classes)))
        for rows, fit in zip(scored, fits, strict=True)
    ]
    kept = fits if task.keep else [replace(fit, state={}) for fit in fits]
    return Outcome(kept, scores, time.perf_counter() - start, found)


@cache
def environment(*, network: bool) -> dict[str, str]:
    """What must be the same for a fit to repeat exactly."""
    found = {"spms": __version__, "python": platform.python_version(), "system": platform.system()}
    found["training code"] = _training_code()
    found |= {library: version(library) for library in LIBRARIES}
    if network:
        from spms.neural import device

        found |= device.environment()
    return found


@cache
def _training_code() -> str:
    """A digest of the models' source, which can change while the version does not."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in ("models", "neural") for path in (package / folder).glob("*.py"))
    return digest(*(path.read_text(encoding="utf-8") for path in files))[:12]
