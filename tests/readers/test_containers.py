"""Every container and layout, damaged files, the limits, and published data."""

import gzip
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import io as matlab

from spms.errors import UserError
from spms.readers import ReadOptions, Upload, containers, iter_spectra, options, read_spectra
from tests.files import CELLS, EXAMPLE, MAGIC, MZ, files_of, labels_of, wide, written

values = st.just(0.0) | st.integers(1, 10**9).map(float) | st.floats(1e-17, 1e9).map(lambda v: float(f"{v:.9g}"))


@settings(max_examples=5, deadline=None, derandomize=True)
@given(arrays(float, st.tuples(st.integers(1, 4), st.just(4)), elements=values))
def test_every_layout_and_container_gives_the_same_spectra(x):
    for name, data in files_of(x).items():
        bare = name.startswith("bare")
        spectra = read_spectra([Upload(name, data)], ReadOptions(first_mz=-12 if bare else None))
        assert spectra.peaks.names == ("-12", "-13", "-14", "-15"), name
        assert spectra.x.tobytes() == x.tobytes(), name
        assert spectra.particles["label"].tolist() == ([""] * len(x) if bare else labels_of(x)), name


def assert_read_or_refused(name, data):
    try:
        spectra = read_spectra([Upload(name, data)])
    except UserError as error:
        assert name in str(error)
    else:
        assert spectra.x.shape == (len(spectra.particles), len(spectra.peaks))
        assert np.isfinite(spectra.x).all() and (spectra.x >= 0).all()


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(MAGIC), st.binary() | st.lists(st.sampled_from(CELLS)).map(lambda c: "".join(c).encode()))
def test_arbitrary_bytes_are_read_or_refused_by_name(magic, rest):
    assert_read_or_refused("any.csv", magic + rest)


def test_files_cut_off_are_read_or_refused_by_name():
    for name, data in files_of(EXAMPLE).items():
        for tenth in range(10):
            assert_read_or_refused(name, data[: len(data) * tenth // 10])


def test_a_frame_is_a_source():
    frame = wide(EXAMPLE).set_index(pd.Index([7, 8, 9], name="id")).astype({"label": "category"})
    (spectra,) = iter_spectra(frame, ReadOptions())
    assert spectra.x.tolist() == EXAMPLE.tolist()
    assert spectra.particles["particle_id"].tolist() == ["7", "8", "9"]


def test_a_matrix_with_particles_in_columns():
    data = written(lambda file: matlab.savemat(file, {"spectra": EXAMPLE.T, "mz": MZ}))
    assert read_spectra([Upload("a.mat", data)]).x.tolist() == EXAMPLE.tolist()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return [Upload("a.xlsx", written(book.save))]


def test_sheets():
    table = [["Title"], [], [None, "id", 46, 62], [None, 7, 1.234, 2], [None, 8, "0,5", None]]
    spectra = read_spectra(workbook(notes=[["Measured by Kim"]], july=table))
    assert (spectra.x.tolist(), list(spectra.metadata["id"])) == ([[1.234, 2], [0.5, 0]], ["7", "8"])
    both = workbook(july=table, august=[["id", 46, 62], [1, 5, 6]])
    with pytest.raises(UserError, match=r"july, august.*--sheet"):
        read_spectra(both)
    assert read_spectra(both, ReadOptions(sheet="August")).x.tolist() == [[5, 6]]
    with pytest.raises(UserError, match="row 3, column '62': '#DIV/0!'"):
        read_spectra(workbook(a=[["id", 46, 62], [1, 5, 6], [2, 5, "#DIV/0!"]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps([1]), "pickle"),
        (gzip.compress(pickle.dumps([1])), "pickle"),
        (written(lambda file: np.savez(file, x=EXAMPLE, y=np.array([{}] * 3))), "pickle"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        ("label,46,62\nRuß,1,2\n".encode("cp1252"), "row 2.*UTF-8"),
        (b"1" * 3_000_000, "line is longer"),
    ],
    ids=range(6),
)
def test_formats_that_are_refused(data, message):
    with pytest.raises(UserError, match=message):
        read_spectra([Upload("a.csv", data)])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv cannot be read"):
        read_spectra([tmp_path / "absent.csv"])


def test_limits_on_size_hold_for_uploads_only(monkeypatch, tmp_path):
    monkeypatch.setattr(options, "MAX_UNPACKED_BYTES", 2000)
    monkeypatch.setattr(containers, "MAX_UPLOAD_BYTES", 2000)
    text = b"Fe,Al\n" + b"1,2\n" * 1000
    with pytest.raises(UserError, match="limit for an upload"):
        read_spectra([Upload("a.csv", text)])
    with pytest.raises(UserError, match="once unpacked"):
        read_spectra([Upload("a.csv.gz", gzip.compress(text))])
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text))
    assert read_spectra([tmp_path / "a.csv.gz"]).x.shape == (1000, 2)


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_loaded():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV1000000"] = 1
    with pytest.raises(UserError, match="1,000,000 rows by 100 columns"):
        read_spectra([Upload("a.xlsx", written(book.save))])


def test_the_reader_loads_no_heavy_library():
    code = "import sys, spms.readers; print({'torch', 'sklearn', 'streamlit'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"


@pytest.mark.skipif(not os.environ.get("SPMS_TEST_DATA"), reason="SPMS_TEST_DATA names no folder of real data")
def test_published_files():
    folder = Path(os.environ["SPMS_TEST_DATA"])
    titanium = read_spectra(sorted(folder.glob("icp_titanium/*.csv")), ReadOptions(label_from_filename=True))
    engineered = titanium.x[titanium.particles["label"] == "ENP"]
    assert (titanium.x.shape, len(engineered)) == ((39_864, 14), 6_165)
    assert (np.count_nonzero(engineered, axis=1) >= 2).sum() == 121
    assert read_spectra([folder / "icp_snow/S04.csv"]).x.shape == (358, 19)
    assert read_spectra([folder / "massbank_negative/spectra.parquet"]).x.shape == (13_612, 300)
    ambient = folder / "atofms_milwaukee/ambient.csv"
    assert np.array_equal(read_spectra([ambient]).x, pd.read_csv(ambient).iloc[:, 3:])


def test_a_merged_label_covers_its_rows():
    book = openpyxl.Workbook()
    for row in [["label", 46, 62], ["soot", 1, 2], [None, 3, 4], [None, 5, 6]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    assert read_spectra([Upload("a.xlsx", written(book.save))]).particles["label"].tolist() == ["soot", "soot", ""]
