"""Multinomial logistic regression with an L2 penalty."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from spms.methods.space import Choice, Range
from spms.models.base import Budget, Development, Fitted, Member, State
from spms.models.classic import Classic, tuned
from spms.models.rows import class_weights, thin
from spms.models.transforms import TRANSFORMS, transform

MAX_ROWS = 50_000
_MAX_ITERATIONS = 300
_ABSENT = -1e30  # the logit of a class with no training rows


@dataclass(frozen=True)
class LogisticSettings:
    transform: str = tuned("cbrt", Choice(TRANSFORMS))
    C: float = tuned(0.1, Range(1e-3, 1e2, log=True))
    standardize: bool = tuned(False, Choice((False, True)))
    balance: float = tuned(0.5, Range(0.0, 1.0))


class Logistic(Classic[LogisticSettings]):
    settings = LogisticSettings
    deterministic = True

    def train_one(
        self,
        data: Development,
        settings: LogisticSettings,
        member: Member,
        budget: Budget,
        prune_below: Sequence[float],
    ) -> Fitted:
        train = member.split.train
        kept, stands_for = thin(data.y[train], MAX_ROWS)
        cost = settings.C * (class_weights(data.y[train], settings.balance)[kept] * stands_for)
        z, y = transform(data.x[train[kept]], settings.transform), data.y[train[kept]]
        note = f"Fitted on a weighted sample of {MAX_ROWS:,} training spectra." if len(kept) < len(train) else ""
        return Fitted(_train(z, y, cost, data.n_classes, standardize=settings.standardize), note=note)

    def proba(self, state: State, z: NDArray[np.float32]) -> NDArray[np.float64]:
        return softmax(z @ state["coef"] + state["intercept"], axis=1)


def _train(
    z: NDArray[np.float32], y: NDArray[np.int64], cost: NDArray[np.float64], n_classes: int, *, standardize: bool
) -> State:
    """`cost` is C times each row's weight: scikit-learn is retiring its argument C."""
    mean, variance = z.mean(axis=0, dtype=np.float64), z.var(axis=0, dtype=np.float64)
    # Either way the peaks have about unit variance on average, so that one range of C suits both.
    # The floor keeps a peak seen in a handful of spectra from being blown up.
    typical = variance.mean() or 1.0
    scale = np.sqrt(variance + 0.01 * typical) if standardize else np.full_like(mean, typical**0.5)
    coef, intercept = np.zeros((z.shape[1], n_classes)), np.full(n_classes, _ABSENT)
    present = np.unique(y)
    intercept[present] = 0
    if len(present) > 1:
        model = LogisticRegression(max_iter=_MAX_ITERATIONS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit((z - mean.astype(np.float32)) / scale.astype(np.float32), y, sample_weight=cost)
        fitted = present[-len(model.coef_) :]  # with two classes, only the second has coefficients
        coef[:, fitted] = (model.coef_ / scale).T
        intercept[fitted] = model.intercept_ - mean @ coef[:, fitted]
    return {"coef": coef, "intercept": intercept}
