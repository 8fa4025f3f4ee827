"""How wide an interval would be with other numbers of particles, groups and seeds, and what would settle a verdict."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from spms.stats.design import MIN_GROUPS
from spms.stats.intervals import Interval, Resampled, by_paired_seed, paired_interval, score_interval

SEED_COUNTS = (5, 10, 20)  # each a multiple of the one before, so that any two can be paired
_WORTH_DOUBLING = 0.85  # twice the seeds narrow an interval to this where they make up about half its variance
_MOST_SEEDS, _MOST_SCALE = 100, 1000  # beyond these, no number is promised


@dataclass(frozen=True)
class Forecast:
    """For one model's score, or for its difference from a baseline."""

    model: Resampled
    baseline: Resampled | None = None

    @property
    def n_particles(self) -> int:
        return len(self.model.y)

    def half_width(self, n_particles: float, n_groups: float, n_seeds: int) -> float:
        """On particles and groups like those that were scored."""
        model, baseline = self.model, self.baseline
        by_seed, by_group, influence = model.by_seed, model.by_group, model.influence
        if baseline:
            by_seed, by_group = by_paired_seed(by_seed, baseline.by_seed), by_paired_seed(by_group, baseline.by_group)
            influence = influence - baseline.influence
        by_fold = model.by_fold - (baseline.by_fold if baseline else 0)
        scale, n_had = self.n_particles / n_particles, len(by_seed)
        # One seed's luck on single groups averages out over seeds. Two seeds' scores say too little of their spread.
        luck = float(by_group.var(axis=0, ddof=1).sum()) if n_had > 1 else 0.0
        seen = float(np.square(by_group.mean(axis=0)).sum())
        of_groups = scale * (max(seen - luck / n_had, 0) + luck / n_seeds)
        of_seeds = _scaled(float(by_seed.var(ddof=1)) if n_had > 2 else luck, luck, n_had, scale)
        if (n_folds := len(by_fold)) > 1 and (between := n_folds * float(by_fold.var(ddof=1))) > 0:
            left = _scaled(between, seen, n_folds, scale) + of_groups - scale * seen
            by_fold = by_fold * math.sqrt(max(left, 0) / between)
        standard = np.arange(n_seeds) - (n_seeds - 1) / 2
        design = model.design.scaled(round(n_particles), round(n_groups))
        expected = replace(
            model,
            by_seed=by_seed.mean() + standard / standard.std(ddof=1) * math.sqrt(of_seeds),
            resamples=np.sqrt([of_groups]),
            influence=math.sqrt(scale) * influence,
            by_fold=by_fold,
            design=design,
        )
        nothing = np.zeros(1)
        if baseline:  # `expected` holds the whole difference
            other = replace(baseline, by_seed=nothing, resamples=nothing, influence=nothing, by_fold=nothing)
            interval = paired_interval(expected, other)
        else:
            interval = score_interval(expected)
        return (interval.high - interval.low) / 2

    def seeds_for(self, n_particles: int, n_groups: int, margin: float) -> int:
        """More than the fewest only where seeds are what keeps the interval wider than the margin."""
        for n_seeds, more in itertools.pairwise(SEED_COUNTS):
            width = self.half_width(n_particles, n_groups, n_seeds)
            if not width > margin or self.half_width(n_particles, n_groups, more) > _WORTH_DOUBLING * width:
                return n_seeds
        return SEED_COUNTS[-1]


@dataclass(frozen=True)
class Needs:
    """What would narrow an interval to `half_width`. A number is None where none in reach would do."""

    half_width: float
    particles: int | None  # in all, in proportionally more groups
    groups: int | None
    seeds: int | None  # on the same particles
    limited_by: str  # "particles", "groups", "seeds" or "tuning"


def needs(model: Resampled, baseline: Resampled, difference: Interval, margin: float) -> Needs:
    """The interval must leave zero behind or fit within the margin, whichever comes first if the difference holds."""
    forecast, n_groups = Forecast(model, baseline), difference.n_groups
    n, had = forecast.n_particles, len(by_paired_seed(model.by_seed, baseline.by_seed))
    lean = (difference.high + difference.low) / 2 - difference.value
    target = max(abs(difference.value), margin - abs(difference.value))
    target = min(target, 0.9 * (difference.high - difference.value - lean))  # a leaning interval may be that narrow
    n_seeds = max(had, SEED_COUNTS[0])
    least = max(1, MIN_GROUPS / n_groups)
    scale = _first(lambda k: forecast.half_width(k * n, k * n_groups, n_seeds) <= target, least, _MOST_SCALE)
    seeds = had > 1 and _first(lambda k: forecast.half_width(n, n_groups, round(k)) <= target, had, _MOST_SEEDS)
    width = forecast.half_width(n, n_groups, n_seeds)
    if had > 1 and forecast.half_width(n, n_groups, 2 * n_seeds) <= _WORTH_DOUBLING * width:
        limited_by = "seeds"
    elif len(model.by_fold) > 1 and forecast.half_width(4 * n, 4 * n_groups, n_seeds) > 0.75 * width:
        limited_by = "tuning"  # four times the particles should halve it
    else:  # would more particles in the same groups do much?
        limited_by = "groups" if 2 * n_groups <= n and _correlated(model, baseline) else "particles"
    return Needs(
        target,
        _round_up(scale * n) if scale else None,
        _round_up(scale * n_groups) if scale else None,
        _round_up(seeds) if seeds else None,
        limited_by,
    )


def way_on(model: Resampled, baseline: Resampled, difference: Interval, margin: float) -> str:
    """What an inconclusive difference rules out, what limits it, and what would settle it."""
    if difference.n_groups < MIN_GROUPS:
        return "So it rules out nothing; a new round needs more groups to test on."
    need, n = needs(model, baseline, difference, margin), len(model.y)
    gain, loss = (math.ceil(1000 * abs(bound)) / 1000 for bound in (difference.high, difference.low))
    limit = {
        "particles": "The number of particles limits the interval.",
        "groups": "The number of groups limits the interval.",
        "seeds": "The luck of training, from seed to seed, limits the interval.",
        "tuning": "The luck of tuning, from one outer fold to the next, limits the interval.",
    }[need.limited_by]
    said = [f"A gain above {gain:.3f} or a loss beyond {loss:.3f} is unlikely.", difference.limit or limit]
    if need.particles is None or need.groups is None:
        instead = (
            f"about {need.seeds} seeds would" if need.seeds else "more trials or seeds would make the fits steadier"
        )
        return " ".join([*said, f"More particles alone would not settle it; {instead}."])
    groups = f" in {need.groups:,} groups" if 2 * difference.n_groups <= n else ""
    seeds = f", or {need.seeds} seeds," if need.seeds and need.limited_by == "seeds" else ""
    said.append(
        f"If the difference holds, about {need.particles:,} scored particles{groups} ({need.particles - n:,} more)"
        f"{seeds} would narrow it to ±{need.half_width:.3f} and settle it."
    )
    return " ".join(said)


def _scaled(variance: float, by_chance: float, n: int, scale: float) -> float:
    """A variance between n seeds or folds, on other particles. What clearly exceeds chance stays."""
    lasts = variance > by_chance * chdtri(n - 1, 0.05) / (n - 1) if n > 1 else False
    return variance - (1 - scale) * by_chance if lasts else scale * variance


def _correlated(model: Resampled, baseline: Resampled) -> bool:
    """Whether groups are few, or differ by over twice what independent particles would."""
    between = np.square(model.by_group.mean(axis=0) - baseline.by_group.mean(axis=0)).sum()
    return model.design.freedom < 20 or bool(between > 2 * np.square(model.influence - baseline.influence).sum())


def _first(enough: Callable[[float], bool], low: float, high: float) -> float | None:
    """About the least value that is enough, by bisection on a log scale."""
    if not enough(high):
        return None
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def _round_up(number: float) -> int:
    """To two significant digits."""
    step = 10 ** max(0, int(math.log10(number)) - 1)
    return int(math.ceil(number / step) * step)
