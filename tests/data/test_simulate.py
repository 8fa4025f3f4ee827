import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from spms.data.chemistry import CATEGORIES
from spms.data.simulate import CLASSES, PEAKS, draw, mixture, simulate

COLUMNS = [str(-mz) for mz in range(1, 195)]


def filtered(table):
    return table[(table[COLUMNS] > 0).sum(axis=1) >= 2]


def roots(counts):
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True))


@pytest.fixture(scope="module")
def campaign():
    return simulate()


@pytest.fixture(scope="module")
def classifier():
    sample = draw(4000, seed=1)
    return LogisticRegression(C=30, max_iter=1000).fit(roots(sample.counts), sample.y)


def test_tables_have_the_studys_shape_after_the_filter(campaign):
    labeled, pool = campaign
    assert list(labeled) == ["id", "label", "day", "time", "size_um", "simulated", *COLUMNS]
    assert list(pool) == [name for name in labeled if name != "label"]
    assert (len(filtered(labeled)), len(filtered(pool))) == (18_678, 14_478)
    assert 0.01 < 1 - 18_678 / len(labeled) < 0.05
    both = pd.concat(campaign)
    assert both["id"].is_unique
    assert set(both["simulated"]) == {"yes"}
    assert both[COLUMNS].to_numpy().dtype.kind == "i"
    assert labeled["time"].is_monotonic_increasing


def test_classes_are_imbalanced_and_span_many_days(campaign):
    labeled = filtered(campaign[0])
    shares = labeled["label"].value_counts(normalize=True)
    assert len(shares) == 20
    assert set(shares.index) == set(CATEGORIES)
    assert shares["Soot"] < 0.01
    assert labeled.groupby("label")["day"].nunique().min() >= 30


@pytest.mark.parametrize(
    ("label", "base_peak"), [("Soot", "-24"), ("Snomax", "-79"), ("Kaolinite", "-59"), ("Bacteria", "-79")]
)
def test_base_peaks_follow_the_chemistry(campaign, label, base_peak):
    assert campaign[0].query("label == @label")[COLUMNS].median().idxmax() == base_peak


def test_a_seed_repeats_and_another_shares_no_spectrum():
    first, again, other = (simulate(seed=seed, labeled=300, unlabeled=50)[0] for seed in (3, 3, 4))
    pd.testing.assert_frame_equal(first, again)
    assert filtered(first).merge(filtered(other), on=COLUMNS).empty


@pytest.mark.parametrize(("n", "least"), [(600, 14), (280, 14), (100, 5), (1, 1)])
def test_small_sets_keep_their_rare_classes(n, least):
    labeled, pool = simulate(labeled=n, unlabeled=0)
    assert (len(filtered(labeled)), len(pool)) == (n, 0)
    assert filtered(labeled)["label"].value_counts().min() >= least


@pytest.mark.parametrize(("duplicates", "exact", "near"), [(0, 0, 0), (1, 0.02, 0.03)])
def test_duplicates(duplicates, exact, near):
    counts = draw(3000, duplicates=duplicates).counts
    distinct = np.unique(counts, axis=0)
    assert 1 - len(distinct) / len(counts) == pytest.approx(exact, rel=0.35)
    similarity = np.triu(roots(distinct) @ roots(distinct).T, 1)
    assert (similarity > 0.9995).sum() / len(counts) == pytest.approx(near, rel=0.35)


def day_effect(**options):
    """Bacteria's phosphate ratio by day: the p-value that the days are alike, and their means."""
    sample = draw(4000, shares={"Bacteria": 1}, duplicates=0, **options)
    ratio = np.log1p(sample.counts[:, PEAKS.index("-79")]) - np.log1p(sample.counts[:, PEAKS.index("-63")])
    days = [ratio[sample.day == day] for day in np.unique(sample.day)]
    return f_oneway(*days).pvalue, [day.mean() for day in days]


def test_drift_belongs_to_the_instrument_and_can_be_switched_off():
    (p_value, means), (_, other_means) = day_effect(seed=0), day_effect(seed=1)
    assert p_value < 1e-10
    assert np.corrcoef(means, other_means)[0, 1] > 0.8
    assert day_effect(drift=0)[0] > 0.01


def test_feldspars_and_three_soils_are_the_hard_classes(classifier):
    sample = draw(6000, seed=2)
    scores = f1_score(sample.y, classifier.predict(roots(sample.counts)), average=None)
    f1 = pd.Series(scores, CLASSES).sort_values()
    soils = {"Argentinian soil", "Chinese soil", "German soil"}
    assert 0.85 < f1.mean() < 0.95
    assert f1.index[0] == "Na Feldspar"
    assert set(f1.index[:7]) == {name for name in CLASSES if "Feldspar" in name} | soils
    assert f1[["Bacteria", "Snomax", "SOA"]].min() > 0.97


def test_a_mixture_has_the_shares_asked_for_and_a_shift_costs_accuracy(classifier):
    shares = {"Na Feldspar": 3, "German soil": 1}
    near, far = (mixture(shares, 1000, shift=shift) for shift in (0, 3))
    assert near["label"].value_counts().to_dict() == {"Na Feldspar": 750, "German soil": 250}
    accuracy = [
        classifier.score(roots(table[COLUMNS].to_numpy()), table["label"].map(CLASSES.index)) for table in (near, far)
    ]
    assert abs(accuracy[0] - accuracy[1]) > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": -1}, "number of spectra"),
        ({"seed": -1}, "seed"),
        ({"drift": float("nan")}, "drift"),
        ({"duplicates": 11}, "duplicates"),
        ({"shares": {"Gold": 1}}, "Gold"),
        ({"shares": {"Soot": 0}}, "not all zero"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        draw(**{"n": 10} | options)


def test_arrays_need_numpy_alone():
    script = (
        "import sys; sys.modules.update(pandas=None, scipy=None, sklearn=None);"
        "from spms.data.simulate import draw; print(draw(50).counts.shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "(50, 194)"
