import numpy as np
import pandas as pd
import pytest

from spms.explore.composition import Tally


def test_a_gap_in_time_or_size_is_blank_not_zero():
    time = pd.to_datetime(["2020-01-01 12:59", "2020-01-01 10:00", "2020-01-01 10:30", None])
    tally = Tally(["clay", "feldspar", "soot"], "1h")
    tally.add(np.array([0, 0, 2, 2]), pd.DataFrame({"time": time, "size": [0.5, 0.45, 1.2, np.nan]}))
    table = tally.table()
    clay = table[table["name"] == "clay"].set_index("by")
    assert clay.loc["time", "time_start"].dt.hour.tolist() == [10, 11, 12]
    np.testing.assert_array_equal(clay.loc["time", "fraction"], [0.5, np.nan, 1])
    np.testing.assert_allclose(clay.loc["size", "size_low"], [0.398, 0.631, 1], atol=1e-3)
    np.testing.assert_array_equal(clay.loc["size", "fraction"], [1, np.nan, 0])
    assert clay.loc["all", "total"] == 4


@pytest.mark.parametrize("n_chunks", [1, 5])
def test_automatic_bins_hold_what_pandas_counts_however_the_rows_come(n_chunks):
    rng = np.random.default_rng(0)
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(2 * 86_400, size=1000)), "s")
    particles = pd.DataFrame({"time": time, "size": np.nan, "outcome": rng.integers(4, size=1000)})
    tally = Tally(["cluster 1", "cluster 2"])
    for rows in np.array_split(np.arange(1000), n_chunks):
        tally.add(particles["outcome"].to_numpy()[rows], particles.iloc[rows])
    counted = tally.table().query("by == 'time'")["particles"].to_numpy().reshape(-1, 4)
    # An hour would hold about 21 particles, which is too few.
    np.testing.assert_array_equal(counted, pd.crosstab(time.floor("3h"), particles["outcome"]))
