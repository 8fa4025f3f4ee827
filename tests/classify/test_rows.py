"""One row out for each row in, and no labels for a peak list that was cut short."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import spms
from spms import FileCheckWarning
from spms.classify import results
from spms.classify.model import load_model
from spms.classify.run import Classification, ClassifyOptions, collect
from spms.classify.trained import Judgement
from spms.cli import main
from spms.errors import UserError
from spms.readers import ReadOptions, Upload, delimited, read_spectra
from tests.small import new_spectra, small_workspace
from tests.tables import PEAKS

BLANK = [0, 5, 6, 11]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return small_workspace(tmp_path_factory, tmp_path_factory.mktemp("rows") / "lab")


@pytest.fixture(scope="module")
def model(lab):
    return load_model(lab, "lab")


@pytest.fixture(scope="module")
def expected(model):
    """The labels of `holed()`."""
    labels = np.array(model.classes)[model.proba(new_spectra().to_numpy()).argmax(axis=1)]
    labels[model.judge(new_spectra().to_numpy()).unknown] = ""
    labels[BLANK] = ""
    assert len(set(labels)) == 4
    return labels.tolist()


def holed():
    frame = new_spectra()
    frame.loc[BLANK] = np.nan
    return frame


def sample_of(model, source, **options):
    return collect(Classification(model, [source], ReadOptions(**options), ClassifyOptions()), lambda n: None)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "empty lines too": lambda frame: frame.to_csv(index=False, lineterminator="\r\n\r\n").encode(),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "spaces": lambda frame: frame.to_csv(index=False, sep=" ").encode(),
    "NaN": lambda frame: frame.to_csv(index=False, sep=" ", na_rep="NaN").encode(),
    "NA": lambda frame: frame.to_csv(index=False, sep=";", na_rep="NA").encode(),
    "gzip": lambda frame: saved(lambda file: frame.to_csv(file, index=False, compression="gzip")),
    "parquet": lambda frame: frame.to_parquet(),
    "npz": lambda frame: saved(lambda file: np.savez(file, x=frame.to_numpy(), peaks=PEAKS)),
    "mat": lambda frame: saved(lambda file: savemat(file, {"x": frame.to_numpy(), "mz": np.array(PEAKS, int)})),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_blank_rows_keep_their_place_in_any_format(model, expected, kind):
    sample = sample_of(model, Upload("new", FORMATS[kind](holed())))
    assert sample.table["predicted"].tolist() == expected
    assert sample.table.loc[BLANK, ["status", "reason"]].to_numpy().tolist() == [["rejected", "an empty row"]] * 4
    assert set(sample.run.composition()["total"]) == {8}  # they are no particles, so they dilute no fraction


def test_the_command_writes_and_counts_every_row(lab, expected, tmp_path, capsys):
    holed().to_csv(tmp_path / "new.csv", index=False)
    files = [str(tmp_path / "new.csv")] * 2
    assert main(["classify", "lab", *files, "--out", str(tmp_path / "out.csv"), "--workspace", str(lab.root)]) == 0
    assert pd.read_csv(tmp_path / "out.csv")["predicted"].fillna("").tolist() == expected * 2
    assert "8 rejected" in capsys.readouterr().out


INDEXES = {
    "reversed": pd.RangeIndex(24, 0, -2),
    "duplicated": pd.Index([7, 7, 3] * 4),
    "named": pd.Index([*"abcdefghijk", "Total"], name="id"),
    "missing": pd.Index([None, "a", 1.5] * 4),
    "two levels": pd.MultiIndex.from_product([["x", "y"], range(6)], names=["site", None]),
    "times": pd.date_range("2020-01-01", periods=12, freq="h", tz="UTC", name="time"),
    "intervals": pd.interval_range(0, 12, name="bin"),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_a_column_of_results_lands_on_the_frames_own_rows(lab, expected, kind):
    frame = holed().set_axis(INDEXES[kind])
    frame["predicted"] = spms.classify_spectra("lab", frame, workspace=lab.root)["predicted"]
    assert frame["predicted"].tolist() == expected


@pytest.mark.filterwarnings("ignore::spms.FileCheckWarning")
def test_an_array_or_a_matrix_without_a_header_loses_no_row(lab, model, expected):
    matrix = holed().reindex(columns=[f"-{mz}" for mz in range(16, 98)]).fillna(0)
    matrix.loc[BLANK] = np.nan
    from_array = spms.classify_spectra("lab", matrix.to_numpy(), workspace=lab.root, first_mz=-16)
    from_text = sample_of(model, Upload("new", matrix.to_csv(index=False, header=False).encode()), first_mz=-16).table
    assert from_array["predicted"].tolist() == from_text["predicted"].tolist() == expected
    with pytest.raises(UserError, match="first_mz"):
        spms.classify_spectra("lab", matrix.to_numpy(), workspace=lab.root)


def test_nothing_but_blank_rows_are_all_rejected(model):
    sample = sample_of(model, holed() * np.nan)
    assert sample.table["status"].tolist() == ["rejected"] * 12
    assert sample.run.composition()["fraction"].isna().all()


@pytest.mark.parametrize("block", [150, delimited.BLOCK_BYTES])
def test_totals_text_and_a_repeated_header_come_back_rejected(model, expected, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    frame = holed().fillna(0).astype(int)
    header, *lines = frame.rename("p{}".format).to_csv(index_label="id").splitlines()
    unnamed_sum = ",".join(["", *frame.sum().astype(str)])
    rows = [*lines[:2], header, "# laser changed", *lines[2:], "Mean" + ",1" * 8, unnamed_sum, *["," * 8] * 40]
    file = Upload("new.csv", "\n".join([header, *rows]).encode())
    table = sample_of(model, file).table
    assert table["id"].tolist() == [row.partition(",")[0] if "," in row else "" for row in rows]
    assert table["predicted"].tolist() == [*expected[:2], "", "", *expected[2:], *[""] * 42]
    reasons = ["a repeat of the header", "a line of text", "a row of totals", "a row of totals", "an empty row"]
    assert table["reason"][[2, 3, 14, 15, 16]].tolist() == reasons
    assert len(read_spectra([file]).x) == 12  # an import still takes the particles alone


def test_a_first_row_without_values_is_not_taken_for_a_row_of_units(model):
    named = holed().assign(id=["ms", *"abcdefghijk"])
    assert len(sample_of(model, Upload("new", named.to_csv(index=False).encode())).table) == 12
    with pytest.raises(UserError, match=r"row 2.*'N/A' is not a finite number"):
        sample_of(model, Upload("new", holed()[:5].to_csv(index=False, na_rep="N/A").encode()))


def peak_list(frame):
    return frame.rename_axis("particle").reset_index().melt("particle", var_name="mz", value_name="area")


@pytest.mark.parametrize(
    ("lost", "fault", "n"), [(["-80", "-97"], "ends before m/z -80", 60), (["-16"], "starts after m/z -16", 1)]
)
def test_a_peak_list_that_is_cut_short_stops(lab, lost, fault, n):
    cut = peak_list(new_spectra(n).drop(columns=lost))
    with pytest.raises(UserError, match=f"{fault}.*missing_as_zero"):
        spms.classify_spectra("lab", cut, workspace=lab.root)
    with pytest.warns(FileCheckWarning) as caught:
        assert len(spms.classify_spectra("lab", cut, workspace=lab.root, missing_as_zero=True)) == n
    assert any(f"taken as zero ({', '.join(lost)})" in str(each.message) for each in caught)


def test_a_gap_in_a_list_or_a_range_that_held_nothing_in_training_does_not_stop(model):
    assert len(sample_of(model, peak_list(new_spectra(60).drop(columns="-46"))).table) == 60
    known, below = model.reference, np.array(model.peaks.names) != "-97"
    known = replace(known, class_means=known.class_means * below, examples=known.examples * below)
    unused = replace(model, safeguards=replace(model.safeguards, reference=known))
    findings = sample_of(unused, peak_list(new_spectra(60).drop(columns="-97"))).run.findings
    assert "missing-peaks" not in [finding.check for finding in findings]


def test_a_few_particles_that_may_lack_the_outer_peaks_by_chance_get_a_warning(model):
    known = model.reference
    sparse = known.examples * ((np.array(model.peaks.names) != "-97") | (known.example_class == 0)[:, None])
    model = replace(model, safeguards=replace(model.safeguards, reference=replace(known, examples=sparse)))
    findings = sample_of(model, peak_list(new_spectra(5).drop(columns="-97"))).run.findings
    assert "missing-peaks" in [finding.check for finding in findings]
    with pytest.raises(UserError, match="ends before m/z -97"):
        sample_of(model, peak_list(new_spectra(20).drop(columns="-97")))


def test_a_faint_peak_that_decides_a_class_must_be_in_range_too(model):
    known = model.reference
    faint = replace(known, class_means=known.class_means * (np.array(model.peaks.names) != "-16"))
    model = replace(model, safeguards=replace(model.safeguards, reference=faint))
    with pytest.raises(UserError, match="starts after m/z -16"):
        sample_of(model, peak_list(new_spectra(60).drop(columns="-16")))


def test_candidates_come_likeliest_first():
    proba = np.array([[0.1, 0.2, 0.3, 0.4], [0.25, 0.05, 0.4, 0.3]], np.float32)
    judged = Judgement(proba, proba > 0.07, np.zeros(2, bool), np.ones(2, np.float32))
    table = results.calls(list("abcd"), pd.Categorical(["", "empty", ""]), judged)
    assert table["candidates"].tolist() == ["d|c|b|a", "", "c|d|a"]
