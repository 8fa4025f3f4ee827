"""One unit of training, as a worker process runs it. Workers never see the workspace."""

import json
import re
import time
from dataclasses import asdict, dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from spms.errors import UserError
from spms.models import MODELS, family
from spms.models.base import Budget, Config, Development, Fitted, Member
from spms.models.holdouts import Holdouts
from spms.protocol.environment import environment, training_code
from spms.stats.metrics import confusion, macro_f1

_MACHINE_FAULT = re.compile("out of memory|bad_alloc|can't allocate|cuda|cublas|nvidia", re.IGNORECASE)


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
        return json.dumps({**asdict(self), "code": training_code()}, sort_keys=True)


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
    """Raises FitFailed where the configuration is at fault, and UserError where the machine is.

    The job goes on without a fit that failed. A machine's fault must stop it instead, since passing over a sound
    configuration would change the search, or spend a test fold without that model.
    """
    try:
        kind = family(task.model)
        found = environment() | kind.hardware()
    except Exception as error:
        raise _machine_fault(error) from error
    # One thread: sums then run in one order on every machine size, and cores are not oversubscribed.
    # The limit is never lifted, since a Dask worker's other threads may be in the middle of a fit.
    threadpool_limits(1)
    if MODELS[task.model].network:
        import torch

        torch.set_num_threads(1)
    start = time.perf_counter()
    try:
        fits = kind.fit(data, task.config, task.members, task.budget, task.bar)
        scored = [None if member.fold is None else data.scored(member.fold) for member in task.members]
        if isinstance(data, Holdouts):  # the family has predicted only the rows that chose its checkpoint
            probas = [kind.predict(f.state, task.config, data.x[rows]) for f, rows in zip(fits, scored, strict=True)]
            fits = [replace(fit, proba=proba) for fit, proba in zip(fits, probas, strict=True)]
    except Exception as error:
        if isinstance(error, MemoryError | OSError | ImportError) or _MACHINE_FAULT.search(_summary(error)):
            raise _machine_fault(error) from error
        raise FitFailed(f"{type(error).__name__}: {error}") from error
    if not all(np.isfinite(fit.proba).all() for fit in fits):
        raise FitFailed("Training diverged: the probabilities are not numbers.")
    scores = [
        np.nan if rows is None else float(macro_f1(confusion(data.y[rows], fit.proba.argmax(1), data.n_classes)))
        for rows, fit in zip(scored, fits, strict=True)
    ]
    kept = fits if task.keep else [replace(fit, state={}) for fit in fits]
    return Outcome(kept, scores, time.perf_counter() - start, found)


def _machine_fault(error: Exception) -> UserError:
    return UserError(
        f"A worker could not train ({type(error).__name__}: {_summary(error)}). Finished fits are kept. If memory ran "
        "out, resume on the command line with a smaller --workers; SPMS_DEVICE=cpu leaves a faulty GPU alone."
    )


def _summary(error: Exception) -> str:
    """Without the native stack trace that XGBoost appends, whose paths could hold any word."""
    return str(error).partition("Stack trace:")[0].strip()
