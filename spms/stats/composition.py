"""Shares of a sample with 95% intervals: as counted, and corrected for a classifier's known confusions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from spms.stats.design import Cells

Shares = NDArray[np.float64]

Z = 1.959964
_DRAWS = 600
_UNSEEN = 0.5  # the correlation that is assumed of errors where none has been seen
_LEVEL = 0.8  # of the upper bound that is taken for the correlation within groups


def wilson(counts: NDArray[Any], total: NDArray[Any]) -> tuple[Shares, Shares, Shares]:
    """The share with Wilson's interval; NaN where the total is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        share = counts / total
        center = (counts + Z**2 / 2) / (total + Z**2)
        half = Z * np.sqrt(total * share * (1 - share) + Z**2 / 4) / (total + Z**2)
    return share, np.clip(center - half, 0, share), np.clip(center + half, share, 1)


def independent_shares(y: NDArray[Any], calls: NDArray[Any], group: NDArray[Any], n_classes: int) -> Shares:
    """For each class, the independent particles that its calls are worth, over their number.

    The variance of its rates between groups, summed over the calls, is set against that of independent particles.
    Only groups with a wrong label can show whether errors come together, so a margin is added that shrinks with
    their number. A call of -1 is "unknown".
    """
    shares = np.ones(n_classes)
    for k in np.unique(y):
        own = calls[y == k]
        cells = Cells(np.zeros(len(own), np.int64), np.unique(group[y == k], return_inverse=True)[1])
        variance = independent = 0.0
        for call in np.unique(own):
            influence = ((own == call) - np.mean(own == call)) / len(own)
            variance += np.square(cells.by_group(influence, np.zeros(1))).sum()
            independent += np.square(influence).sum()
        design = cells.design
        measured = len(own) / design.effective_sizes(variance, np.array([independent]), _LEVEL)[0]
        n_erring = len(np.unique(group[(y == k) & (calls != k) & (calls >= 0)]))
        unseen = (len(own) / design.spread[0] - 1) * _UNSEEN / (n_erring + 1)
        shares[k] = 1 / min(measured + unseen, len(own) / design.spread[0])
    return shares


def unmix(
    counts: NDArray[Any], confusion: NDArray[Any], *, independent: Shares | float = 1.0, n_rejected: int = 0
) -> tuple[Shares, Shares]:
    """True shares (n_classes + 2,) of each class, unknown and rejected, and draws (n_draws, n_classes + 2) of them.

    `counts` (n_classes + 1,) are a sample's calls, and `confusion` (n_classes, n_classes + 1) those of each true
    class in training; the last entry is "unknown", where a foreign spectrum is taken to go. A draw varies both
    by their Dirichlet posteriors. `independent` is each class's effective size over its count.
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
    estimate = solve(counts, confusion, n_rejected)
    # However its spectra are grouped, a class spans the three groups that splitting needs.
    effective = confusion * np.clip(3 / np.maximum(sizes, 1), np.reshape(independent, (-1, 1)), 1) + 1 / n_calls
    # A draw's rates deviate too. Without that, a call that is rare in the sample would decide every class's share.
    total = effective.sum(axis=1, keepdims=True)
    doubt = effective * (total - effective) / (total**2 * (total + 1))
    weights = 1 / np.sqrt(weights**-2 + np.square(counts.sum() * shares[:-1]) @ doubt)
    draws = [
        solve(rng.gamma(counts + 0.5), rng.gamma(effective, size=(n_classes, n_calls)), rng.gamma(n_rejected))
        for _ in range(_DRAWS)
    ]
    return estimate, np.array(draws)


def interval(estimate: Shares, draws: Shares) -> tuple[Shares, Shares]:
    """The central 95% of the draws, widened to hold the estimate."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.minimum(low, estimate), np.maximum(high, estimate)
