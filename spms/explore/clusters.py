"""ART-2a clusters of spectra, and the average spectrum of a cluster or a class."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

VIGILANCE, LEARNING_RATE = 0.8, 0.05
NO_CLUSTER = -1

_PASSES, _MAX_TRAINING = 20, 2_000
_BATCH = 10_000


def art2a(x: csr_array) -> NDArray[np.int64]:
    """Each spectrum's cluster, numbered from the largest; NO_CLUSTER where it is alone or fits none.

    Spectra are scaled to unit length. The weights learn from at most _MAX_TRAINING of them, in a seeded random
    order, until a pass moves none; then every spectrum joins the nearest weight within the vigilance.
    """
    z = csr_array(diags_array(1 / np.sqrt(x.multiply(x).sum(axis=1))) @ x)
    rng = np.random.default_rng(0)
    training = z[rng.permutation(z.shape[0])[:_MAX_TRAINING]].toarray().astype(np.float32)
    weights, winners = training[:0], np.full(len(training), NO_CLUSTER)
    for _ in range(_PASSES):
        n_weights, before = len(weights), winners.copy()
        weights = np.vstack([weights, np.zeros_like(training)])  # room for a new cluster from every spectrum
        for row in rng.permutation(len(training)):
            resonance = weights[: max(n_weights, 1)] @ training[row]
            winner = int(resonance.argmax())
            if resonance[winner] < VIGILANCE:
                winner, n_weights = n_weights, n_weights + 1
            moved = weights[winner] + LEARNING_RATE * (training[row] - weights[winner])
            weights[winner], winners[row] = moved / np.sqrt(moved @ moved), winner
        used, winners = np.unique(winners, return_inverse=True)
        weights = weights[used]
        if np.array_equal(before, winners):
            break

    cluster = np.full(z.shape[0], NO_CLUSTER)
    for start in range(0, len(cluster), _BATCH):
        resonance = z[start : start + _BATCH] @ weights.T
        cluster[start : start + _BATCH] = np.where(resonance.max(1) >= VIGILANCE, resonance.argmax(1), NO_CLUSTER)
    sizes = np.bincount(cluster[cluster != NO_CLUSTER], minlength=len(weights))
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where((cluster != NO_CLUSTER) & (sizes[cluster] > 1), rank[cluster], NO_CLUSTER)


def average(x: csr_array) -> NDArray[np.float64]:
    """The mean of spectra scaled to a sum of 1, so that a bright particle counts once."""
    return (1 / x.sum(axis=1)) @ x / max(x.shape[0], 1)
