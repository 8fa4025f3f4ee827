import numpy as np
import pandas as pd
import pytest

from spms.data.peaks import PeakAxis, parse_mz
from spms.data.spectra import ColumnRole, Spectra, align
from spms.errors import UserError


def spectra(peaks, *rows, sparse=False):
    columns = (ColumnRole("new.csv", peaks[0], "peak", ""),)
    return Spectra(np.array(rows, float), PeakAxis(peaks), pd.DataFrame(), pd.DataFrame(), columns, sparse=sparse)


@pytest.mark.parametrize(
    ("polarity", "names"),
    [
        ("", ["46", "46.0", "46,0", "mz46", "mz_46", "M/Z 46", "m.z.46", "X46", "46 amu", "4.6e+01", "m46"]),
        ("-", ["-46", "−46", "m/z -46", "mz_-46", "neg46", "neg_mz_46", "46-", "46 (neg)", "(46)", "m/z=-46"]),
        ("+", ["+46", "pos46", "pos-46", "46+", "mz +46"]),
    ],
)
def test_spellings_of_one_peak(polarity, names):
    assert {name: parse_mz(name) for name in names} == dict.fromkeys(names, (polarity, 46))


@pytest.mark.parametrize("name", ["Fe", "232Th", "Th232", "f_1", "p_1", "input_46", "Unnamed: 0", "pm2.5", ""])
def test_other_names_are_no_mz(name):
    assert parse_mz(name) is None


def test_order_is_by_mass_and_then_by_name():
    assert PeakAxis(["f_10", "+3", "-10", "f_2", "-2", "Fe", "-2"]).in_order().names == (
        "-2",
        "-10",
        "+3",
        "Fe",
        "f_2",
        "f_10",
    )


def test_an_axis_knows_mz_and_polarity_and_is_a_value():
    axis = PeakAxis(["-62", "+46", "46", "56Fe", "-46", "-x"])
    np.testing.assert_array_equal(axis.mz, [62, 46, 46, np.nan, 46, np.nan])
    assert axis.polarity.tolist() == [-1, 1, 0, 0, -1, 0]
    assert (axis.side(-1).tolist(), axis.side(0).tolist()) == ([4, 0], [2])
    assert axis.columns(["56Fe", "-97"]).tolist() == [3, -1]
    assert len({axis, PeakAxis(axis.names), axis.in_order()}) == 2
    with pytest.raises(ValueError, match="read-only"):
        axis.mz[0] = 1


def test_align_goes_by_name_and_measures_what_is_lost():
    aligned = align(spectra(["62", "46", "97"], [1, 2, 1], [0, 0, 0]), PeakAxis(["-46", "-62"]), missing_as_zero=False)
    assert aligned.x.tolist() == [[2, 1], [0, 0]]
    assert (aligned.missing, aligned.extra, aligned.lost.tolist()) == ((), ("97",), [0.25, 0])


def test_signed_peaks_match_a_model_without_signs():
    assert align(spectra(["-62", "-46"], [1, 2]), PeakAxis(["46", "62"]), missing_as_zero=False).x.tolist() == [[2, 1]]


def test_channels_match_exactly_before_they_match_in_another_case():
    aligned = align(spectra(["CO", "FE", "Co"], [1, 2, 3]), PeakAxis(["Co", "Fe"]), missing_as_zero=False)
    assert (aligned.x.tolist(), aligned.extra) == ([[3, 2]], ("CO",))


def test_missing_columns_are_refused_in_a_table_and_zero_in_a_peak_list():
    model = PeakAxis(["-46", "-62"])
    with pytest.raises(UserError, match=r"new\.csv lacks.*-62.*--missing-as-zero"):
        align(spectra(["-46"], [5]), model, missing_as_zero=False)
    filled = align(spectra(["-46"], [5]), model, missing_as_zero=True)
    listed = align(spectra(["-46"], [5], sparse=True), model, missing_as_zero=False)
    assert filled.x.tolist() == listed.x.tolist() == [[5, 0]]
    assert (filled.missing, listed.missing) == (("-62",), ())


@pytest.mark.parametrize(
    ("peaks", "model", "message"),
    [
        (["+46", "+62"], ["-46", "-62"], "positive ions.*negative ions"),
        (["46", "62"], ["-46", "+62"], "--polarity"),
        (["Fe", "Al"], ["-46", "-62"], "none of its peaks"),
    ],
)
def test_peaks_that_cannot_match_are_refused(peaks, model, message):
    with pytest.raises(UserError, match=message):
        align(spectra(peaks, [1, 2]), PeakAxis(model), missing_as_zero=True)
