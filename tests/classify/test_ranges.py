"""No labels for a part of a file whose mass range was cut short, and no refusal of a sound file."""

import numpy as np
import pandas as pd
import pytest

from spms.classify.model import load_model
from spms.classify.run import Classification, ClassifyOptions, collect
from spms.errors import UserError
from spms.readers import ReadOptions, Upload, delimited
from spms.workspace.database import Workspace
from tests.small import audit
from tests.tables import add

MASSES = np.arange(11, 61)
PEAKS = [f"-{mz}" for mz in MASSES]
HIGH = PEAKS[30:]


def spectra(n, seed=1, kinds=("light", "nitrate", "sulfate")):
    """Sulfate is nitrate with a further peak at m/z 55. Light particles have nothing above m/z 30."""
    rng = np.random.default_rng(seed)
    label = rng.choice(kinds, n)[:, None]
    x = rng.lognormal(2, 0.5, (n, 50)) * (rng.random((n, 50)) < 0.3) * ((label != "light") | (MASSES <= 30))
    markers = (np.where(label == "light", 12, 26) == MASSES) | (label == "sulfate") & (MASSES == 55)
    return pd.DataFrame((x + markers * rng.lognormal(5, 0.3, (n, 50))).round(), columns=PEAKS).assign(label=label[:, 0])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("ranges"))
    add(workspace, "lab", spectra(300, seed=0))
    audit(workspace)
    return load_model(workspace, "lab")


def classified(model, source, **options):
    return collect(Classification(model, [source], ReadOptions(**options), ClassifyOptions()), lambda n: None)


def cut(rows, value=0.0, peaks=HIGH, n=400):
    frame = spectra(n).drop(columns="label")
    frame.loc[rows, peaks] = value
    return frame


def peak_list(frame):
    about = ["particle", *(name for name in frame if name not in PEAKS)]
    listed = frame.rename_axis("particle").reset_index().melt(about, var_name="mz", value_name="area")
    return listed[listed["area"] > 0].sort_values("particle")


FIFTH = np.arange(400) % 5 == 0
MOMENTS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400) + 1000 * FIFTH, "s")
CUT = {
    "a stretch": cut(range(150, 230)),
    "all but a few": cut(np.arange(400) % 100 > 0).assign(**{"-60": np.arange(400) % 100 == 0}).astype(float),
    "a run among others": cut(FIFTH).assign(run=np.where(FIFTH, "B", "A")),
    "a time among others": cut(FIFTH).assign(time=MOMENTS),
}


@pytest.mark.parametrize("form", [peak_list, lambda frame: frame, lambda frame: frame.replace(0, np.nan)])
@pytest.mark.parametrize("part", CUT)
def test_a_part_that_ends_early_stops_in_a_list_and_in_a_table_with_zeros_or_blanks(model, part, form):
    with pytest.raises(UserError, match=r"end at m/z -40.*--missing-as-zero"):
        classified(model, form(CUT[part]))


@pytest.mark.parametrize(
    ("rows", "peaks", "cause"),
    [
        ([7, 300], HIGH, "2 rows, from row 8 on, have blank cells"),
        (range(100, 125), ["-55"], "25 rows, from row 101 on, have blank cells"),
        (range(400), PEAKS[:5], "every row has blank cells"),
    ],
)
def test_blank_columns_in_a_table_that_writes_zeros_were_not_measured(model, rows, peaks, cause):
    with pytest.raises(UserError, match=cause):
        classified(model, cut(rows, np.nan, peaks))
    run = classified(model, cut(rows, np.nan, peaks), missing_as_zero=True).run
    assert any(cause in finding.message for finding in run.findings)
    assert "peaks are missing" in run.composition()["withheld"][0]


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_cut_is_found_across_chunks(model, value, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 8000)
    with pytest.raises(UserError, match=r"rows 1[45]\d to 23\d end|80 rows, from row 151"):
        classified(model, Upload("new.csv", cut(range(150, 230), value).to_csv(index=False).encode()))


def test_copies_of_one_short_spectrum_are_no_cut(model):
    frame = cut([0], peaks=PEAKS[20:]).assign(time=MOMENTS)
    copies = frame.loc[[0] * 200 + list(range(400))].reset_index(drop=True)
    scaled = pd.concat([frame[PEAKS][:50].mul(1 + k / 100).join(frame["time"]) for k in range(60)], ignore_index=True)
    assert [len(classified(model, each).table) for each in (copies, scaled)] == [600, 3000]


def test_a_type_without_high_masses_and_blanks_that_mean_zero_are_labeled(model):
    frame = pd.concat([spectra(200), spectra(200, kinds=["light"])], ignore_index=True)
    truth = frame.pop("label")
    gaps = frame.mask((frame == 0) & (np.random.default_rng(0).random(frame.shape) < 0.05))
    blank = frame.replace(0, np.nan)
    for source, expected in ((peak_list(frame), truth), (gaps, truth), (blank, truth), (blank[200:], truth[200:])):
        assert np.mean(classified(model, source).table["predicted"].to_numpy() == expected.to_numpy()) > 0.9
