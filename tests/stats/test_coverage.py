"""Intervals in the hard cases: rare classes, and few groups that differ much."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from spms.stats.forecast import Forecast
from spms.stats.intervals import bootstrap, paired_interval, score_interval, verdict
from tests.stats.populations import POPULATIONS, Population, trials

# Those that lie near 95% take more trials than a test can afford.
QUICK = [name for name in POPULATIONS if not name.startswith(("12 days", "20 balanced", "2 runs a class, 20"))]


def test_the_truth_is_the_macro_f1_of_a_very_large_fold():
    population = Population(n=200_000, rare=(5000,), rare_recalls=(0.9, 0.7), stray=0.1)
    y, models, _ = population.draw(np.random.default_rng(0))
    assert [f1_score(y, model[0], average="macro") for model in models] == pytest.approx(population.truth, abs=0.002)
    assert -np.diff(POPULATIONS["a rare class of 3"].truth) == pytest.approx(0.023, abs=0.0005)


@pytest.mark.parametrize("name", QUICK)
def test_intervals_cover_and_verdicts_are_rarely_false(name):
    found = trials(POPULATIONS[name], 150)
    assert min(found["difference"], found["score"]) >= 0.93 and found["false"] < 0.07


def test_equal_models_on_a_large_balanced_fold_have_no_practical_effect():
    assert trials(POPULATIONS["20 balanced classes, equal models"], 100)["same"] >= 0.75


def test_a_gain_is_found_on_two_runs_a_class():
    assert trials(Population(runs=2, n_classes=20, group_share=0.02, recalls=(0.85, 0.82)), 100)["helps"] >= 0.8


@pytest.mark.parametrize("n", [1, 3, 7])
def test_agreement_on_a_rare_class_proves_nothing_and_the_note_says_why(n):
    y = np.r_[np.arange(2700) % 4, [4] * n]
    models = bootstrap(y, [y[None], y[None]], np.arange(len(y)))
    called, note = verdict(paired_interval(*models), 0.01)
    assert called == "inconclusive" and note.startswith(f"A rare class limits the interval: it has {n} test particle")
    clopper_pearson = 0.025 ** (1 / n)
    assert score_interval(models[0]).low == pytest.approx((4 + clopper_pearson) / 5, abs=0.002)


def test_a_class_in_one_group_counts_as_one_particle():
    y = np.r_[np.arange(2700) % 4, [4] * 200]
    interval = paired_interval(*bootstrap(y, [y[None], y[None]], np.minimum(np.arange(len(y)), 2700)))
    assert interval.high > 0.19 and interval.limit.endswith("200 test particles, in effect from 1 group.")


def test_a_class_that_is_only_predicted_may_have_any_score():
    y = np.arange(3000) % 3
    predicted = np.r_[3, y[1:]][None]
    interval = score_interval(bootstrap(y, [predicted], np.arange(3000))[0])
    assert interval.value == pytest.approx(0.75, abs=0.001) and interval.high > 0.99
    assert score_interval(bootstrap(y, [predicted], np.arange(3000), present_only=True)[0]).low > 0.99


@pytest.mark.parametrize(
    ("fold", "development"),
    [({}, {}), ({"rare": (3,)}, {"rare": (18,)}), ({"runs": 2}, {"runs": 12}), ({"n_groups": 6}, {"n_groups": 36})],
)
def test_the_expected_half_width_is_that_of_a_fold(fold, development):
    large = Population(n=6 * 900, group_share=0.1, **development)
    drawn = [large.draw(np.random.default_rng(seed)) for seed in range(1, 7)]
    small = Population(n=900, group_share=0.1, **fold)
    n_groups = len(np.unique(small.draw(np.random.default_rng(0))[2]))
    found = trials(small, 40)
    for n_models, width in ((2, "width"), (1, "score_width")):
        expected = [Forecast(*bootstrap(y, m[:n_models], g)).half_width(900, n_groups, 5) for y, m, g in drawn]
        assert np.mean(expected) == pytest.approx(found[width], rel=0.25)
