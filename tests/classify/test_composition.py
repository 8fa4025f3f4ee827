from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from spms.classify.correction import corrected
from spms.classify.sentences import detection_sentence
from spms.classify.stretches import Stretches
from spms.explore.composition import Tally
from spms.stats import composition
from spms.stats.composition import independent_shares, interval, unmix, wilson
from spms.stats.metrics import confusion as count_calls

RATES = np.array([[0.78, 0.2, 0.0, 0.02], [0.1, 0.83, 0.05, 0.02], [0.0, 0.0, 0.9, 0.1]])
CLASSES = ("clay", "feldspar", "soot")


def reference(confusion, independent=1.0):
    return SimpleNamespace(
        confusion=confusion, class_counts=confusion.sum(axis=1), independent=independent, familiar_unknown_share=0
    )


def composed(outcome, categories=None, *, confusion=None, independent=1.0):
    counted = Tally(CLASSES)
    counted.add(np.array(outcome), pd.DataFrame({"time": pd.NaT, "size": np.nan}, index=range(len(outcome))))
    known = reference(np.diag([500] * 3) if confusion is None else confusion, independent)
    return counted.table(categories, partial(corrected, known, ""))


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


@pytest.mark.parametrize(
    ("accuracy", "correlation", "widest"), [(0.85, 1e-6, 0.1), (0.85, 0.5, 0.25), (0.98, 0.9, 0.1)]
)
def test_intervals_cover_with_and_without_group_effects(accuracy, correlation, widest, monkeypatch):
    monkeypatch.setattr(composition, "_DRAWS", 150)
    rng, truth, covered, widths = np.random.default_rng(0), np.array([0.6, 0.3, 0.1]), [], []
    rates = np.c_[np.where(np.eye(3), accuracy, (1 - accuracy) / 2), np.zeros(3)]
    cell = np.repeat(np.arange(90), 15)  # 30 groups, each with 15 particles of each class
    for _ in range(100):
        own = np.array([rng.dirichlet(rates[k % 3, :3] * (1 / correlation - 1)) for k in range(90)])
        calls = rng.multinomial(1, own[cell]).argmax(axis=1)
        independent = independent_shares(cell % 3, calls, cell // 3, 3)
        counted = np.c_[count_calls(cell % 3, calls, 3), np.zeros(3)]
        low, high = interval(*unmix(rng.multinomial(20_000, truth @ rates), counted, independent=independent))
        covered.append((low[:3] <= truth) & (truth <= high[:3]))
        widths.append(high[0] - low[0])
    assert np.mean(covered) >= 0.93 and np.median(widths) < widest


def test_a_perfect_classifier_of_grouped_spectra_keeps_about_the_counted_interval():
    y, group = np.arange(540) % 3, np.arange(540) // 15
    independent = independent_shares(y, y, group, 3)
    clay = composed([0] * 100 + [1] * 200 + [2] * 300, confusion=np.diag([180] * 3), independent=independent)
    assert 0.12 < clay["corrected_low"][0] < clay["fraction"][0] < clay["corrected_high"][0] < 0.21
    assert independent_shares(y, y, np.arange(540), 3).tolist() == pytest.approx([1, 1, 1])


def test_a_call_that_the_sample_lacks_does_not_empty_a_class():
    low, high = interval(*unmix(np.array([6000, 3000, 1000, 0]), np.c_[np.diag([50] * 3), np.zeros(3)]))
    assert low[2] > 0.06 and high[2] < 0.12


def test_the_sentence_on_left_out_classes_names_no_rest_where_there_is_none():
    def sentence(*rates):
        return detection_sentence(SimpleNamespace(reference=SimpleNamespace(left_out_detection=np.array(rates))))

    assert sentence(1, 1).endswith("100% of its spectra came out unknown, but a closer type may not.")
    assert sentence(0.5, 1).endswith("(50% to 100%, by class) and the rest got another class's label.")


def test_grouped_training_spectra_widen_the_intervals_and_a_hopeless_model_gets_none():
    outcome, confusion = [0] * 3000 + [1] * 3000 + [2] * 1000, (1000 * RATES[:, :3]).astype(int)
    single, grouped = (composed(outcome, confusion=confusion, independent=n).iloc[0] for n in (1, 0.1))
    assert grouped.corrected_high - grouped.corrected_low > 2 * (single.corrected_high - single.corrected_low)
    hopeless = composed(outcome, confusion=np.array([[50, 50, 0], [50, 50, 0], [0, 0, 100]]))
    assert hopeless["corrected"].isna().all()
    assert "confusions are too large" in hopeless["withheld"][0]


def test_unknown_and_rejected_are_shares_and_categories_add_up():
    table = composed([0] * 30 + [1] * 20 + [2] * 25 + [3] * 15 + [4] * 10, {"clay": "dust", "feldspar": "dust"})
    assert table["name"].tolist() == ["dust", "soot", "unknown", "rejected"]
    assert table["fraction"].tolist() == [0.5, 0.25, 0.15, 0.1]
    np.testing.assert_allclose(table["corrected"], table["fraction"])


@pytest.mark.parametrize(
    ("class_counts", "expected"), [([480, 400, 400], [540, 450, 0]), ([2400, 2000, 2000], [480, 480, 0])]
)
def test_false_unknowns_go_back_to_their_classes_also_when_one_fold_gave_the_confusions(class_counts, expected):
    known = reference(np.diag([400] * 3))
    known.class_counts, known.familiar_unknown_share = np.array(class_counts), 1 / 16
    counted = Tally(CLASSES)
    counted.counts[:] = [450, 450, 0, 100, 0]
    np.testing.assert_allclose(
        1000 * counted.table(None, partial(corrected, known, ""))["corrected"][:3], expected, atol=1e-6
    )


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
