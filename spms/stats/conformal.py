"""Candidate sets that hold the true class nine times in ten."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

COVERAGE = 0.9
MIN_UNITS = 20  # a class with fewer independent units shares the threshold of all classes


def thresholds(proba: NDArray[Any], y: NDArray[np.int64], unit: NDArray[np.int64]) -> NDArray[np.float32]:
    """The least probability at which each class is a candidate, from out-of-fold probabilities."""
    # The predicted class is a candidate in any case, so a correct row is covered whatever the threshold.
    scores = np.where(proba.argmax(axis=1) == y, 1.0, proba[np.arange(len(y)), y])

    def threshold(rows: NDArray[np.bool_], otherwise: float) -> float:
        n_units = len(np.unique(unit[rows]))
        if n_units < MIN_UNITS:
            return otherwise
        # The usual conformal rank, with the allowance for a finite sample taken over units, not rows.
        rank = int(rows.sum() * (1 - COVERAGE - COVERAGE / n_units) + 1e-9)
        return float(np.sort(scores[rows])[rank])

    shared = threshold(np.ones(len(y), bool), float(scores.min()))
    return np.array([threshold(y == k, shared) for k in range(proba.shape[1])], np.float32)


def candidates(proba: NDArray[Any], least: NDArray[np.float32]) -> NDArray[np.bool_]:
    chosen = proba >= least
    chosen[np.arange(len(proba)), proba.argmax(axis=1)] = True
    return chosen
