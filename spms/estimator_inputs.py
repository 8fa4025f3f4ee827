"""What the scikit-learn estimators make of their arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets

from spms.models.base import POOL

RandomState = int | np.random.RandomState | None

_MARKS = (POOL, str(POOL))  # numpy turns -1 into "-1" in a list that also holds strings


def numbered(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The classes, and each row's number among them, or POOL."""
    labeled = np.array([label not in _MARKS for label in labels.tolist()])
    if not labeled.any():
        raise ValueError("y must hold at least one labeled row, got only -1")
    known = labels[labeled]
    if known.dtype == object and not isinstance(known[0], str):
        known = np.array(known.tolist())
    check_classification_targets(known)
    targets = np.full(len(labels), POOL)
    classes, targets[labeled] = np.unique(known, return_inverse=True)
    return classes, targets


def intensity_scale(x: NDArray[np.floating]) -> float:
    """The median base peak, which takes the unit out of the intensities."""
    base_peaks = np.abs(x).max(axis=1)
    return float(np.median(base_peaks[base_peaks > 0])) if base_peaks.any() else 1.0


def seeds(random_state: RandomState, n: int) -> list[int]:
    """For None they come from a fresh generator: numpy's global one is neither read nor advanced."""
    random = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return [int(seed) for seed in random.randint(2**31 - 1, size=n)]
