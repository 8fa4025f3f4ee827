"""Top-label calibration in equal-width bins of confidence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

N_BINS = 15


def binned(confidence: NDArray[Any], correct: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(3, N_BINS): each bin's particles, summed confidence and correct calls. A bin includes its upper edge.

    SciPy's `binned_statistic` takes over twice as long (benchmarks/libraries.py), and `ece_floor` bins a hundred times.
    """
    bins = np.clip(np.ceil(confidence.astype(np.float64) * N_BINS).astype(np.int64) - 1, 0, N_BINS - 1)
    return np.stack([np.bincount(bins, weights, N_BINS) for weights in (None, confidence, correct)])


def ece(confidence: NDArray[Any], correct: NDArray[np.bool_]) -> float:
    """Expected calibration error: the gap between confidence and accuracy, averaged over particles by bin."""
    _, claimed, achieved = binned(confidence, correct)
    return float(np.abs(claimed - achieved).sum() / len(confidence))


def ece_floor(confidence: NDArray[Any], *, n_draws: int = 100) -> float:
    """The mean ECE of a model with these confidences that is right exactly as often as it claims."""
    rng = np.random.default_rng(0)
    return float(np.mean([ece(confidence, rng.random(len(confidence)) < confidence) for _ in range(n_draws)]))
