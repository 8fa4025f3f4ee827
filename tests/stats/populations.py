"""Test folds drawn from populations whose macro-F1 is known in closed form.

`python -m tests.stats.populations TRIALS` prints the coverage table of docs/statistics.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from spms.stats.intervals import bootstrap, paired_interval, score_interval, verdict

MARGIN = 0.01


@dataclass(frozen=True)
class Population:
    """Two models. One is right where a normal score lies under its class's cut, so recalls hold exactly."""

    rare: tuple[int, ...] = ()  # particles of each rare class; the other classes share the rest
    rare_recalls: tuple[float, float] = (0.9, 0.9)  # of the model and of the baseline
    recalls: tuple[float, float] = (0.9, 0.9)
    n: int = 2700
    n_classes: int = 5
    n_groups: int = 0  # that cross the classes, as days do
    runs: int = 0  # groups of each class, as files or time blocks are
    rare_runs: int = 0
    uneven: float = 0.0  # the deviation of the logarithm of a class's share of a group
    group_share: float = 0.0  # of the scores' variance
    rare_group_share: float = 0.0
    own_share: float = 0.2  # of a group's and of a particle's variance, that the models do not have in common
    seed_share: float = 0.0  # of a particle's variance, that the seeds do not have in common
    stray: float = 0.0  # how readily an error names a rare class, against a common one

    def by_class(self, common, rare):
        return np.array([common] * (self.n_classes - len(self.rare)) + [rare] * len(self.rare))

    @property
    def sizes(self):
        n_common = self.n_classes - len(self.rare)
        return np.array([(self.n - sum(self.rare)) // n_common] * n_common + list(self.rare))

    @property
    def errors(self):
        """(true, called) chances, given an error."""
        odds = self.by_class(1.0, self.stray) * (1 - np.eye(self.n_classes))
        return odds / odds.sum(axis=1, keepdims=True)

    @property
    def truth(self):
        recall = self.by_class(self.recalls, self.rare_recalls).T
        hits = self.sizes * recall
        return (2 * hits / (self.sizes + hits + (self.sizes - hits) @ self.errors)).mean(axis=1)

    def groups(self, rng, y):
        group = np.arange(len(y))
        for k, runs in enumerate(self.by_class(self.runs, self.rare_runs or self.runs)):
            if n := runs or self.n_groups:
                ends = rng.lognormal(0, self.uneven, n).cumsum()
                place = np.searchsorted(ends / ends[-1], (np.arange(self.sizes[k]) + 0.5) / self.sizes[k])
                group[y == k] = group[y == k][0] * bool(runs) + place
        return group

    def draw(self, rng):
        y = np.repeat(np.arange(self.n_classes), self.sizes)
        group, n = self.groups(rng, y), len(y)

        def mixed(common, own, share):
            return np.sqrt(1 - share) * common + np.sqrt(share) * own

        def of_models():
            return mixed(rng.normal(size=n), rng.normal(size=(2, 1, n)), self.own_share)

        particle = mixed(of_models(), rng.normal(size=(2, 5 if self.seed_share else 1, n)), self.seed_share)
        share = self.by_class(self.group_share, self.rare_group_share or self.group_share)[y]
        score = mixed(particle, of_models()[..., group], share)
        cut = ndtri(self.by_class(self.recalls, self.rare_recalls).T)[:, None, y]
        wrong = (rng.random((n, 1)) > self.errors.cumsum(axis=1)[y, :-1]).sum(axis=1)
        return y, list(np.where(score < cut, y, wrong)), group


_GAIN = {"rare_recalls": (0.9, 0.713), "own_share": 0.0, "seed_share": 0.02}  # 0.023, in the rare class alone
_STRONG = {"group_share": 0.3, "recalls": (0.9, 0.85), "own_share": 0.3}
_NESTED = {"rare": (40,), "rare_group_share": 0.5, "rare_recalls": (0.8, 0.6), "own_share": 0.5}
POPULATIONS = {
    "a rare class of 1": Population(rare=(1,), **_GAIN),
    "a rare class of 3": Population(rare=(3,), **_GAIN),
    "a rare class of 7": Population(rare=(7,), **_GAIN),
    "of 7, recalls 0.25 and 0.05": Population(rare=(7,), rare_recalls=(0.25, 0.05)),
    "of 7, recalls 0.99 and 0.8": Population(rare=(7,), rare_recalls=(0.99, 0.8)),
    "of 7, equal models, with false calls": Population(rare=(7,), rare_recalls=(0.6, 0.6), stray=0.02),
    "rare classes of 1, 3 and 7": Population(rare=(1, 3, 7), rare_recalls=(0.8, 0.6)),
    "20 classes, ten of them of 3": Population(rare=(3,) * 10, n_classes=20, rare_recalls=(0.7, 0.4), own_share=0.5),
    "a class of 40 in one group": Population(rare_runs=1, **_NESTED),
    "a class of 40 in two groups, the others in 7 days": Population(rare_runs=2, n_groups=7, **_NESTED),
    "2 days": Population(n_groups=2, **_STRONG),
    "5 days": Population(n_groups=5, **_STRONG),
    "7 days of uneven size and mixture": Population(n_groups=7, uneven=1, **_STRONG),
    "12 days": Population(n_groups=12, **_STRONG),
    "1 run a class": Population(runs=1, **_STRONG),
    "2 runs a class": Population(runs=2, **_STRONG),
    "2 runs a class, 20 classes": Population(runs=2, n_classes=20, **_STRONG),
    "2 runs a class, 20 classes, one of them hard": Population(
        runs=2, n_classes=20, rare=(135,), rare_group_share=0.4, rare_recalls=(0.7, 0.6), recalls=(0.99, 0.99)
    ),
    "5 days, twice the effect of a day": Population(n_groups=5, group_share=0.6, recalls=(0.9, 0.8), own_share=0.3),
    "12 days, twice the effect of a day": Population(n_groups=12, group_share=0.6, recalls=(0.9, 0.8), own_share=0.3),
    "12 days, equal models": Population(n_groups=12, group_share=0.3, own_share=0.3),
    "20 balanced classes, equal models": Population(n_classes=20, own_share=0.02, seed_share=0.02),
}


def trials(population, n_trials, seed=0):
    """Shares of trials, and the mean half-widths."""
    rng, truth, rows = np.random.default_rng(seed), population.truth, []
    gain = truth[0] - truth[1]
    wrong = ["helps"] * int(gain <= 0) + ["hurts"] * int(gain >= 0) + ["no practical effect"] * int(abs(gain) > MARGIN)
    for trial in range(n_trials):
        models = bootstrap(*population.draw(rng), n_resamples=200, seed=trial)
        difference, scores = paired_interval(*models), [score_interval(model) for model in models]
        called = verdict(difference, MARGIN)[0]
        covered = [
            each.low <= true <= each.high for each, true in zip([difference, *scores], [gain, *truth], strict=True)
        ]
        widths = [(each.high - each.low) / 2 for each in (difference, scores[0])]
        rows.append([*covered, called in wrong, called == "helps", called == "no practical effect", *widths])
    difference, first, second, false, helps, same, width, score_width = np.mean(rows, axis=0)
    return {
        "difference": difference,
        "score": min(first, second),
        "false": false,
        "helps": helps,
        "same": same,
        "width": width,
        "score_width": score_width,
    }


if __name__ == "__main__":
    for name, population in POPULATIONS.items():
        found = trials(population, int(sys.argv[1]))
        shares = (f"{found[key]:.1%}" for key in ("difference", "score", "false"))
        print("", name, *shares, f"±{found['width']:.3f}", "", sep=" | ", flush=True)
