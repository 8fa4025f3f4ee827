import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.metrics import f1_score

from spms.stats import blending, conformal
from spms.stats.calibration import ece, ece_floor


def witnesses(shares, signals, n=6000, seed=0):
    """Labels, and the exact log posterior of each model that sees its own noisy copy of them."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    seen = [signal * np.eye(len(shares))[y] + rng.normal(size=(n, len(shares))) for signal in signals]
    return y, np.stack([log_softmax(s * x + np.log(shares), axis=1) for s, x in zip(signals, seen, strict=True)])


def test_sharpness_undoes_a_planted_temperature():
    y, (logs,) = witnesses([0.25] * 4, [1.5])
    assert blending.sharpness(3 * logs, y) == pytest.approx(1 / 3, rel=0.06)
    assert blending.sharpness(logs[:0], y[:0]) == pytest.approx(1, abs=1e-3)


def test_independent_models_get_weight_one_and_noise_gets_none():
    y, logs = witnesses([0.25] * 4, [1.0, 1.5, 1.5])
    logs[2] = np.random.default_rng(1).permutation(logs[2])
    blend = blending.fit_blend(logs, y, np.bincount(y), n_first=1)
    assert blend.second.weights == pytest.approx((1, 1, 0), abs=0.1)


def test_the_pool_keeps_a_rare_class_and_stays_calibrated():
    y, logs = witnesses([0.9, 0.07, 0.03], [0.8, 0.8], n=20_000)
    sizes, fold = np.bincount(y), (np.arange(len(y)) % 5).astype(np.int8)
    proba = blending.cross_fitted(logs, y, fold, sizes, n_first=1)
    least_loss = (logs.sum(axis=0) - np.log(sizes)).argmax(axis=1)  # the exact posterior's call
    assert f1_score(y, proba.argmax(axis=1), average="macro") > f1_score(y, least_loss, average="macro") + 0.03
    assert ece(proba.max(axis=1), proba.argmax(axis=1) == y) < ece_floor(proba.max(axis=1)) + 0.02


def test_a_folds_labels_do_not_reach_its_own_probabilities():
    y, logs = witnesses([0.5, 0.3, 0.2], [1, 1], n=500)
    sizes, fold = np.bincount(y), (np.arange(len(y)) % 5).astype(np.int8)
    before, after = (blending.cross_fitted(logs, each, fold, sizes, 1) for each in (y, np.where(fold == 0, 0, y)))
    assert np.array_equal(before[fold == 0], after[fold == 0])
    assert not np.array_equal(before[fold == 1], after[fold == 1])


def test_candidates_cover_each_class_even_with_wrong_probabilities():
    (y, (logs,)), (new_y, (new_logs,)) = (witnesses([0.6, 0.25, 0.15], [1.0], n=12_000, seed=seed) for seed in (0, 1))
    least = conformal.thresholds(softmax(4 * logs, axis=1), y, np.arange(len(y)))
    chosen = conformal.candidates(softmax(4 * new_logs, axis=1), least)
    rows = np.arange(len(new_y))
    assert np.bincount(new_y, chosen[rows, new_y]) / np.bincount(new_y) == pytest.approx([0.9] * 3, abs=0.025)
    assert chosen[rows, new_logs.argmax(axis=1)].all()
