"""A support vector machine with an RBF kernel, and probabilities that keep its decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from spms.methods.space import Choice, Range
from spms.models import kernels
from spms.models.base import Budget, Development, Fitted, Member, Split, State
from spms.models.classic import Classic, tuned
from spms.models.rows import class_weights, thin
from spms.models.transforms import TRANSFORMS, transform
from spms.stats.blending import sharpness

MAX_EXACT_ROWS = 24_000
_CALIBRATION_ROWS = 1500  # held-out rows that are enough for one parameter
_CALIBRATION_TRAIN_ROWS = 10_000
_USUAL_SHARPNESS = math.e  # the factor on the margins, until held-out rows show another


@dataclass(frozen=True)
class SvmSettings:
    transform: str = tuned("cbrt", Choice(TRANSFORMS))
    C: float = tuned(16.0, Range(0.1, 300.0, log=True))
    gamma: float = tuned(0.5, Range(0.03, 8.0, log=True))  # over the training rows' total variance
    balance: float = tuned(0.75, Range(0.0, 1.0))


class Svm(Classic[SvmSettings]):
    settings = SvmSettings
    deterministic = True

    def train_one(
        self, data: Development, settings: SvmSettings, member: Member, budget: Budget, prune_below: Sequence[float]
    ) -> Fitted:
        exact = len(member.split.train) <= MAX_EXACT_ROWS
        note = "" if exact else f"Nyström approximation, used above {MAX_EXACT_ROWS:,} training spectra."
        return Fitted(self.machine(data, member.split, settings, exact=exact), note=note)

    def proba(self, state: State, z: NDArray[np.float32]) -> NDArray[np.float64]:
        return softmax(state["sharpness"] * kernels.margins(state, z), axis=1)

    def machine(self, data: Development, split: Split, settings: SvmSettings, *, exact: bool) -> State:
        z, y = transform(data.x[split.train], settings.transform), data.y[split.train]
        cost = settings.C * class_weights(y, settings.balance)
        gamma = settings.gamma / _total_variance(z)

        def machines(rows: NDArray[np.intp], stands_for: NDArray[np.float64] | float = 1.0) -> State:
            return kernels.train(z[rows], y[rows], cost[rows] * stands_for, data.n_classes, gamma, exact=exact)

        # The training rows' own folds keep groups whole, so these margins are those of unseen groups.
        folds = data.fold[split.train]
        margins, truth = np.zeros((0, data.n_classes), np.float32), y[:0]
        for fold in np.unique(folds):
            rest = np.flatnonzero(folds != fold)
            held = np.flatnonzero((folds == fold) & np.isin(y, y[rest]))
            if len(held) and len(truth) < _CALIBRATION_ROWS:
                held = held[:: max(1, len(held) // _CALIBRATION_ROWS)]
                kept, stands_for = thin(y[rest], _CALIBRATION_TRAIN_ROWS)
                margins = np.concatenate([margins, kernels.margins(machines(rest[kept], stands_for), z[held])])
                truth = np.concatenate([truth, y[held]])
        factor = _USUAL_SHARPNESS * sharpness(_USUAL_SHARPNESS * margins, truth)
        return machines(np.arange(len(y))) | {"sharpness": np.array([factor])}


def _total_variance(z: NDArray[np.float32]) -> float:
    """Mean squared distance from the mean, with the top twentieth pulled in: raw peaks have long tails."""
    centered = z - z.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = np.einsum("ij,ij->i", centered, centered)
    return max(float(np.minimum(squares, np.quantile(squares, 0.95)).mean()), 1e-4)
