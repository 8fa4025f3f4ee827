"""Shares of a sample with 95% intervals: as counted, and corrected for a classifier's known confusions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

Shares = NDArray[np.float64]

Z = 1.959964
_DRAWS = 600


def wilson(counts: NDArray[Any], total: NDArray[Any]) -> tuple[Shares, Shares, Shares]:
    """The share with Wilson's interval; NaN where the total is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        share = counts / total
        center = (counts + Z**2 / 2) / (total + Z**2)
        half = Z * np.sqrt(total * share * (1 - share) + Z**2 / 4) / (total + Z**2)
    return share, np.clip(center - half, 0, share), np.clip(center + half, share, 1)


def unmix(
    counts: NDArray[Any], confusion: NDArray[Any], *, independent: float = 1.0, n_rejected: int = 0
) -> tuple[Shares, Shares]:
    """True shares (n_classes + 2,) of each class, unknown and rejected, and draws (n_draws, n_classes + 2) of them.

    `counts` (n_classes + 1,) are a sample's calls, and `confusion` (n_classes, n_classes + 1) those of each true
    class in training; the last entry is "unknown", where a foreign spectrum is taken to go. A draw varies both
    by their Dirichlet posteriors. `independent` is the confusion matrix's effective size over its count.
    """
    rng = np.random.default_rng(0)
    n_classes, n_calls = confusion.shape
    foreign = np.eye(n_calls)[-1]
    # Weights near a multinomial's inverse deviations; they matter only once a share is held at zero.
    weights = 1 / np.sqrt(counts + 1.0)

    def solve(calls: NDArray[Any], rates: NDArray[Any], rejected: float) -> Shares:
        rates = np.vstack([rates / np.maximum(rates.sum(axis=1, keepdims=True), 1e-300), foreign])
        found = nnls(rates.T * weights[:, None], calls * weights, maxiter=100 * n_calls)[0]
        return np.append(found * calls.sum() / found.sum(), rejected) / (calls.sum() + rejected)

    sizes = confusion.sum(axis=1, keepdims=True)
    # Deviations follow the expected counts. By the observed ones, a call that nothing got would weigh so much that
    # it pulled down every class that sometimes gets it.
    for _ in range(3):
        shares = solve(counts, confusion, 0)[:-1]
        weights = 1 / np.sqrt(counts.sum() * shares @ np.vstack([confusion / np.maximum(sizes, 1e-300), foreign]) + 1)
    # However its spectra are grouped, a class spans the three groups that splitting needs.
    effective = confusion * np.clip(3 / np.maximum(sizes, 1), independent, 1) + 1 / n_calls
    draws = [
        solve(rng.gamma(counts + 0.5), rng.gamma(effective, size=(n_classes, n_calls)), rng.gamma(n_rejected))
        for _ in range(_DRAWS)
    ]
    return solve(counts, confusion, n_rejected), np.array(draws)


def interval(estimate: Shares, draws: Shares) -> tuple[Shares, Shares]:
    """The central 95% of the draws, widened to hold the estimate."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.minimum(low, estimate), np.maximum(high, estimate)
