"""Candidate sets that hold the true class nine times in ten, for each class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit
from scipy.stats import rankdata

COVERAGE = 0.9
_ENOUGH_BUNDLES = 20
_LEAST_RANK = 0.02  # as a share of a class; below it lie single outliers, which would make every class a candidate
_SURE = 1e-6  # probabilities nearer than this to 0 or 1 are rounding


def thresholds(proba: NDArray[Any], y: NDArray[np.int64], bundle: NDArray[np.int64]) -> NDArray[np.float32]:
    """The least probability at which each class is a candidate, from out-of-fold probabilities.

    It is the usual conformal rank within the class, with the allowance for a finite sample taken at the class's
    effective size. A class that has no row is always a candidate.
    """
    true = proba[np.arange(len(y)), y].astype(float)
    # The predicted class is a candidate in any case, so a correct row is covered whatever the threshold.
    scores, odds = np.where(proba.argmax(axis=1) == y, 1.0, true), logit(true.clip(_SURE, 1 - _SURE))
    least = np.zeros(proba.shape[1], np.float32)
    for k in np.unique(y):
        rows = y == k
        size = _effective_size(true[rows], bundle[rows])
        share = 1 - COVERAGE - COVERAGE / size
        least[k] = np.sort(scores[rows])[int(rows.sum() * max(share, _LEAST_RANK) + 1e-9)]
        if share < 0:  # no rank is low enough, so the tail is taken from a t distribution of the log odds
            spread = odds[rows].std(ddof=1) if size > 1 else odds.std()
            bound = odds[rows].mean() - stdtrit(max(size - 1, 1), COVERAGE) * spread * np.sqrt(1 + 1 / size)
            least[k] = min(least[k], expit(bound))
    return least


def candidates(proba: NDArray[Any], least: NDArray[np.float32]) -> NDArray[np.bool_]:
    chosen = proba >= least
    chosen[np.arange(len(proba)), proba.argmax(axis=1)] = True
    return chosen


def has_enough(y: NDArray[np.int64], bundle: NDArray[np.int64], chosen: NDArray[np.bool_]) -> bool:
    """Whether the chosen rows hold so many bundles of every class that more would change its threshold little."""
    return all(len(np.unique(bundle[chosen & (y == k)])) >= _ENOUGH_BUNDLES for k in np.unique(y[y >= 0]))


def _effective_size(values: NDArray[Any], bundle: NDArray[np.int64]) -> float:
    """The independent rows that these are worth, by the correlation of their ranks within bundles.

    Few bundles cannot show that correlation, so one more is counted, in which it is perfect.
    """
    _, bundle, sizes = np.unique(bundle, return_inverse=True, return_counts=True)
    n, n_bundles, bundle_size = len(values), len(sizes), (sizes**2).sum() / len(values)
    if n_bundles in (1, n):
        return n_bundles
    ranks = rankdata(values)
    means = np.bincount(bundle, ranks) / sizes
    within = ((ranks - means[bundle]) ** 2).sum() / (n - n_bundles)
    between = max(sizes @ (means - ranks.mean()) ** 2 - (n_bundles - 1) * within, 0) / (n - bundle_size)
    measured, freedom = between / (between + within) if between else 0.0, n / bundle_size - 1
    return float(n / (1 + (bundle_size - 1) * (measured * freedom + 1) / (freedom + 1)))
