import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from spms.cli import main
from spms.data.dataset import refilter
from spms.data.filter import Filter
from spms.data.fingerprint import fingerprints
from spms.data.peaks import PeakAxis
from spms.stats.composition import unmix
from tests.tables import PEAKS, dataset_of, few_peaks, particles


def four_peaks(rows):
    return pd.DataFrame(rows, columns=["label", "size_um", "-16", "-26", "-46", "-97"])


def test_each_rule_reports_its_drops_by_class():
    table = four_peaks(
        [
            ("dust", 1.0, 5, 5, 0, 0),
            ("dust", 0.1, 5, 0, 0, 0),  # fails both rules, and counts under the first
            ("dust", 0.1, 5, 6, 0, 0),
            ("soot", 1.0, 0, 1, 2, 3),
            ("", 1.0, 0, 0, 0, 0),
        ]
    )
    dataset = dataset_of(table, min_peaks=2, min_size=0.2)
    dropped = {(row.rule, row.label): row.dropped for row in dataset.filter_counts.itertuples() if row.dropped}
    assert dropped == {
        ("fewer than 2 nonzero peaks", "dust"): 1,
        ("fewer than 2 nonzero peaks", ""): 1,
        ("size under 0.2", "dust"): 1,
    }
    assert any("leaves 1 of 3 dust particles" in warning for warning in dataset.warnings())
    assert refilter(dataset, Filter(min_peaks=1)).kept.tolist() == [True, True, True, True, False]


def test_fingerprints_survive_rescaling_rounding_reordering_and_renaming():
    rng = np.random.default_rng(0)
    x = rng.integers(1, 2000, (5000, 8)) * (rng.random((5000, 8)) < 0.6) * 1.0
    x = x[np.count_nonzero(x, axis=1) >= 2]
    saved = np.vectorize(lambda value: float(f"{value:.6g}"))(x * rng.uniform(1e-17, 3e-17, (len(x), 1)))
    before = fingerprints(csr_array(x), PeakAxis(PEAKS))
    after = fingerprints(csr_array(saved[:, ::-1]), PeakAxis([peak.lstrip("-") for peak in reversed(PEAKS)]))
    assert (before == after).any(axis=1).all()
    assert len(np.unique(before[:, 0])) >= 0.999 * len(x)


def test_a_lone_peak_keeps_its_height():
    found = fingerprints(csr_array(np.array([[5.0, 0], [6, 0], [0, 5], [5, 0]])), PeakAxis(["Fe", "Ti"]))[:, 0]
    assert len(set(found)) == 3 and found[0] == found[3]


def test_identical_spectra_with_different_labels_are_reported():
    dataset = dataset_of(four_peaks([("dust", 1, 1, 2, 0, 0), ("soot", 1, 10, 20, 0, 0), ("soot", 1, 2, 1, 0, 0)]))
    assert dataset.conflicts.index.tolist() == [0, 1]
    assert any("2 particles have identical spectra but different labels" in text for text in dataset.warnings())


def test_a_class_too_small_to_split_is_named_and_set_aside():
    table = particles()
    table.loc[:2, "label"] = "pollen"
    dataset = dataset_of(table)
    assert dataset.classes == ("dust", "salt", "soot")
    assert (dataset.y[:3] == -1).all() and not dataset.pool[:3].any()
    assert any("pollen" in warning for warning in dataset.warnings())


def test_the_ledger_sees_through_renamed_channels_but_tells_masses_apart():
    x = csr_array(np.array([[3.0, 7, 0], [0, 3, 7]]))
    renamed = fingerprints(x, PeakAxis(["Al (g)", "48Ti", "Fe_fg"]), anonymous=True)
    assert (fingerprints(x, PeakAxis(["Al", "Ti", "Fe"]), anonymous=True) == renamed).all()
    assert np.not_equal(*fingerprints(x, PeakAxis(["-24", "-36", "-48"]), anonymous=True)).all()


def test_a_class_of_one_peak_keeps_its_share_of_the_composition(trained, tmp_path):
    path, out = str(tmp_path / "titanium.csv"), tmp_path / "composition.csv"
    few_peaks(400).to_csv(path, index=False)
    assert main(["import", "a", path]) == main(["audit", "a", "--trials", "0", "--models", "svm"]) == 0
    assert main(["classify", "a", path, "--out", str(tmp_path / "calls.csv"), "--composition", str(out)]) == 0
    assert pd.read_csv(out).set_index("name").loc["ENP", "corrected"] == pytest.approx(0.5, abs=0.01)


def test_false_alarms_that_a_sample_lacks_do_not_shift_its_composition():
    shares, _ = unmix(np.array([200, 200, 0]), np.array([[171, 0, 0], [0, 166, 5]]))
    assert shares[0] == pytest.approx(0.5, abs=0.005)


def test_real_titanium_keeps_its_engineered_particles(real_data, trained, tmp_path):
    files, out = list(map(str, sorted((real_data / "icp_titanium").glob("*.csv")))), tmp_path / "composition.csv"
    assert main(["import", "a", *files, "--label-from-filename"]) == 0
    assert main(["audit", "a", "--trials", "0", "--models", "logistic"]) == 0
    assert main(["classify", "a", *files, "--out", str(tmp_path / "calls.csv"), "--composition", str(out)]) == 0
    found = pd.read_csv(out).set_index("name").loc["ENP"]
    assert found["corrected_low"] < 5381 / 39864 < found["corrected_high"]  # 784 more have no peak, and are rejected
