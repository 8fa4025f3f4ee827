"""Classifying files: the output's shape, the checks that stop it, and the command and call around it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import spms
from spms import FileCheckWarning
from spms.classify.model import load_model
from spms.classify.results import input_names
from spms.classify.run import Classification, ClassifyOptions, Stopped, collect
from spms.cli import main
from spms.data.filter import Filter
from spms.data.simulate import CLASSES, PEAKS, mixture
from spms.errors import UserError
from spms.readers import ReadOptions, Upload, delimited

PEAK_COLUMNS = list(PEAKS)


@pytest.fixture(scope="module")
def model(audited):
    return load_model(audited, "demo", "logistic")


@pytest.fixture
def air():
    return mixture(dict.fromkeys(CLASSES, 1), 800, seed=5).drop(columns="label")


def finished(model, *sources, accept=(), intensity_scale=1.0, **options):
    return collect(
        Classification(model, sources, ReadOptions(**options), ClassifyOptions(accept, intensity_scale)), lambda n: None
    )


def stretched(frame, factor, rows=slice(None)):
    masses = np.arange(1, len(PEAKS) + 1)
    x = frame[PEAK_COLUMNS].to_numpy(copy=True)
    x[rows] = x[rows] @ (np.rint(masses * factor)[:, None] == masses)
    return pd.concat([frame.drop(columns=PEAK_COLUMNS), pd.DataFrame(x, columns=PEAK_COLUMNS)], axis=1)


def command(audited, *arguments):
    return main(["classify", "demo", *map(str, arguments), "--model", "logistic", "--workspace", str(audited.root)])


def test_every_row_comes_back_in_order_with_the_models_call(model, air):
    air.loc[[3, 4], PEAK_COLUMNS] = 0
    air.loc[4, ["-150", "-183", "-191"]] = 500
    table = finished(model, air).table
    answers = ["predicted", "confidence", "candidates", "status", "reason"]
    probabilities = [f"p_{name}" for name in model.classes]
    assert list(table) == ["id", "day", "time", "size_um", "simulated", *answers, *probabilities, "training_preset"]
    assert table["id"].tolist() == air["id"].tolist()
    assert table.loc[3, ["predicted", "status", "reason"]].tolist() == ["", "rejected", "fewer than 2 nonzero peaks"]
    assert table.loc[4, ["predicted", "status"]].tolist() == ["", "unknown"]

    judged, rows = model.judge(air.drop(index=3)[PEAK_COLUMNS].to_numpy(float)), table.drop(index=3)
    np.testing.assert_allclose(rows[probabilities], judged.proba, atol=2e-5)
    classes = np.array(model.classes)
    assert rows["predicted"].tolist() == np.where(judged.unknown, "", classes[judged.proba.argmax(1)]).tolist()
    sets = rows["candidates"].str.split("|")
    assert [set(each) for each in sets] == [set(classes[members]) for members in judged.candidates]
    assert [each[0] for each in sets] == classes[judged.proba.argmax(1)].tolist()


def test_a_file_with_nothing_but_misfires_loses_no_row(model, air):
    air[PEAK_COLUMNS] = 0
    sample = finished(model, air)
    assert sample.table["status"].eq("rejected").sum() == len(air)
    assert sample.run.composition().query("by == 'all' and name == 'rejected'")["fraction"].tolist() == [1]


def test_chunks_change_neither_rows_nor_composition(model, air, monkeypatch):
    file = Upload("air.csv", air.sample(frac=1, random_state=0).to_csv(index=False).encode())
    whole = finished(model, file)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50_000)
    assert len(list(Classification(model, [file], ReadOptions(), ClassifyOptions()).batches())) > 5
    parts = finished(model, file)
    pd.testing.assert_frame_equal(parts.table, whole.table, atol=2e-5)
    pd.testing.assert_frame_equal(parts.run.composition(), whole.run.composition())
    pd.testing.assert_frame_equal(parts.run.reports[0].stretches, whole.run.reports[0].stretches, atol=1e-3)


@pytest.mark.parametrize("taken", [["status", "input_x"], ["input_x", "status"]])
def test_clashing_names_move_on(taken):
    renamed = input_names(["status", "input_status", "input_input_status", "input_reason", "x"], taken)
    assert renamed == {name: f"input_{name}" for name in ("status", "input_status", "input_input_status")}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_with_different_columns_share_one_table(audited, air, tmp_path, suffix):
    air[:30].assign(status="mine", input_status="older").to_csv(tmp_path / "a.csv", index=False)
    air[30:50].drop(columns=["time", "size_um"]).assign(flight=7).to_parquet(tmp_path / "b.parquet")
    out = tmp_path / f"out.{suffix}"
    assert command(audited, tmp_path / "a.csv", tmp_path / "b.parquet", "--out", out) == 0
    table = (pd.read_csv(out, dtype=str) if suffix == "csv" else pd.read_parquet(out)).fillna("")
    assert table["id"].tolist() == air["id"][:50].tolist()
    assert table["day"].tolist() == air["day"][:50].astype(str).tolist()
    assert table["input_status"].tolist() == ["mine"] * 30 + [""] * 20
    assert table["input_input_status"].tolist() == ["older"] * 30 + [""] * 20
    assert table["flight"].tolist() == [""] * 30 + ["7"] * 20


def test_a_bad_last_quarter_stops_the_command_before_any_file_appears(audited, air, tmp_path, capsys):
    stretched(air, 1.012, slice(600, None)).sample(frac=1, random_state=0).to_csv(tmp_path / "air.csv", index=False)
    arguments = [tmp_path / "air.csv", "--out", tmp_path / "out.csv", "--composition", tmp_path / "shares.csv"]
    assert command(audited, *arguments) == 1
    message = capsys.readouterr().err
    first, last = air["time"].iloc[[600, -1]]
    for part in ("air.csv", f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d %H:%M:%S}", "1.012", "--accept mass-axis"):
        assert part in message
    assert [path.name for path in tmp_path.iterdir()] == ["air.csv"]

    assert command(audited, *arguments, "--accept", "mass-axis") == 0
    assert "mass axis is off" in capsys.readouterr().err
    assert set(pd.read_csv(tmp_path / "out.csv")["accepted"]) == {"mass-axis"}
    shares = pd.read_csv(tmp_path / "shares.csv")
    assert shares["corrected"].isna().all()
    assert "mass axis is off" in shares["withheld"][0]


def test_without_times_the_stretch_is_named_by_its_rows(model, air):
    with pytest.raises(Stopped, match="in rows 201 to 400"):
        finished(model, stretched(air, 0.99, slice(200, 400)).drop(columns="time"))


def test_columns_named_one_mass_too_high_are_found(model, air):
    air[PEAK_COLUMNS] = np.roll(air[PEAK_COLUMNS], 1, axis=1)
    with pytest.raises(Stopped, match="one mass unit too high"):
        finished(model, air)


def test_a_peak_list_is_rescaled_on_the_record(model, air):
    peaks = air[:200].melt("id", PEAK_COLUMNS, "mz", "area").query("area > 0").sort_values("id", kind="stable")
    peaks["mz"] = peaks["mz"].astype(int) * 1.012
    with pytest.raises(Stopped, match=r"0\.988\d with --mass-scale"):
        finished(model, peaks)
    table = finished(model, peaks, mass_scale=0.9881).table
    assert table["predicted"].tolist() == finished(model, air[:200]).table["predicted"].tolist()
    assert set(table["mass_scale"]) == {0.9881}
    assert set(table["training_data"]) == {"simulated"}
    with pytest.raises(UserError, match="needs a peak list"):
        finished(model, air, mass_scale=0.9881)


@pytest.mark.parametrize("unit", [1e-3, 10, 1e6])
def test_another_unit_changes_no_label_or_stops(audited, model, air, unit):
    other = air.astype(dict.fromkeys(PEAKS, float))
    other[PEAK_COLUMNS] *= unit
    expected = finished(model, air).table["predicted"]
    assert not model.uses_absolute_intensity
    assert finished(model, other).table["predicted"].equals(expected)
    filtering = replace(model, filter=Filter(min_signal=1))
    with pytest.raises(Stopped, match="--intensity-scale"):
        finished(filtering, other)
    assert finished(filtering, other, intensity_scale=1 / unit).table["predicted"].equals(expected)


def test_missing_and_extra_peaks_are_named_with_their_signal(model, air):
    with pytest.raises(UserError, match=r"-62.*--missing-as-zero"):
        finished(model, air.drop(columns="-62"))
    other = air.drop(columns="-62").copy()
    other["-300"] = other.filter(regex="^-").sum(axis=1) / 3
    found = {finding.check: finding.message for finding in finished(model, other, missing_as_zero=True).run.findings}
    assert "(-62)" in found["missing-peaks"]
    assert "(-300). They hold 25.0%" in found["extra-peaks"]


def test_familiar_spectra_give_no_finding_and_drifted_ones_no_correction(model):
    familiar, drifted = (finished(model, mixture({"Illite": 1, "SOA": 3}, 600, shift=shift)).run for shift in (0, 3))
    assert familiar.findings == []
    assert familiar.composition().set_index("name").query("by == 'all'")["corrected"]["SOA"] == pytest.approx(
        0.75, abs=0.04
    )
    assert "overlap" in [finding.check for finding in drifted.findings]
    assert drifted.composition()["corrected"].isna().all()


def test_the_python_call_keeps_the_index_and_raises_or_warns(audited, air):
    call = {"workspace": audited.root, "model": "logistic"}
    table = spms.classify_spectra("demo", air[::-2], **call)
    assert table["id"].equals(air["id"][::-2])
    with pytest.raises(UserError, match="mass axis is off"):
        spms.classify_spectra("demo", stretched(air, 1.012), **call)
    with pytest.warns(FileCheckWarning) as caught:
        spms.classify_spectra("demo", stretched(air, 1.012), accept="mass-axis", **call)
    assert "mass axis is off" in str(caught[0].message)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--composition", "air.csv"], "is an input"),
        (["--composition", "out.csv"], "given to --out"),
        (["--time-bin", "1h"], "--composition"),
        (["--composition", "c.csv", "--time-bin", "soon"], "such as 15min"),
        (["--composition", "c.csv", "--time-bin", "1s"], "wider time bin"),
        (["--composition", "c.csv", "--categories", "mine"], "no category map"),
        (["--intensity-scale", "0"], "above zero"),
    ],
)
def test_bad_options_give_one_message_and_no_file(audited, air, tmp_path, monkeypatch, capsys, options, complaint):
    monkeypatch.chdir(tmp_path)
    air[::20].to_csv("air.csv", index=False)
    assert command(audited, "air.csv", "--out", "out.csv", *options) == 1
    assert complaint in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["air.csv"]


def test_the_real_miscalibration_is_stopped_and_the_sound_files_are_not(real_data, workspace):
    folder = real_data / "atofms_milwaukee"
    assert main(["import", "air", str(folder / "labeled.csv")]) == 0
    assert main(["audit", "air", "--preset", "smoke", "--models", "logistic", "--trials", "0", "--workers", "1"]) == 0
    model = load_model(workspace, "air")
    good, bad = (pd.read_csv(folder / name) for name in ("ambient.csv", "ambient_miscalibrated.csv"))
    with pytest.raises(Stopped, match=r"whole file.*1\.01[2-6]"):
        finished(model, bad)
    with pytest.raises(
        Stopped,
    ) as stopped:
        finished(model, pd.concat([good[:2016], bad[2016:]]))
    named = pd.to_datetime(re.findall(r"[0-9-]{10} [0-9:]{8}", str(stopped.value)))
    assert pd.to_datetime(good["time"]).searchsorted(named) == pytest.approx([2016, len(good)], abs=100)
    short = good[:400].copy()
    short.loc[330:, "-91":"-194"] = 0
    with pytest.raises(UserError, match="rows 331 to 400 end at m/z -90"):
        finished(model, short)
    for sound in (good, good.replace(0, np.nan), folder / "unlabeled.csv", good[:5], good[1000:1030]):
        assert not any(finding.stops for finding in finished(model, sound).run.findings)
