"""New types from unknowns, the explanation of a call, the example file, and their charts."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spms.classify.correction import corrected
from spms.classify.example import example
from spms.classify.explanation import Library, deciding_peaks
from spms.classify.model import load_model
from spms.classify.new_types import with_clusters
from spms.classify.run import Classification, ClassifyOptions, collect
from spms.data.peaks import PeakAxis
from spms.readers import ReadOptions
from spms.report.charts import composition
from spms.report.charts.spectra import mirrored, spectrum_table
from spms.workspace.datasets import load_dataset, save_dataset


@pytest.fixture(scope="module")
def dataset(audited):
    return load_dataset(audited, "demo")


@pytest.fixture(scope="module")
def pool(audited, dataset):
    """The example of a model of real data: its dataset's pool."""
    model = replace(load_model(audited, "demo", "logistic"), simulated=False)
    return collect(Classification(model, [example(model, dataset)], ReadOptions(), ClassifyOptions()), lambda n: None)


def test_the_example_of_a_real_dataset_is_its_pool(pool, dataset):
    np.testing.assert_array_equal(pool.x.toarray(), dataset.dense(np.flatnonzero(dataset.pool)))
    assert pool.particles["particle_id"].tolist() == dataset.particles["particle_id"][dataset.pool].tolist()


def test_a_named_cluster_leaves_the_pool_and_is_marked(pool, dataset, workspace):
    save_dataset(workspace, "new", with_clusters(dataset, pool, {"Sea salt": np.arange(12), " soot": np.array([20])}))
    new = load_dataset(workspace, "new")
    marked = new.particles[new.metadata["label_source"] == "assigned from a cluster"]
    assert marked["label"].tolist() == ["Sea salt"] * 12 + ["Soot"]
    assert marked["particle_id"].tolist() == pool.particles["particle_id"][[*range(12), 20]].tolist()
    assert not new.particles["duplicate"][new.pool].isin(marked["duplicate"]).any()
    assert (new.y >= 0).sum() == (dataset.y >= 0).sum() + 13
    assert "assigned from a cluster" in new.reading_notes[-1]


def test_the_nearest_labeled_spectrum_is_never_a_hidden_one(dataset):
    row = np.flatnonzero(dataset.y >= 0)[5]
    spectrum, hidden = 3 * dataset.dense([row])[0], np.zeros(len(dataset.y), bool)
    assert Library.of_dataset(dataset, hidden).nearest(spectrum)[1] == pytest.approx(1)
    hidden = (dataset.particles["duplicate"] == dataset.particles["duplicate"][row]).to_numpy()
    assert Library.of_dataset(dataset, hidden).nearest(spectrum)[1] < 0.9999


def test_the_deciding_peaks_are_those_that_the_model_uses_not_the_tallest():
    def proba(x):
        first = 1 / (1 + np.exp(-x @ [0, 1, 3, -1]))
        return np.c_[first, 1 - first]

    model = SimpleNamespace(proba=proba, peaks=("-16", "-46", "-62", "-97"), classes=("nitrate", "sulfate"))
    table = deciding_peaks(model, np.array([50.0, 1, 1, 2]))
    assert table["peak"].tolist() == ["-62", "-46"]
    assert table["likeliest_without"].tolist() == ["sulfate", "nitrate"]
    np.testing.assert_allclose(table["log_odds_lost"], [3, 1], atol=1e-3)


@pytest.mark.parametrize("by", ["time", "size"])
def test_each_stack_reaches_one(pool, by):
    chart = composition.stacked(pool.composition(None, None).query("by == @by"))
    (rows,) = chart.to_dict()["datasets"].values()
    np.testing.assert_allclose(pd.DataFrame(rows).groupby("start")["top"].max(), 1)


def test_withheld_fractions_are_not_drawn(pool):
    for reason, drawn in (("", 2), ("Drift.", 1)):
        chart = composition.overall(
            pool.run.tally.table(None, partial(corrected, pool.run.model.reference, reason)).query("by == 'all'")
        )
        (rows,) = chart.to_dict()["datasets"].values()
        assert len({row["estimate"] for row in rows}) == drawn


@pytest.mark.parametrize("peaks", [("-46", "-62"), ("Ti", "Fe")])
def test_the_other_spectrum_points_down(peaks):
    chart = mirrored(spectrum_table([[3, 1], [1, 1]], PeakAxis(peaks), ["mine", "theirs"]), peaks[:1])
    (rows,) = chart.to_dict()["datasets"].values()
    assert [row["height"] for row in rows] == [0.75, 0.25, -0.5, -0.5]
