import numpy as np
import pytest
from sklearn import metrics as reference

from spms.stats import calibration, metrics
from spms.stats.intervals import bootstrap, score_interval


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(20))
def test_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)  # so few rows that classes are absent, or only predicted
    y, predicted = rng.integers(0, 8, (2, rng.integers(3, 40)))
    counts = metrics.confusion(y, predicted, 9)
    assert metrics.macro_f1(counts) == pytest.approx(reference.f1_score(y, predicted, average="macro"))
    assert metrics.accuracy(counts) == pytest.approx(reference.accuracy_score(y, predicted))
    assert metrics.balanced_accuracy(counts) == pytest.approx(reference.balanced_accuracy_score(y, predicted))
    assert (counts == reference.confusion_matrix(y, predicted, labels=range(9))).all()


def test_ece_by_hand():
    confidence = np.array([1.0, 0.96, 0.5, 0.5])  # two bins: 1.96 claimed for 1 right, 1.0 claimed for 2 right
    assert calibration.ece(confidence, np.array([True, False, True, True])) == pytest.approx((0.96 + 1.0) / 4)


def test_ece_floor_is_the_mean_absolute_deviation_of_a_binomial():
    closed_form = np.sqrt(2 / np.pi * 0.9 * 0.1 / 1450)
    assert calibration.ece_floor(np.full(1450, 0.9), n_draws=1000) == pytest.approx(closed_form, rel=0.1)


def test_score_interval_matches_a_plain_bootstrap_of_whole_groups():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 10)
    y = rng.integers(0, 3, 600)
    predicted = np.where(rng.random(600) < rng.uniform(0.4, 1, 60)[group], y, (y + 1) % 3)
    rows = np.arange(600).reshape(60, 10)
    samples = (rows[rng.integers(0, 60, 60)].ravel() for _ in range(400))
    low, high = np.quantile([reference.f1_score(y[s], predicted[s], average="macro") for s in samples], [0.025, 0.975])

    interval = score_interval(bootstrap(y, [predicted[None]], group)[0])

    assert interval.value == pytest.approx(reference.f1_score(y, predicted, average="macro"))
    assert (interval.low, interval.high) == pytest.approx((low, high), abs=0.01)
