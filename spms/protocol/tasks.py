"""One piece of training, as a worker process runs it. Workers never see the workspace."""

import json
import re
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spms.data.fingerprint import digest
from spms.errors import UserError
from spms.methods.space import Config
from spms.models import Lineup, describe
from spms.models.base import Budget, Development, Fitted, Member, Outcome
from spms.protocol.environment import check_software, environment, releases
from spms.stats.metrics import confusion, present_macro_f1

# With probabilities that are not numbers, these are all that a configuration can bring upon itself.
_OWN_FAILURES = (FloatingPointError, np.linalg.LinAlgError)  # a network that overflows; a singular matrix
_MACHINE_FAULT = re.compile("out of memory|bad_alloc|can't allocate|cuda|cublas|nvidia", re.IGNORECASE)


@dataclass(frozen=True)
class Task:
    model: str
    config: Config
    members: tuple[Member, ...]  # each with its rows
    budget: Budget
    prune_below: tuple[float, ...] = ()  # see Family.train
    keep: bool = False  # return the trained model too
    lineup: Lineup = field(default_factory=Lineup)
    # For a model that cannot be kept: spectra without labels, which it predicts once trained, in place of scored rows.
    afterwards: NDArray[np.float32] | None = None
    outer: int | None = None  # which of the workers' `Developments` it trains on, where they hold several

    def identity(self) -> str:
        """All that the result depends on, besides the data. An untuned control and its twin have the same."""
        members = [(member.fold, member.seed, digest(*vars(member.split).values())) for member in self.members]
        asked = self.lineup.trained_as(self.model), self.config, members, asdict(self.budget), self.prune_below
        return json.dumps([*asked, self.keep, releases()], sort_keys=True)


class FitFailed(Exception):
    """The arithmetic of one configuration broke down on this data."""


def uses_gpu(task: Task) -> bool:
    """Whether its fits take memory on this machine's GPU."""
    with _sorting_errors(task):
        hardware = task.lineup.family(task.model).hardware()
    return any(name.endswith("device") and not value.startswith("cpu") for name, value in hardware.items())


def run_checked(data: Any, task: Task, jobs_software: dict[str, str]) -> Outcome:
    check_software(jobs_software)
    return run_task(data if task.outer is None else data[task.outer], task)


def run_task(data: Development, task: Task) -> Outcome:
    """Raises FitFailed where the configuration is at fault, and UserError for every other error.

    The job goes on without a fit that failed. Any other error must stop it instead, since passing over a sound
    configuration would change the search, or spend a test fold without that model.
    """
    with _sorting_errors(task):
        kind = task.lineup.family(task.model)
        found = environment() | kind.hardware()
        # One thread: sums then run in one order on every machine size, and cores are not oversubscribed.
        # The limit is never lifted, since a Dask worker's other threads may be in the middle of a fit.
        threadpool_limits(1)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        start = time.perf_counter()
        fits = kind.fit(data, task.config, task.members, task.budget, task.prune_below)
        scores = scores_of(data, task.members, fits)
        if task.afterwards is not None:
            fits = [replace(fit, proba=kind.predict(fit.state, task.config, task.afterwards)) for fit in fits]
        if not all(np.isfinite(fit.proba).all() for fit in fits):
            raise FitFailed("Training diverged: the probabilities are not numbers.")
    kept = fits if task.keep else [replace(fit, state={}) for fit in fits]
    return Outcome(kept, scores, time.perf_counter() - start, found)


def scores_of(data: Development, members: Sequence[Member], fits: Sequence[Fitted]) -> list[float]:
    """Each member's macro-F1 on its scored rows; NaN where it has none."""
    truths = [data.y[member.split.scored] for member in members]
    return [
        float(present_macro_f1(confusion(y, fit.proba.argmax(1), data.n_classes))) if len(y) else np.nan
        for y, fit in zip(truths, fits, strict=True)
    ]


@contextmanager
def _sorting_errors(task: Task) -> Iterator[None]:
    try:
        yield
    except FitFailed, UserError:
        raise
    except Exception as error:
        users = task.lineup.is_users(task.model)  # the round is about it, so it is never left out
        if isinstance(error, _OWN_FAILURES) and not users:
            raise FitFailed(f"{type(error).__name__}: {error}") from error
        if isinstance(error, MemoryError | OSError) or _MACHINE_FAULT.search(_summary(error)):
            advice = (
                "If memory ran out, resume on the command line with a smaller --workers; SPMS_DEVICE=cpu leaves a "
                "faulty GPU alone."
            )
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            advice = f"The error arose in {Path(place.filename).name}, line {place.lineno}."
            if not users:
                advice += " A library may be of a version that spms does not work with; `make install` installs the "
                advice += "tested ones."
        title = describe(task.model, task.lineup.method).title
        raise UserError(
            f"A worker could not train {title} ({type(error).__name__}: {_summary(error)}). "
            f"Finished fits are kept, and no test fold was spent. {advice}"
        ) from error


def _summary(error: Exception) -> str:
    """Without the native stack trace that XGBoost appends, whose paths could hold any word."""
    return str(error).partition("Stack trace:")[0].strip()
