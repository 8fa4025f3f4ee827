"""Text files, small enough to check by eye."""

import numpy as np
import pandas as pd
import pytest

from spms.data.peaks import PeakAxis
from spms.errors import UserError
from spms.readers import ReadOptions, Upload, delimited, iter_spectra, read_spectra

CLEAN = """\
id,label,time,size_um,-46,-62,-97
007,sea salt,2010-07-19T12:13:18,0.5,1.5,0,1200
008,soot,2010-07-20T01:00:00,1.25,0,2,3
009,,2010-07-20T02:00:00,2,0,0,0
"""
X = [[1.5, 0, 1200], [0, 2, 3], [0, 0, 0]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)


def read(*texts, unlabeled=(), **options):
    files = [Upload(f"{name}.csv", text.encode()) for name, text in zip("abc", (*texts, *unlabeled), strict=False)]
    return read_spectra(files[: len(texts)], ReadOptions(**options), unlabeled=files[len(texts) :])


def test_a_clean_file():
    spectra = read(CLEAN)
    assert (spectra.peaks.names, spectra.x.tolist(), spectra.notes) == (("-46", "-62", "-97"), X, ())
    assert spectra.particles.iloc[0].tolist() == ["007", "sea salt", pd.Timestamp("2010-07-19 12:13:18"), 0.5]
    assert spectra.particles["label"].tolist() == ["sea salt", "soot", ""]
    assert spectra.metadata.iloc[2].tolist() == ["009", "", "2010-07-20T02:00:00", "2"]
    assert [column.role for column in spectra.columns] == ["id", "label", "time", "size", *["peak"] * 3]


def dated(first, second):
    return CLEAN.replace("2010-07-19T", first).replace("2010-07-20T", second)


HABITS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "titles": "Export of 19 July, site A\nOperator,Kim\nRun,5\n\n" + CLEAN,
    "padded title": "Negative ions,,,,,,\n" + CLEAN,
    "commented header": "# saved by hand\n# " + CLEAN,
    "units": HEADER + ",,UTC,µm,counts,counts,counts\n" + BODY,
    "unit of size only": HEADER + ",,,µm,,,\n" + BODY,
    "two header rows": "id,label,,,Peaks,,\n,,time,size_um,-46,-62,-97\n" + BODY,
    "totals": CLEAN + "Total,,,3.75,1.5,2,1203\n",
    "footer": CLEAN + "\nEnd of export\n",
    "empty rows": HEADER + ROWS[0] + "\n,,,,,,\n  \n" + ROWS[1] + ROWS[2] + ",,,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "blank peaks": CLEAN.replace(",0,0,0", ",,,").replace(",0,", ",NaN,"),
    "negative baseline": CLEAN.replace(",0,2", ",-0.2,2"),
    "names": "ID,Class,Time Stamp,Size (um),m/z -46,neg62,-97.0\n" + BODY,
    "index": "," + HEADER + "".join(f"{n},{row}" for n, row in enumerate(ROWS)),
    "row names of R": HEADER + "".join(f'"{n}",{row}' for n, row in enumerate(ROWS)),
    "day first": dated("19/07/2010 ", "20/07/2010 "),
    "month first": dated("7/19/10 ", "7/20/10 "),
    "month name": dated("19-Jul-2010 ", "20-Jul-2010 "),
    "twelve hours": dated("7/19/2010 ", "7/20/2010 ").replace(":18", ":18 PM").replace(":00,", ":00 AM,"),
    "date and time": dated("19.07.2010,", "20.07.2010,").replace("time", "date,time"),
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_give_the_clean_result(habit):
    spectra = read(HABITS[habit])
    assert (spectra.peaks.names, spectra.x.tolist()) == (("-46", "-62", "-97"), X)
    pd.testing.assert_frame_equal(spectra.particles, read(CLEAN).particles)


@pytest.mark.parametrize(
    ("habit", "note"),
    [
        ("negative baseline", "a.csv: clipped 1 negative value to zero."),
        ("totals", "a.csv: skipped a row of totals (row 5)."),
        ("units", "a.csv: skipped a row of units (row 2)."),
    ],
)
def test_changes_are_noted(habit, note):
    assert read(HABITS[habit]).notes == (note,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",2,3", ",abc,3"), r"a\.csv, row 3, column '-62': 'abc'"),
        ("Title\n\n" + CLEAN.replace(",2,3", ",2,inf"), "row 5, column '-97': 'inf'"),
        (CLEAN[:-5], "row 4 has 5 cells, not 7.*cut off"),
        (CLEAN.replace("soot", "soot, aged"), "row 3 has 8 cells"),
        (CLEAN.replace("soot", '"soot'), "row 3.*quote"),
        (CLEAN.replace("-62", "neg46"), "same peak"),
        (dated("03/04/2010 ", "04/04/2010 "), "row 2.*03/04/2010.*--date-order"),
        ("Fe;Al\n1.200;30\n0;2\n", "row 2, column 'Fe': '1.200'.*--decimal"),
        ("0,5,0\n1,0,7\n", "no header.*--first-mz"),
        ("id,label,size\n1,a,3\n", "no peak columns"),
        ("Fe,Al,Ti\n<LOD,1,2\nn.d.,2,1\n5,3,3\n", "row 2, column 'Fe': '<LOD'"),
        ("mz,p1,p2,p3\n46,1,2,3\n62,0,1,5\n", "Transpose"),
        (HEADER, "no particles"),
        ("\n \n", "empty"),
        ("label,1,2\n" + "".join(f"c{n},1,2\n" for n in range(501)), "classes.*500"),
        (",".join(f"mz{n}" for n in range(5001)) + "\n" + ",".join("0" * 5001), "limit is 5,000"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_options_settle_what_is_ambiguous():
    text = "time;Fe;Al\n03/04/2010;1.200;30\n"
    spectra = read(text, date_order="mdy", decimal=",")
    assert (spectra.particles["time"][0], spectra.x.tolist()) == (pd.Timestamp("2010-03-04"), [[30, 1200]])


@pytest.mark.parametrize("cell", ["40378.5", "1279540800", "1279540800000", "734338.5", "2010-07-19T14:00+02:00"])
def test_counted_and_zoned_times(cell):
    assert read(f"time,46,62\n{cell},1,2\n").particles["time"][0] == pd.Timestamp("2010-07-19 12:00")


@pytest.mark.parametrize(
    ("peaks", "expected"),
    [
        ("mz_62,mz_46,mz_97", ("46", "62", "97")),
        ("Fe,Ce (g),232Th", ("232Th", "Ce (g)", "Fe")),
        ("FE,AL,V", ("Al", "Fe", "V")),
        ("f_10,f_2,f_1", ("f_1", "f_2", "f_10")),
        ("-46,46,+62", ("-46", "+46", "+62")),
        ("sulfate,nitrate,K", ("K", "nitrate", "sulfate")),
    ],
)
def test_metadata_never_becomes_a_peak(peaks, expected):
    about = ["", "Unnamed: 0", "index", "laser_energy", "LaserPower", "Dva (nm)", "day", "run", "p_1", "simulated"]
    spectra = read(",".join([*about, peaks]) + "\n" + "500," * len(about) + "1,2,3\n")
    assert spectra.peaks.names == expected
    assert spectra.particles[["particle_id", "size"]].iloc[0].tolist() == ["a.csv:1", 0.5]


def test_the_output_of_classify_has_no_peaks():
    with pytest.raises(UserError, match="results of classify"):
        read("id,foo,predicted,confidence,candidates,status,reason,p_1,p_2,p_3\n1,7,1,0.9,1|2,ok,,0.9,0.1,0\n")


def test_the_user_overrules_the_roles():
    text = "kind,a_1,a_2,46,62,97\nx,1,2,3,4,5\n"
    assert read(text, peaks="a_*").peaks.names == read(text, peaks=r"^a_\d").peaks.names == ("a_1", "a_2")
    spectra = read(text, label="Kind", ignore=("mz62",), keep=("97", "absent"), polarity="negative")
    assert (spectra.peaks.names, spectra.particles["label"][0]) == (("-46",), "x")
    assert list(spectra.metadata) == ["kind", "a_1", "a_2", "62", "97"]
    assert read("size2,Fe,Al\n1,2,3\n", expect=PeakAxis(["size2", "Fe"])).peaks.names == ("Al", "Fe", "size2")
    with pytest.raises(UserError, match=r"no column 'class' \(--label\)"):
        read(text, label="class")


def test_a_matrix_without_a_header():
    spectra = read("Exported today\n 1  2.5\t3\n0 0 7\n", first_mz=-12)
    assert (spectra.peaks.names, spectra.x.tolist()) == (("-12", "-13", "-14"), [[1, 2.5, 3], [0, 0, 7]])
    indexed = read("".join(f"{n},0,7\n" for n in range(6)), first_mz=1)
    assert (indexed.peaks.names, indexed.x.tolist()) == (("1", "2"), [[0, 7]] * 6)


def test_a_header_of_numbers_alone():
    spectra = read("46,62,97\n0,5,1\n3,0,0\n")
    assert (spectra.peaks.names, spectra.x.tolist()) == (("46", "62", "97"), [[0, 5, 1], [3, 0, 0]])


@pytest.mark.parametrize("last", ["15,10", "Total,10"])
def test_totals_without_a_column_of_text(last):
    assert read("Al,Fe\n" + "3,2\n" * 5 + last).x.tolist() == [[3, 2]] * 5


def test_a_class_may_be_called_mean():
    assert read("label,46,62\nMean,1,2\nMean,2,1\n").particles["label"].tolist() == ["Mean", "Mean"]


def test_files_are_matched_by_name():
    spectra = read(
        "label,Run,-46,-62\nSea salt,1,1,2\n",
        "mz62,run ,Label,mz46\n4,2,sea  salt,3\n6,2,Sea salt,5\n",
        unlabeled=["-62,label,-46\n8,soot,7\n"],
        label="label",
    )
    assert (spectra.peaks.names, spectra.x.tolist()) == (("-46", "-62"), [[1, 2], [3, 4], [5, 6], [7, 8]])
    assert spectra.particles["label"].tolist() == ["Sea salt"] * 3 + [""]
    assert spectra.particles["particle_id"].tolist() == ["a.csv:1", "b.csv:1", "b.csv:2", "c.csv:1"]
    assert spectra.metadata["Run"].tolist() == ["1", "2", "2", ""]
    assert "'sea salt' as 'Sea salt'" in spectra.notes[0]


def test_files_with_other_peaks():
    files = "Fe,Al\n1,2\n", "Fe,Ti\n3,4\n"
    with pytest.raises(UserError, match=r"a\.csv lacks.*b\.csv has: Ti.*--missing-as-zero"):
        read(*files)
    spectra = read(*files, missing_as_zero=True, label_from_filename=True)
    assert (spectra.x.tolist(), spectra.particles["label"].tolist()) == ([[2, 1, 0], [0, 3, 4]], ["a", "b"])


def test_a_peak_list_is_binned_and_summed():
    text = "particle,label,m/z,area,polarity\nb,soot,45.9,1,-\na,dust,23,4,+\nb,,46.2,2,-\n,,62,5,-\nc,dust,,,\n"
    spectra = read(text)
    assert (spectra.peaks.names, spectra.x.tolist()) == (("-46", "-62", "+23"), [[3, 5, 0], [0, 0, 4], [0, 0, 0]])
    assert spectra.metadata.to_dict("list") == {"particle": list("bac"), "label": ["soot", "dust", "dust"]}
    assert spectra.sparse


def test_a_peak_list_can_be_recalibrated():
    spectra = read("id,mz,area\n1,46.55,1\n1,62.74,2\n", mass_scale=1 / 1.012)
    assert spectra.peaks.names == ("46", "62")
    assert "multiplied the masses by 0.988" in spectra.notes[0]


def test_ids_of_a_peak_list_may_start_again_only_in_another_run():
    assert read("run,id,element,mass\n1,1,Fe,5\n2,1,Fe,6\n2,1,Al,7\n").x.tolist() == [[0, 5], [7, 6]]
    with pytest.raises(UserError, match="row 3, column 'label' differs"):
        read("id,label,mz,area\n1,soot,46,5\n1,dust,46,6\n")


def test_chunks_join_up_whatever_comes_late(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    x = np.random.default_rng(0).integers(0, 999, (500, 2)).astype(float)
    x[400] = 0.5, 2**40
    days = ["01/02/2010"] * 499 + ["01/13/2010"]
    rows = [f'"two\r\nlines",{day},{a:.15g},{b:.15g}\r\n' for day, (a, b) in zip(days, x, strict=True)]
    text = "note,time,46,62\r\n" + "".join(rows)
    chunks = list(iter_spectra(Upload("a.csv", (text + "Total,,1,1").encode()), ReadOptions()))
    assert len(chunks) > 5
    assert np.array_equal(np.concatenate([chunk.x for chunk in chunks]), x)
    assert chunks[0].particles["time"][0] == pd.Timestamp("2010-01-02")
    assert chunks[-1].particles["particle_id"].iloc[-1] == "a.csv:500"
    assert [note for chunk in chunks for note in chunk.notes] == ["a.csv: skipped a row of totals (row 502)."]
    with pytest.raises(UserError, match="row 502, column '62'"):
        read(text + "a,,1,x")
