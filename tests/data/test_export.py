import csv
import io

import pandas as pd
import pytest

from spms.data.export import table_bytes, table_writer
from spms.errors import UserError
from spms.readers import Upload, read_spectra

TEXTS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "'a", "-46", "007", 'a,"b"\nc', "é"]


def test_formulas_are_neutralised_and_numbers_are_not():
    data = table_bytes(pd.DataFrame({"=name": TEXTS, "-46": -1.5}), ".csv")
    header, *rows = csv.reader(io.StringIO(data.decode()))
    assert header == ["'=name", "-46"]
    assert [row[0] for row in rows] == ["'" + text for text in TEXTS[:7]] + TEXTS[7:]
    assert {row[1] for row in rows} == {"-1.5"}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_export_imports_unchanged(suffix):
    frame = pd.DataFrame({"label": "=soot", "@note": TEXTS, "-46": 0.1 + 0.2, "-62": 1e-17})
    spectra = read_spectra([Upload("out" + suffix, table_bytes(frame, suffix))])
    assert spectra.metadata.to_dict("list") == frame[["label", "@note"]].to_dict("list")
    assert spectra.x.tolist() == [[0.1 + 0.2, 1e-17]] * len(TEXTS)


@pytest.mark.parametrize(("name", "read"), [("out.csv", pd.read_csv), ("out.PARQUET", pd.read_parquet)])
def test_chunks_make_one_table(tmp_path, name, read):
    with table_writer(tmp_path / name) as write:
        write(pd.DataFrame({"a": [1.5], "b": pd.Categorical(["x"]), "c": [None]}))
        write(pd.DataFrame({"a": [2], "b": ["y"], "c": ["z"]}))
    assert read(tmp_path / name).fillna("").to_dict("list") == {"a": [1.5, 2], "b": ["x", "y"], "c": ["", "z"]}
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(UserError, match="lack"), table_writer(tmp_path / name) as write:
        write(pd.DataFrame({"a": [1]}))
        write(pd.DataFrame({"b": [1]}))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize(
    ("name", "message"), [("out.xlsx", "csv or .parquet"), ("absent/out.csv", "cannot be written"), ("d.csv", "folder")]
)
def test_bad_targets_are_named(tmp_path, name, message):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(UserError, match=message), table_writer(tmp_path / name):
        pass
