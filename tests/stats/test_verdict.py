"""The paired interval and its verdict, on synthetic predictions whose true difference is known."""

import numpy as np
import pytest
from scipy import stats

from spms.stats.intervals import Interval, bootstrap, paired_interval, t_interval, verdict

N_TRIALS = 1000
SAMPLING_ERROR = 2.58 * np.sqrt(0.05 * 0.95 / N_TRIALS)


def difference(rng, *, gain, n=600, n_classes=4, n_groups=None, group_sd=0.0, seed_sd=0.0):
    """Classes are equally common and errors uniform, so a model's true macro-F1 is its chance to be right."""
    y = rng.integers(0, n_classes, n)
    group = np.arange(n) % (n_groups or n)
    hardness = rng.random(n)  # models mostly fail on the same particles, and seeds of one model more so
    predictions = []
    for skill in (0.8 + gain, 0.8):
        own = np.where(rng.random(n) < 0.8, hardness, rng.random(n))
        draws = np.where(rng.random((5, n)) < 0.8, own, rng.random((5, n)))
        chance = skill + rng.normal(0, group_sd, n)[group] + rng.normal(0, seed_sd, (5, 1))
        predictions.append(np.where(draws < chance, y, (y + rng.integers(1, n_classes, (5, n))) % n_classes))
    return paired_interval(*bootstrap(y, predictions, group, n_resamples=100, seed=rng.integers(2**32)))


SETTINGS = {
    "no groups": {},
    "five groups": {"n_groups": 5, "group_sd": 0.04},
    "large seed variance": {"seed_sd": 0.04},
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_interval_covers_the_true_difference(setting):
    rng = np.random.default_rng(1)
    found = [difference(rng, gain=0.02, **SETTINGS[setting]) for _ in range(N_TRIALS)]
    coverage = np.mean([interval.low <= 0.02 <= interval.high for interval in found])
    print(f"{setting}: coverage {coverage:.1%}")
    # A seed's luck on single particles enters both variances, so the interval may be a little wide.
    assert 0.95 - SAMPLING_ERROR <= coverage <= 0.97 + SAMPLING_ERROR


@pytest.mark.parametrize("setting", SETTINGS)
def test_equal_models_are_rarely_told_apart(setting):
    rng = np.random.default_rng(2)
    called = [verdict(difference(rng, gain=0, **SETTINGS[setting]), 0.01)[0] for _ in range(N_TRIALS)]
    false = np.isin(called, ["helps", "hurts"]).mean()
    print(f"{setting}: false verdicts {false:.1%}")
    assert false <= 0.05 + SAMPLING_ERROR


def test_a_gain_of_two_points_is_found_at_the_size_of_the_study():
    rng = np.random.default_rng(3)
    called = [verdict(difference(rng, gain=0.02, n=2700, n_classes=20), 0.01)[0] for _ in range(N_TRIALS)]
    print(f"found {called.count('helps') / N_TRIALS:.1%}")
    assert called.count("helps") >= 0.8 * N_TRIALS


def test_with_seed_variance_alone_the_interval_is_the_paired_t_test():
    by_seed = np.array([-0.004, -0.003, -0.006, -0.004, -0.009])
    interval = t_interval(by_seed, 0.0, 100, 10_000)
    assert (interval.low, interval.high) == pytest.approx(tuple(stats.ttest_1samp(by_seed, 0).confidence_interval()))


@pytest.mark.parametrize(
    ("low", "high", "n_groups", "expected", "caveat"),
    [
        (0.002, 0.009, 50, "no practical effect", ""),
        (0.002, 0.03, 50, "helps", "smaller than the margin"),
        (0.02, 0.03, 50, "helps", ""),
        (-0.03, -0.02, 5, "hurts", ""),
        (-0.005, 0.03, 50, "inconclusive", ""),
        (0.02, 0.03, 4, "inconclusive", "5 test groups"),
    ],
)
def test_verdicts(low, high, n_groups, expected, caveat):
    called, note = verdict(Interval((low + high) / 2, low, high, n_groups), 0.01)
    assert called == expected
    assert caveat in note and bool(note) == bool(caveat)


@pytest.mark.parametrize(("n", "expected"), [(40, "inconclusive"), (2700, "no practical effect")])
def test_agreement_on_a_small_fold_proves_no_equivalence(n, expected):
    y = np.arange(n) % 4
    assert verdict(paired_interval(*bootstrap(y, [y[None], y[None]], np.arange(n))), 0.01)[0] == expected
