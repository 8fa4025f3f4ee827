from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from spms.classify.composition import Tally
from spms.classify.stretches import Stretches
from spms.stats.composition import interval, unmix, wilson

RATES = np.array([[0.78, 0.2, 0.0, 0.02], [0.1, 0.83, 0.05, 0.02], [0.0, 0.0, 0.9, 0.1]])


def model(confusion, n_groups=10**6):
    reference = SimpleNamespace(
        confusion=confusion, class_counts=confusion.sum(axis=1), n_groups=n_groups, familiar_unknown_share=0
    )
    return SimpleNamespace(classes=("clay", "feldspar", "soot"), reference=reference)


def tally(outcome, *, time=pd.NaT, size=np.nan, time_bin=None, confusion=None, n_groups=10**6):
    counted = Tally(model(np.diag([500] * 3) if confusion is None else confusion, n_groups), time_bin)
    counted.add(np.array(outcome), pd.DataFrame({"time": time, "size": size}, index=range(len(outcome))))
    return counted


@pytest.mark.parametrize("count", [0, 1, 17, 40])
def test_wilson_is_scipys(count):
    _, low, high = wilson(np.array(count), np.array(40))
    assert (low, high) == pytest.approx(tuple(binomtest(count, 40).proportion_ci(method="wilson")), abs=1e-6)


def test_unmixing_recovers_classes_foreign_spectra_and_rejects():
    calls = np.array([5000, 1000, 2000]) @ RATES + [0, 0, 0, 1000]
    estimate, _ = unmix(calls, 1000 * RATES, n_rejected=1000)
    np.testing.assert_allclose(estimate, [0.5, 0.1, 0.2, 0.1, 0.1])


def test_intervals_cover_when_the_confusion_matrix_is_the_main_doubt():
    rng, truth, covered = np.random.default_rng(0), np.array([0.6, 0.3, 0.1]), []
    for _ in range(60):
        low, high = interval(*unmix(rng.multinomial(100_000, truth @ RATES), rng.multinomial(200, RATES)))
        covered.append((low[:3] <= truth) & (truth <= high[:3]))
        assert high[0] - low[0] < 0.2
    assert np.mean(covered) > 0.9


def test_grouped_training_spectra_widen_the_intervals_and_a_hopeless_model_gets_none():
    outcome, confusion = [0] * 3000 + [1] * 3000 + [2] * 1000, (1000 * RATES[:, :3]).astype(int)
    single, grouped = (tally(outcome, confusion=confusion, n_groups=n).table().iloc[0] for n in (3000, 300))
    assert grouped.corrected_high - grouped.corrected_low > 2 * (single.corrected_high - single.corrected_low)
    hopeless = tally(outcome, confusion=np.array([[50, 50, 0], [50, 50, 0], [0, 0, 100]])).table()
    assert hopeless["corrected"].isna().all()
    assert "confusions are too large" in hopeless["withheld"][0]


def test_unknown_and_rejected_are_shares_and_categories_add_up():
    table = tally([0] * 30 + [1] * 20 + [2] * 25 + [3] * 15 + [4] * 10).table({"clay": "dust", "feldspar": "dust"})
    assert table["name"].tolist() == ["dust", "soot", "unknown", "rejected"]
    assert table["fraction"].tolist() == [0.5, 0.25, 0.15, 0.1]
    np.testing.assert_allclose(table["corrected"], table["fraction"])


@pytest.mark.parametrize(
    ("class_counts", "expected"), [([480, 400, 400], [540, 450, 0]), ([2400, 2000, 2000], [480, 480, 0])]
)
def test_false_unknowns_go_back_to_their_classes_also_when_one_fold_gave_the_confusions(class_counts, expected):
    trained = model(np.diag([400] * 3))
    trained.reference.class_counts, trained.reference.familiar_unknown_share = np.array(class_counts), 1 / 16
    counted = Tally(trained)
    counted.counts[:] = [450, 450, 0, 100, 0]
    np.testing.assert_allclose(1000 * counted.table()["corrected"][:3], expected, atol=1e-6)


def test_a_gap_in_time_or_size_is_blank_not_zero():
    time = pd.to_datetime(["2020-01-01 12:59", "2020-01-01 10:00", "2020-01-01 10:30", None])
    table = tally([0, 0, 2, 2], time=time, size=[0.5, 0.45, 1.2, np.nan], time_bin="1h").table()
    clay = table[table["name"] == "clay"].set_index("by")
    assert clay.loc["time", "time_start"].dt.hour.tolist() == [10, 11, 12]
    np.testing.assert_array_equal(clay.loc["time", "fraction"], [0.5, np.nan, 1])
    np.testing.assert_allclose(clay.loc["size", "size_low"], [0.398, 0.631, 1], atol=1e-3)
    np.testing.assert_array_equal(clay.loc["size", "fraction"], [1, np.nan, 0])
    assert clay.loc["all", "total"] == 4


def test_stretches_keep_every_row_in_bounded_memory_whatever_the_order():
    positions = np.random.default_rng(0).permutation(np.r_[np.arange(50_000), -(10**9)])
    stretches = Stretches(2)
    for part in np.array_split(positions, 7):
        stretches.add(part, np.c_[np.ones(len(part)), part])
    first, last, sums = stretches.split(5000)
    assert len(stretches.sums) <= 1024
    assert len(sums) == 10
    for low, high, (count, total) in zip(first, last, sums, strict=True):
        inside = positions[(low <= positions) & (positions <= high)]
        assert (count, total) == (len(inside), inside.sum())
    assert sums[:, 0].sum() == len(positions)
