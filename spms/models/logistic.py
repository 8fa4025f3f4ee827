"""Multinomial logistic regression with an L2 penalty."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.rows import class_weights, in_batches, thin
from spms.models.transforms import TRANSFORMS, transform

MAX_ROWS = 50_000
_MAX_ITERATIONS = 300
_ABSENT = -1e30  # the logit of a class with no training rows


class Logistic(Family):
    deterministic = True

    def space(self, budget: Budget) -> Space:
        return {
            "transform": Choice(TRANSFORMS),
            "C": Range(1e-3, 1e2, log=True),
            "standardize": Choice((False, True)),
            "balance": Range(0.0, 1.0),
        }

    def default(self, budget: Budget) -> Config:
        return {"transform": "cbrt", "C": 0.1, "standardize": False, "balance": 0.5}

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        for member in members:
            split = member.split
            kept, stands_for = thin(data.y[split.train], MAX_ROWS)
            rows = split.train[kept]
            weights = class_weights(data.y[split.train], config["balance"])[kept] * stands_for
            z = transform(data.x[rows], config["transform"])
            state = _train(z, data.y[rows], weights, data.n_classes, config)
            thinned = len(rows) < len(split.train)
            note = f"Fitted on a weighted sample of {MAX_ROWS:,} training spectra." if thinned else ""
            yield Fitted(state, note=note)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        def proba(batch: NDArray[np.float32]) -> NDArray[np.float64]:
            return softmax(transform(batch, config["transform"]) @ state["coef"] + state["intercept"], axis=1)

        return in_batches(proba, x, len(state["intercept"]), 4096)


def _train(
    z: NDArray[np.float32], y: NDArray[np.int64], weights: NDArray[np.float64], n_classes: int, config: Config
) -> State:
    mean, variance = z.mean(axis=0, dtype=np.float64), z.var(axis=0, dtype=np.float64)
    # Either way the peaks have about unit variance on average, so that one range of C suits both.
    # The floor keeps a peak seen in a handful of spectra from being blown up.
    typical = variance.mean() or 1.0
    scale = np.sqrt(variance + 0.01 * typical) if config["standardize"] else np.full_like(mean, typical**0.5)
    coef, intercept = np.zeros((z.shape[1], n_classes)), np.full(n_classes, _ABSENT)
    present = np.unique(y)
    intercept[present] = 0
    if len(present) > 1:
        model = LogisticRegression(max_iter=_MAX_ITERATIONS)
        cost = config["C"] * weights  # the same objective as with the argument C, which scikit-learn is retiring
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit((z - mean.astype(np.float32)) / scale.astype(np.float32), y, sample_weight=cost)
        fitted = present[-len(model.coef_) :]  # with two classes, only the second has coefficients
        coef[:, fitted] = (model.coef_ / scale).T
        intercept[fitted] = model.intercept_ - mean @ coef[:, fitted]
    return {"coef": coef, "intercept": intercept}
