from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ensemble import load, outer_splits
from spms.models import family
from spms.models.base import Budget, Development, Member
from spms.models.ensemble import PARTS, weigh, with_spacings
from spms.models.novelty import fit_novelty
from spms.protocol.development import development as development_of

BUDGET = Budget(epochs=6, min_steps=4, boosting_rounds=5, trees=10)


def spectra(y, *, n_peaks=24, spread=0.5, seed=0):
    """Each class raises three peaks of its own above a common background."""
    noise = np.random.default_rng(seed).lognormal(0, spread, (len(y), n_peaks))
    return (noise * (0.05 + (np.arange(n_peaks) // 3 == y[:, None]))).astype(np.float32)


def development(n_classes, n=300, **options):
    y = np.arange(n) % n_classes
    return Development(
        spectra(y, **options), y, (np.arange(n) // n_classes % 5).astype(np.int8), np.arange(n), n_classes
    )


@pytest.mark.parametrize("model", ["ensemble", "xgboost", "control"])
def test_the_predicted_folds_labels_choose_nothing(model):
    data, kind = development(3, spread=1.5), family(model)
    config, member = kind.default(BUDGET), Member(data.split(2).blind(), 0)
    relabeled = replace(data, y=np.where(data.fold == 2, (data.y + 1) % 3, data.y))
    before, after = (kind.fit(each, config, [member], BUDGET)[0].proba for each in (data, relabeled))
    assert np.array_equal(before, after)
    assert (before.argmax(axis=1) == data.y[data.fold == 2]).mean() > 0.6


def test_the_boosted_trees_get_every_label_unless_the_plan_was_frozen_otherwise():
    data, kind = development(3), family("ensemble")
    config = kind.default(BUDGET)
    earlier = {name: value for name, value in config.items() if name != "early_stopping"}
    states = [kind.fit(data, each, [data.member(None, 0)], BUDGET)[0].state for each in (config, earlier)]
    assert [state["xgboost/class_sizes"].sum() for state in states] == [300, 240]


def test_predicting_asks_fewer_parts_and_gives_what_was_scored_in_any_unit():
    data, kind = development(2, n_peaks=14, spread=1.8), family("ensemble")
    members = [data.member(fold, 0) for fold in range(5)]
    config, _ = weigh(data, [[fit.proba for fit in kind.fit(data, {"part": p}, members, BUDGET)] for p in PARTS])
    (fit,) = kind.fit(data, config, members[:1], BUDGET)
    assert fit.proba.max(axis=1).min() < 0.9 < 0.97 < fit.proba.max()  # both opinions are given
    assert kind.predict(fit.state, config, 1024 * data.x[data.fold == 0]) == pytest.approx(fit.proba, abs=1e-4)


def test_spacings_stay_when_the_peaks_move():
    x = np.zeros((2, 40), np.float32)
    x[0, [3, 21]] = x[1, [10, 28]] = 5, 2
    spacings = with_spacings(x)[:, 40:]
    assert [np.flatnonzero(row).tolist() for row in spacings] == [[17], [17]]  # 18 columns apart


def test_a_new_class_is_unknown_and_familiar_spectra_are_not():
    data = development(5, n=1000)
    found = fit_novelty(data.x, data.y, data.fold, 5)
    y = np.arange(6000) % 6
    unknown, similarity = found.novelty.judge(spectra(y, seed=1))
    assert unknown[y == 5].all()
    assert 0.003 < unknown[y < 5].mean() < 0.03
    assert np.median(similarity[y < 5]) == pytest.approx(np.median(found.similarity), abs=0.002)


def test_left_out_detection_tells_of_twin_classes():
    data = development(5, n=1000)
    x = spectra(np.minimum(data.y, 3))
    detection = fit_novelty(x, data.y, data.fold, 5).left_out_detection
    assert detection[:3].min() > 0.95
    assert detection[3:].max() < 0.08


def test_the_cut_holds_for_new_groups():
    def groups(seed):
        """Near copies of 500 spectra, which would vouch for each other if groups were split."""
        x = np.repeat(spectra(np.arange(500) % 4, spread=1, seed=seed), 4, axis=0)
        return x * np.random.default_rng(seed).lognormal(0, 0.01, x.shape).astype(np.float32)

    group = np.arange(2000) // 4
    found = fit_novelty(groups(0), group % 4, (group // 4 % 5).astype(np.int8), 4)
    assert found.novelty.judge(groups(1))[0].mean() < 0.04


def test_thousands_of_real_particles_of_one_peak_are_familiar(real_data):
    dataset = load("icp_titanium", real_data)
    *_, folds = outer_splits(dataset, 2)  # in float32, the second's kernel is not positive definite
    data = development_of(dataset, folds)
    found = fit_novelty(data.x, data.y, data.fold, data.n_classes)
    assert found.unknown.mean() == pytest.approx(0.02, abs=0.005)
    assert found.unknown[data.y == dataset.classes.index("ENP")].mean() < 0.02
