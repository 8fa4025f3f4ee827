"""Candidate sets on new groups, against the sets that the population's own quantiles would give.

`python -m tests.stats.test_candidates TRIALS` prints the table of docs/statistics.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

from spms.stats import conformal


@dataclass(frozen=True)
class Campaign:
    """Class 0 is hard. A group moves the evidence for the true class of all its particles together."""

    n_groups: int
    n_classes: int = 5
    crossed: bool = False  # a group holds every class, as a day does
    size: int = 20  # particles of a class in a group
    group_sd: float = 0.7
    failing: float = 0.0  # the share of groups in which the evidence is gone
    hard: float = 1.6
    easy: float = 4.5

    def draw(self, rng, n_groups, size):
        y = np.tile(np.arange(self.n_classes), n_groups * size)
        group = np.repeat(np.arange(n_groups), size * self.n_classes)
        group = group if self.crossed else group * self.n_classes + y
        signal = np.where(y == 0, self.hard, self.easy) + rng.normal(0, self.group_sd, group.max() + 1)[group]
        signal *= (rng.random(group.max() + 1) >= self.failing)[group]
        evidence = signal[:, None] * np.eye(self.n_classes)[y] + rng.normal(size=(len(y), self.n_classes))
        return softmax(2 * evidence, axis=1).astype(np.float32), y, group

    def trials(self, n_trials, n_new):
        """Each class's mean coverage, the mean size of a set, and that size with endless groups."""
        rng = np.random.default_rng(0)
        proba, y, group = self.draw(rng, n_new, 1)
        least = np.array([conformal.thresholds(*self.draw(rng, self.n_groups, self.size)) for _ in range(n_trials)])
        # The chance over trials that each class is a candidate for each particle.
        chance = np.stack([np.searchsorted(np.sort(a), p, "right") for a, p in zip(least.T, proba.T, strict=True)], 1)
        chance = np.maximum(chance / n_trials, np.eye(self.n_classes)[proba.argmax(axis=1)])
        ideal = conformal.candidates(proba, conformal.thresholds(proba, y, group))
        return np.bincount(y, chance[np.arange(len(y)), y]) / n_new, chance.sum(axis=1).mean(), ideal.sum(axis=1).mean()


CAMPAIGNS = {
    "12 blocks a class": Campaign(12),
    "12 blocks a class, twice the effect of a block": Campaign(12, group_sd=1.4),
    "12 blocks a class, no effect of a block": Campaign(12, group_sd=0),
    "12 blocks a class, of which 15% fail": Campaign(12, group_sd=0, failing=0.15),
    "12 days, 20 classes": Campaign(12, 20, crossed=True, easy=3.2),
    "12 days, 20 classes, twice the effect of a day": Campaign(12, 20, crossed=True, easy=3.2, group_sd=1.4),
    "6 runs a class": Campaign(6),
    "3 runs a class": Campaign(3),
    "2 runs a class": Campaign(2),
    "6 particles a class": Campaign(6, size=1),
    "200 particles a class": Campaign(200, size=1),
}


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_each_class_is_covered_by_sets_of_useful_size(name):
    campaign = CAMPAIGNS[name]
    coverage, size, ideal = campaign.trials(300 if campaign.size == 1 else 60, 3000)
    assert coverage.min() >= 0.9 - 0.015  # three standard errors of 3,000 new particles
    assert size <= 2 * ideal


def test_a_class_without_rows_is_always_a_candidate_and_asks_for_more_folds():
    proba, y, group = Campaign(30).draw(np.random.default_rng(0), 30, 2)
    assert conformal.thresholds(proba[y > 0], y[y > 0], group[y > 0])[0] == 0
    assert conformal.has_enough(y, group, y >= 0)
    assert not conformal.has_enough(y, group, y > 0) and not conformal.has_enough(y, group, group < 60)


if __name__ == "__main__":
    for name, campaign in CAMPAIGNS.items():
        coverage, size, ideal = campaign.trials(int(sys.argv[1]), 20_000)
        print("", name, f"{coverage.min():.1%}", f"{size:.2f}", f"{ideal:.2f}", "", sep=" | ")
