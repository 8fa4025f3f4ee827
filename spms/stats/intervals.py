"""Bootstrap intervals for macro-F1, paired intervals for its differences, and the verdict on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from spms.stats.metrics import confusion, macro_f1

N_RESAMPLES = 2000
MIN_GROUPS = 5  # with fewer there is no verdict
_WEIGHTS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Resampled:
    """One model's macro-F1 on a set of particles."""

    by_seed: NDArray[np.float64]
    resamples: NDArray[np.float64]  # the mean over seeds, on each bootstrap resample
    n_groups: int
    n_particles: int


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% bounds, which are NaN where a single group leaves no way to tell."""

    value: float
    low: float
    high: float
    n_groups: int


def bootstrap(
    y: NDArray[Any],
    predictions: Sequence[NDArray[Any]],
    group: NDArray[Any],
    *,
    n_resamples: int = N_RESAMPLES,
    seed: int = 0,
) -> list[Resampled]:
    """Score each model's (n_seeds, n_particles) predictions on the same resamples of whole groups.

    A class that a resample misses is left out of its mean, where scikit-learn might score it zero.
    """
    group = np.unique(group, return_inverse=True)[1]
    n_groups = int(group.max()) + 1
    runs = np.concatenate(predictions).astype(np.int64)  # (n_runs, n_particles)
    n_classes = int(max(y.max(), runs.max())) + 1

    def tally(labels: NDArray[Any], counted: NDArray[np.bool_]) -> csr_array:
        """(n_runs * n_classes, n_groups) counts, so that a product with weights resamples them."""
        run, particle = np.nonzero(counted)
        cells = (run * n_classes + labels[run, particle], group[particle])
        return csr_array((np.ones(len(run), np.float32), cells), shape=(len(labels) * n_classes, n_groups))

    right = runs == y
    tallies = tally(y[None], np.ones((1, len(y)), bool)), tally(runs, right), tally(runs, ~right)
    rng = np.random.default_rng(seed)
    at_once = max(1, _WEIGHTS_AT_ONCE // n_groups)
    chunks = []
    for start in range(0, n_resamples, at_once):
        n = min(at_once, n_resamples - start)
        drawn = rng.integers(n_groups, size=(n_groups, n)) * n + np.arange(n)
        weights = np.bincount(drawn.ravel(), minlength=n_groups * n).reshape(n_groups, n).astype(np.float32)
        true, hits, false = ((counts @ weights).reshape(-1, n_classes, n).astype(float) for counts in tallies)
        f1 = 2 * hits / np.maximum(true + hits + false, 1)
        chunks.append(f1.sum(axis=1) / (true > 0).sum(axis=1))  # (n_runs, n)

    ends = np.cumsum([len(model) for model in predictions])[:-1]
    by_run = macro_f1(np.stack([confusion(y, run, n_classes) for run in runs]))
    return [
        Resampled(by_seed, resamples.mean(axis=0), n_groups, len(y))
        for by_seed, resamples in zip(np.split(by_run, ends), np.split(np.hstack(chunks), ends), strict=True)
    ]


def score_interval(model: Resampled, *, with_seeds: bool = False) -> Interval:
    """The mean over seeds, with the uncertainty that comes from the choice of test particles, and of seeds if asked."""
    by_seed = model.by_seed if with_seeds else model.by_seed.mean(keepdims=True)
    found = t_interval(by_seed, model.resamples.var(ddof=1), model.n_groups, model.n_particles)
    return Interval(found.value, float(np.maximum(found.low, 0)), float(np.minimum(found.high, 1)), found.n_groups)


def paired_interval(model: Resampled, baseline: Resampled) -> Interval:
    """Model minus baseline, seed by seed. A model that was fitted once pairs with each seed of the other."""
    variance = (model.resamples - baseline.resamples).var(ddof=1)
    return t_interval(model.by_seed - baseline.by_seed, variance, model.n_groups, model.n_particles)


def t_interval(by_seed: NDArray[np.float64], bootstrap_variance: float, n_groups: int, n_particles: int) -> Interval:
    """Add the variance over groups to that over seeds, with Satterthwaite's degrees of freedom.

    The half-width is at least 3 / n_particles (the rule of three): a bootstrap sees no variance where two models
    agree on every particle, yet a small fold can miss a rare disagreement altogether.
    """
    value, n_seeds = float(by_seed.mean()), len(by_seed)
    if n_groups < 2:
        return Interval(value, np.nan, np.nan, n_groups)
    parts = [(bootstrap_variance * n_groups / (n_groups - 1), n_groups - 1)]  # (variance, degrees of freedom)
    if n_seeds > 1:
        parts.append((by_seed.var(ddof=1) / n_seeds, n_seeds - 1))
    variance = sum(part for part, _ in parts)
    half_width = 3 / n_particles
    if variance > 0:
        freedom = variance**2 / sum(part**2 / df for part, df in parts)
        half_width = max(half_width, float(stdtrit(freedom, 0.975) * np.sqrt(variance)))
    return Interval(value, value - half_width, value + half_width, n_groups)


def verdict(difference: Interval, margin: float) -> tuple[str, str]:
    """The verdict on a paired difference, and the caveat that goes with it, if any."""
    if difference.n_groups < MIN_GROUPS:
        return (
            "inconclusive",
            f"A verdict needs {MIN_GROUPS} test groups, and there are {difference.n_groups}.",
        )
    if -margin <= difference.low and difference.high <= margin:
        return "no practical effect", ""
    if difference.low <= 0 <= difference.high:
        return "inconclusive", ""
    least = min(abs(difference.low), abs(difference.high))
    caveat = f"The effect may be smaller than the margin of {margin:g}." if least < margin else ""
    return "helps" if difference.low > 0 else "hurts", caveat
