"""Weighting, thinning and batching of rows, for the families that are not networks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def class_weights(y: NDArray[np.int64], balance: float) -> NDArray[np.float64]:
    """A weight for each row, with mean 1. Balance 0 weighs rows alike, and 1 weighs classes alike."""
    weights = np.bincount(y)[y] ** -float(balance)
    return weights / weights.mean()


def thin(y: NDArray[np.int64], limit: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Positions of at most `limit` rows, and how many rows each stands for. Large classes shrink first."""
    sizes = np.bincount(y)
    ascending = np.sort(sizes)
    # The largest cap on a class that keeps the total within the limit.
    cap = ((limit - ascending.cumsum() + ascending) // np.arange(len(sizes), 0, -1)).max()
    kept = np.minimum(sizes, max(int(cap), 1))
    rng = np.random.default_rng(0)
    chosen = [rng.choice(np.flatnonzero(y == label), n, replace=False) for label, n in enumerate(kept) if n]
    rows = np.sort(np.concatenate(chosen))
    return rows, sizes[y[rows]] / kept[y[rows]]


def in_batches(score: Callable[[Floats], NDArray[np.floating]], x: Floats, n_classes: int, size: int) -> Floats:
    """`score` of every row, (n_rows, n_classes), with scratch memory for one batch only."""
    scores = np.empty((len(x), n_classes), np.float32)
    for start in range(0, len(x), size):
        scores[start : start + size] = score(np.ascontiguousarray(x[start : start + size], np.float32))
    return scores
