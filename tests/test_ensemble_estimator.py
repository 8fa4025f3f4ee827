import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from spms import EnsembleClassifier
from spms.data.simulate import draw


def small(random_state=0):
    return EnsembleClassifier("smoke", random_state=random_state)


def spectra(y, seed=0):
    return np.eye(8)[y] + np.random.default_rng(seed).exponential(0.05, (len(y), 8))


TRUTH = np.arange(90) % 3
X = spectra(TRUTH)


@parametrize_with_checks(
    [small()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks unlabeled rows, not a class"},
)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    for module in ("spms.ensemble_estimator", "spms.models.ensemble"):
        monkeypatch.setattr(f"{module}.N_FOLDS", 2)  # the checks fit about a hundred times
    check(estimator)


def test_a_pipeline_on_a_data_frame_with_named_classes_survives_clone_and_pickle():
    table, names = pd.DataFrame(X, columns=list("abcdefgh")), np.array(["soot", "dust", "pollen"], object)[TRUTH]
    pipeline = make_pipeline(MaxAbsScaler().set_output(transform="pandas"), small())
    pipeline.fit(table, pd.Series(np.where(np.arange(90) < 60, names, -1)))
    assert list(pipeline.classes_) == ["dust", "pollen", "soot"]
    assert list(pipeline.predict(table)) == list(names)
    for copy in (pickle.loads(pickle.dumps(pipeline)), clone(pipeline).fit(table[:60], names[:60])):
        assert copy.predict_proba(table) == pytest.approx(pipeline.predict_proba(table), abs=0.05)
    with pytest.raises(ValueError, match="feature names"):
        pipeline[-1].predict(table[list("hgfedcba")])


def test_only_the_seed_matters_not_unlabeled_rows_the_unit_or_the_threads():
    expected, n_threads = small().fit(X, TRUTH).predict_proba(X), torch.get_num_threads()
    torch.set_num_threads(3)
    model = small().fit(np.vstack([9 * X[:, ::-1], X]) * 2.0**-200, np.r_[np.full(90, -1), TRUTH])
    assert torch.get_num_threads() == 3
    torch.set_num_threads(n_threads)
    assert np.array_equal(model.predict_proba(X * 2.0**-200), expected)
    assert (model.folds_[:90] == -1).all()
    assert not np.array_equal(small(1).fit(X, TRUTH).predict_proba(X), expected)


def test_the_inner_folds_part_no_group_and_no_copies():
    sample = draw(200, shares={"Illite": 1, "K Feldspar": 1}, duplicates=0)
    rich = np.flatnonzero((sample.counts > 0).sum(axis=1) >= 12)[:30]
    x, y = np.vstack([sample.counts, 3 * sample.counts[rich]]), np.r_[sample.y, sample.y[rich]]
    groups = [f"run {row % 20}" for row in range(len(sample.y))] + [None] * 30
    folds = small().fit(x, y, groups=groups).folds_
    assert set(folds) == set(range(5))
    assert (pd.Series(folds).groupby(pd.Series(groups)).nunique() == 1).all()
    assert np.array_equal(folds[-30:], folds[rich])


def test_cross_validation_hands_the_groups_on():
    groups = np.arange(90) // 15  # each training half has three, so two of the inner folds are empty
    scores = cross_val_score(small(), X, TRUTH, groups=groups, cv=GroupKFold(2), params={"groups": groups})
    assert scores.tolist() == [1, 1]


def test_a_class_in_one_group_is_learned_and_does_not_flatten_the_blend():
    model = small().fit(X, TRUTH, groups=np.where(TRUTH == 2, -1, np.arange(90)))
    assert model.predict_proba(spectra(TRUTH, seed=1))[np.arange(90), TRUTH].min() > 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": np.full(90, -1)}, "at least one labeled row"),
        ({"y": np.where(TRUTH == 0, 0, -1)}, "two classes, got 1 class"),
        ({"groups": TRUTH}, "holds for 0 of 3 classes"),
        ({"X": np.eye(8)[TRUTH] + 1}, "holds for 0 of 3 classes"),
        ({"groups": TRUTH[1:]}, "one value for each of the 90 rows"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        small().fit(**{"X": X, "y": TRUTH} | arguments)


def test_an_unknown_preset_is_named():
    with pytest.raises(ValueError, match="got 'quik'"):
        EnsembleClassifier("quik").fit(X, TRUTH)
