"""Columns, rows and cells that look like something else."""

import pytest

from spms.errors import UserError
from spms.readers import Upload, read_spectra


def read(text):
    return read_spectra([Upload("a.csv", text.encode())])


def with_header(header):
    cells = ",".join(["3", "8"][index % 2] for index in range(header.count(",")))
    return read(f"{header}\nsoot,{cells}\nsalt,{cells}\n")


@pytest.mark.parametrize(
    ("header", "peaks"),
    [
        ("Fe,Ce (g),Al,Ti,P (hPa),V (m/s),O3 (ppb),F1", ("Al", "Ce (g)", "Fe", "Ti")),
        ("Fe,Al,Ti,T1,T2,T3,T4", ("Al", "Fe", "Ti")),
        ("Fe (ppb),Al (ppb)", ("Al (ppb)", "Fe (ppb)")),
        ("-46,-62,-97,0,mass_2,Da 1", ("-46", "-62", "-97")),
        ("X.46,X.62,X23,X46", ("-46", "-62", "+23", "+46")),
        ("x_46,x_62,x23,x46", ("-46", "-62", "+23", "+46")),
        ("X.46,X.62", ("46", "62")),
        ("n1,n2,n3,p1,p2,p3", ("n1", "n2", "n3", "p1", "p2", "p3")),
        ("45.9,46,46.1", ("46",)),
    ],
)
def test_which_columns_are_peaks(header, peaks):
    assert with_header(f"label,{header}").peaks.names == peaks


@pytest.mark.parametrize("header", ["23,46,62,23,46,62", "23,46,62,23.1,46.1,62.1", "X46,X62,X46.1,X62.1"])
def test_two_polarities_without_signs_are_never_summed(header):
    with pytest.raises(UserError, match="give them their signs"):
        with_header(f"label,{header}")


def test_a_bare_na_among_quoted_text_is_no_label():
    header = '"","label","46","62"\n"1","soot",1,2\n'
    assert read(header + '"2",NA,NA,4\n').particles["label"].tolist() == ["soot", ""]
    assert read(header + '"2","NA",3,4\n').particles["label"].tolist() == ["soot", "NA"]


def test_a_row_of_standard_deviations_is_no_particle():
    assert read("label,46,62\nsoot,1,2\nsoot,3,4\nMean,2,3\nSD,1.4,1.4\n").x.tolist() == [[1, 2], [3, 4]]


def test_gases_beside_a_peak_list_are_metadata():
    spectra = read("particle,O3,NO2,m/z,area\n1,30,9,-46,5\n1,30,9,-62,7\n")
    assert (spectra.peaks.names, spectra.x.tolist()) == (("-46", "-62"), [[5, 7]])


@pytest.mark.parametrize(
    ("cell", "time"), [("20100709121318", "2010-07-09 12:13:18"), ("20100709", "2010-07-09 00:00:00")]
)
def test_times_written_as_digits_alone(cell, time):
    assert str(read(f"time,46,62\n{cell},1,2\n").particles["time"][0]) == time
