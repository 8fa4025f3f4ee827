"""Intervals for macro-F1 and for its paired differences, and the verdict on them.

An interval has two parts: a t interval for what the scored particles show, and an allowance for the kinds of particles
that they may have missed. The second is small unless a class has few particles or few groups. See docs/statistics.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from spms.stats.design import MIN_GROUPS, Cells, Design, Floats
from spms.stats.metrics import confusion, macro_f1, present_macro_f1

N_RESAMPLES = 2000
_SIGNS_AT_ONCE = 4_000_000
_SURPRISE = np.linspace(0, -np.log(0.025), 41)  # minus the log of the chance to miss a kind, up to that of one tail
# Of the bound on the correlation within groups; set by simulation. A score needs more, as its groups are skewed:
# most are nearly perfect, and a small fold misses the few that fail.
_SCORE_LEVEL, _DIFFERENCE_LEVEL = 0.995, 0.85


@dataclass(frozen=True, eq=False)
class Resampled:
    """One model's macro-F1 on a set of particles. All but `by_seed` and `by_group` are means over seeds."""

    by_seed: Floats
    resamples: Floats  # how far each bootstrap resample moves the score
    influence: Floats  # how far each particle does
    y: NDArray[np.intp]  # each particle's class in the design
    f1: Floats  # of each class of the design
    calls: Floats  # of each class, over its particles
    design: Design
    unscored: float = 0.0  # the part of the score that belongs to classes which were predicted, but have no particle
    by_group: Floats = field(default_factory=lambda: np.zeros((1, 0)))  # (n_seeds, n_groups) effects on the score
    by_fold: Floats = field(default_factory=lambda: np.zeros(1))  # each outer fold's, where there are several


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% bounds, which are NaN where a single group leaves no way to tell."""

    value: float
    low: float
    high: float
    n_groups: int
    limit: str = ""  # in a sentence, the rare class or the lack of groups that accounts for much of the width


def bootstrap(
    y: NDArray[Any],
    predictions: Sequence[NDArray[Any]],
    group: NDArray[Any],
    *,
    n_resamples: int = N_RESAMPLES,
    seed: int = 0,
    present_only: bool = False,
    outer_fold: NDArray[Any] | None = None,
) -> list[Resampled]:
    """Score each model's (n_seeds, n_particles) predictions on the same wild bootstrap resamples of whole groups.

    A resample gives each group's effect on the score a random sign, so none loses a rare class. A class that is only
    predicted scores zero, as in scikit-learn, unless `present_only` leaves it out. `outer_fold` says which
    fold's models predicted each particle, where they were tuned and trained apart.
    """
    y = np.asarray(y, np.int64)
    present, among_present = np.unique(y, return_inverse=True)
    _, first, numbered = np.unique(group, return_index=True, return_inverse=True)
    cells = Cells(among_present, numbered)
    fold = np.zeros(len(first), int) if outer_fold is None else np.unique(outer_fold[first], return_inverse=True)[1]
    n_classes = int(max(y.max(), *(model.max() for model in predictions))) + 1
    found = []
    for model in predictions:
        counts = np.stack([confusion(y, run, n_classes) for run in model])
        called, seeds = counts.sum(axis=1), np.arange(len(model))[:, None]  # (n_seeds, n_classes)
        total = np.maximum(counts.sum(axis=2) + called, 1)
        f1 = 2 * np.diagonal(counts, axis1=1, axis2=2) / total
        # F1 is 2 hits / total. A particle adds one to the total of its class, and one to that of its call.
        influence = ((2 * (model == y) - f1[:, y]) / total[:, y] - (f1 / total)[seeds, model]) / len(present)
        by_group = np.stack(list(map(cells.by_group, influence, f1[:, present], strict=True)))
        n_absent = 0 if present_only else int(called.any(axis=0).sum() - called[:, present].any(axis=0).sum())
        found.append(
            Resampled(
                by_seed=present_macro_f1(counts) if present_only else macro_f1(counts),
                resamples=np.empty(0),
                influence=influence.mean(axis=0),
                y=among_present,
                f1=f1[:, present].mean(axis=0),
                calls=called[:, present].mean(axis=0) / cells.design.sizes,
                design=cells.design,
                unscored=n_absent / (n_absent + len(present)),
                by_group=by_group,
                by_fold=np.bincount(fold, by_group.mean(axis=0)).astype(np.float64),
            )
        )
    effects = np.stack([model.by_group.mean(axis=0) for model in found])
    rng, n_groups = np.random.default_rng(seed), cells.design.n_groups
    at_once = max(1, _SIGNS_AT_ONCE // n_groups)
    chunks = [
        effects @ (1 - 2 * rng.integers(2, size=(n_groups, min(at_once, n_resamples - start)), dtype=np.int8))
        for start in range(0, n_resamples, at_once)
    ]
    return [replace(model, resamples=moves) for model, moves in zip(found, np.hstack(chunks), strict=True)]


def mean_of_groups(groups: Sequence[Resampled]) -> Resampled:
    """The mean of one model's scores on each of several held-out groups, with the uncertainty of a new group's."""
    n, scores = len(groups), np.array([each.by_seed.mean() for each in groups])
    n_classes = np.array([len(each.f1) for each in groups])
    crossing, starts = np.repeat(n_classes, n_classes).astype(float), n_classes.cumsum() - n_classes
    sizes = np.concatenate([each.design.sizes for each in groups])
    return Resampled(
        by_seed=scores.mean(keepdims=True),
        resamples=(scores - scores.mean()) / np.sqrt(n - 1),  # their mean square is the variance of the mean
        influence=np.concatenate([each.influence for each in groups]) / n,
        y=np.concatenate([each.y + start for each, start in zip(groups, starts, strict=True)]),
        f1=np.concatenate([each.f1 for each in groups]),
        calls=np.concatenate([each.calls for each in groups]),
        design=Design(sizes, np.ones(len(sizes)), 1 / (n * crossing), crossing, n_groups=n, freedom=n - 1),
    )


def score_interval(model: Resampled, *, with_seeds: bool = False) -> Interval:
    """The mean over seeds, with the uncertainty that comes from the choice of test particles, and of seeds if asked."""
    return _interval(model.by_seed if with_seeds else model.by_seed.mean(keepdims=True), model)


def paired_interval(model: Resampled, baseline: Resampled) -> Interval:
    """Model minus baseline, seed by seed. A model that was fitted once pairs with each seed of the other."""
    return _interval(by_paired_seed(model.by_seed, baseline.by_seed), model, baseline)


def by_paired_seed(model: Floats, baseline: Floats) -> Floats:
    """Their difference, for arrays with a row a seed. Where one has a multiple of the other's, those are averaged."""
    n = min((len(each) for each in (model, baseline) if len(each) > 1), default=1)
    first, second = (each.reshape(-1, min(n, len(each)), *each.shape[1:]).mean(axis=0) for each in (model, baseline))
    return first - second


def t_interval(
    by_seed: Floats, bootstrap_variance: float, n_groups: int, n_particles: int, freedom: float | None = None
) -> Interval:
    """Add the variance over groups to that over seeds, with Satterthwaite's degrees of freedom.

    `freedom` is that of the groups' variance, by default one less than their number. The half-width is at least
    3 / n_particles (the rule of three), since there is no variance where two models agree on every particle.
    """
    value, n_seeds = float(by_seed.mean()), len(by_seed)
    if n_groups < 2:
        return Interval(value, np.nan, np.nan, n_groups)
    parts = [(bootstrap_variance, freedom or n_groups - 1)]  # (variance, degrees of freedom)
    if n_seeds > 1:
        parts.append((by_seed.var(ddof=1) / n_seeds, n_seeds - 1))
    variance = sum(part for part, _ in parts)
    half_width = 3 / n_particles
    if variance > 0:
        freedom = 1 / sum((part / variance) ** 2 / df for part, df in parts)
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
        return "inconclusive", difference.limit
    least = min(abs(difference.low), abs(difference.high))
    caveat = f"The effect may be smaller than the margin of {margin:g}." if least < margin else ""
    return "helps" if difference.low > 0 else "hurts", caveat


def _interval(by_seed: Floats, model: Resampled, baseline: Resampled | None = None) -> Interval:
    design, resamples, influence, unscored = model.design, model.resamples, model.influence, model.unscored
    by_fold = model.by_fold
    if baseline:
        resamples, influence = resamples - baseline.resamples, influence - baseline.influence
        unscored, by_fold = max(unscored, baseline.unscored), by_fold - baseline.by_fold
    variance = float(np.mean(resamples**2))
    with_folds, freedom = _with_luck_of_folds(variance, design.freedom, by_fold)
    seen = t_interval(by_seed, with_folds, design.n_groups, round(design.sizes.sum()), freedom)
    half_width = seen.high - seen.value

    independent = np.bincount(model.y, influence**2).astype(float)
    sizes = design.effective_sizes(variance, independent, _DIFFERENCE_LEVEL if baseline else _SCORE_LEVEL)
    missed = -np.expm1(-_SURPRISE / sizes[:, None])  # (n_classes, n_steps) shares of a class that can go unseen
    fall, rise = _shifts(model, missed)
    if baseline:
        its_fall, its_rise = _shifts(baseline, missed)
        fall, rise = fall + its_rise, rise + its_fall
    down, up = (_largest(design.weights[:, None] * shift) + unscored for shift in (fall, rise))

    # For one proportion this is Wilson's interval, with neither side narrower than the t interval's.
    lean, reach = (up - down) / 2, np.hypot(half_width, (up + down) / 2)
    low, high = seen.value - max(reach - lean, half_width), seen.value + max(reach + lean, half_width)
    limit = _limit(design, sizes) if max(down, up) > half_width / 2 else ""
    low, high = np.clip([low, high], -1 if baseline else 0, 1).tolist()
    return Interval(seen.value, low, high, design.n_groups, limit)


def _with_luck_of_folds(variance: float, freedom: float, by_fold: Floats) -> tuple[float, float]:
    """Each outer fold is tuned anew. Where they differ by more than their particles explain, that excess is added."""
    n = len(by_fold)
    excess = n * float(by_fold.var(ddof=1)) - variance if n > 1 else 0
    if excess <= 0:
        return variance, freedom
    return variance + excess, (variance + excess) ** 2 / (variance**2 / freedom + excess**2 / (n - 1))


def _shifts(model: Resampled, missed: Floats) -> tuple[Floats, Floats]:
    """How far each class's F1 falls if the missed share is all wrong, and how far it rises if that is all right."""
    f1, shown = model.f1[:, None], (1 - missed) * (1 + model.calls[:, None])
    return f1 * missed, (1 - f1) * 2 * missed / (shown + 2 * missed)


def _largest(shifts: Floats) -> float:
    """The largest sum over classes, which share one tail's surprise. Returns diminish, so the best steps are taken."""
    steps = np.diff(shifts, axis=1)
    return float(np.sort(steps, axis=None)[-steps.shape[1] :].sum())


def _limit(design: Design, effective_sizes: Floats) -> str:
    least = effective_sizes.argmin()
    n, n_groups = round(design.sizes[least]), round(design.spread[least])
    holds = f"{n:,} test particle{'s' * (n > 1)}"
    if grouped := 2 * n_groups <= n:
        holds += f", in effect from {n_groups} group{'s' * (n_groups > 1)}"
    if 2 * n <= design.sizes.max() or 2 * n_groups <= design.spread.max():
        return f"A rare class limits the interval: it has {holds}."
    return f"The number of groups limits the interval: there are {design.n_groups}." if grouped else ""
