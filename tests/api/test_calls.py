"""Each command is a public call, and the two give the same."""

import argparse
import ast
import asyncio
import inspect
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import spms
from spms.api.reading import Reading
from spms.api.wording import in_python
from spms.cli import _parser, main
from spms.paths import ROOT
from spms.report import html
from tests.small import new_spectra, small_workspace
from tests.tables import particles

MANUAL, READING = ROOT / "docs", Reading.__annotations__


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def lab(tmp_path_factory, tmp_path):
    return small_workspace(tmp_path_factory, tmp_path / "workspace")


def commands(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                yield from [each] if each.get_default("call") else commands(each)


def test_every_option_of_every_command_is_a_keyword_of_its_call_with_the_same_default():
    found = list(commands(_parser()))
    assert len(found) == 13
    for command in found:
        call = getattr(spms, command.get_default("call"))
        keywords = inspect.signature(call).parameters
        assert call.__name__ in spms.__all__ and f"spms.{call.__name__}(" in (MANUAL / "python.md").read_text()
        for action in command._actions:
            if action.dest in ("help", "yes", "workspace") or ("reading" in keywords and action.dest in READING):
                continue
            keyword = keywords[action.dest]
            if action.option_strings and not action.required:
                assert keyword.kind is keyword.KEYWORD_ONLY and (action.default or None) == (keyword.default or None)


def test_python_and_an_editor_see_the_same_documented_names():
    tree = ast.parse(Path(spms.__file__).read_text(encoding="utf-8"))
    (for_editors,) = (node for node in tree.body if isinstance(node, ast.If))
    shown = {alias.name: node.module for node in for_editors.body for alias in node.names}
    assert set(shown) == set(spms.__all__) == set(dir(spms)) - {"__version__"}
    for name, module in shown.items():
        assert getattr(spms, name).__module__ == module and getattr(spms, name).__doc__
    assert not set(spms.__all__) & {path.stem for path in Path(spms.__file__).parent.iterdir()}  # or an import hides it


def test_importing_spms_loads_no_library():
    code = "import sys, spms.cli; dir(spms); assert not {'numpy', 'pandas', 'duckdb', 'torch'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_study_from_start_to_end_gives_the_same_from_both(trained, capsys, monkeypatch):
    monkeypatch.setattr(html, "round_sections", lambda results: [])  # charts take most of a report's time
    particles().to_csv("lab.csv", index=False)
    new_spectra().to_csv("new.csv", index=False)
    few = {"models": ["logistic"], "trials": 0}
    steps = {
        "import lab lab.csv --min-peaks 2": lambda: spms.import_dataset("lab", particles(), min_peaks=2),
        "tune lab --models logistic --trials 0": lambda: spms.tune("lab", **few),
        "audit lab": lambda: spms.audit("lab"),
        "classify lab new.csv --out a.csv --composition b.csv": lambda: spms.classify_sample(
            "lab", "new.csv", out="a.csv", composition="b.csv"
        ),
        "model export lab --out m": lambda: spms.export_model("lab", "m"),
        "model import theirs m": lambda: spms.import_model("theirs", "m"),
        "report lab --out r.html": lambda: spms.write_report("lab", "r.html"),
        "delete theirs --yes": lambda: spms.delete("theirs"),
    }
    for command, call in steps.items():
        assert main([*command.split(), "--workspace", "other"]) == 0
        written = {path: path.read_bytes() for path in Path().glob("*.csv")}
        assert capsys.readouterr().out == f"{call().text}\n"
        assert written == {path: path.read_bytes() for path in written}
    assert main(["sql", "FROM scores", "--workspace", "other"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert printed["macro_f1"].tolist() == pytest.approx(spms.sql("FROM scores")["macro_f1"].tolist(), abs=1e-12)
    assert spms.audit("lab").scores["macro_f1"].equals(spms.table("lab", "scores")["macro_f1"])
    assert len(spms.table("lab", "ledger")) == 1


def test_simulate_returns_what_the_command_writes():
    labeled, pool = spms.simulate(seed=3, labeled=60, unlabeled=20)
    assert not list(Path().iterdir())
    assert main(["simulate", ".", "--seed", "3", "--labeled", "60", "--unlabeled", "20"]) == 0
    for name, table in (("labeled.csv", labeled), ("unlabeled.csv", pool)):
        assert_frame_equal(pd.read_csv(name).loc[:, "-1":], table.loc[:, "-1":], check_dtype=False)


def test_in_a_notebook_simulated_smoke_results_say_so(trained, capsys):
    spms.import_dataset("demo", particles().assign(simulated="yes"))

    async def cell():  # a notebook has an event loop running
        return spms.audit("demo", preset="smoke", models="mean_teacher", trials=0)

    result = asyncio.run(cell())
    for table in (
        result.scores,
        result.comparisons,
        *(spms.table("demo", each) for each in ("scores", "v1-scores")),
    ):
        assert table[["simulated", "smoke"]].all(axis=None)
    title = spms.chart("demo", "v1-scores").to_dict()["title"]
    assert "Smoke" in title["text"] and title["subtitle"] == "Simulated data"
    assert spms.verdict("demo") == result.verdict and result.verdict.startswith("Simulated data. ")
    assert [each["name"] for each in spms.chart("demo", "v1-training-curves").to_dict()["params"]] == ["epoch"]

    replayed, studied = spms.replay("demo"), spms.study("demo", "leakage", preset="smoke")
    assert replayed.exact and studied.answer.startswith("Simulated data. ") and studied.tables
    assert all(table[["simulated", "smoke"]].all(axis=None) for table in (replayed.runs, *studied.tables.values()))
    assert main(["study", "demo", "leakage", "--preset", "smoke"]) == 0
    assert capsys.readouterr().out == f"{studied.text}\n"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    spms.simulate("~/spectra", labeled=60, unlabeled=20)
    assert spms.sql("FROM datasets", workspace="~/mine").empty
    assert sorted(path.name for path in Path("home").iterdir()) == ["mine", "spectra"] and not Path("~").exists()


def test_contents_lists_what_table_takes(lab):
    listed = spms.contents("lab").set_index("name")["kind"]
    assert (listed["v1-scores"], listed["test_predictions"]) == ("figure", "view")
    with pytest.raises(spms.UserError, match="Did you mean 'scores'"):
        spms.table("lab", "score")
    spms.import_dataset("fresh", particles(seed=1))
    assert set(spms.contents("fresh")["kind"]) == {"view"} and spms.table("fresh", "scores").empty


def test_a_sample_gives_its_labels_and_composition_without_a_file(lab):
    frame = new_spectra().set_axis(list("abcdefghijkl"))
    sample = spms.classify_sample("lab", frame, workspace=lab)
    assert_frame_equal(sample.labels, spms.classify_spectra("lab", frame))
    counted = sample.composition.query("by == 'all' and status == 'ok'").set_index("name")["particles"]
    assert counted[counted > 0].to_dict() == sample.labels.query("status == 'ok'")["predicted"].value_counts().to_dict()


def test_a_second_audit_spends_nothing_and_warns_of_settings_that_it_ignored(lab):
    ledger = spms.table("lab", "ledger")
    with pytest.warns(UserWarning, match="it stands. new_round=True"):
        assert spms.audit("lab", preset="full").round == 1
    assert_frame_equal(spms.table("lab", "ledger"), ledger)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: spms.export_model("lab", "mine.csv"), "Choose another `out`, or pass overwrite=True."),
        (lambda: spms.classify_sample("lab", "mine.csv", out="mine.csv", overwrite=True), "is an input"),
        (lambda: spms.classify_spectra("lab", new_spectra().iloc[:, 1:]), "pass missing_as_zero=True."),
        (lambda: spms.classify_spectra("lab", new_spectra(), accept="mass"), "one of 'mass-axis', 'intensity'"),
        (lambda: spms.classify_spectra("lab", []), "No spectra"),
        (lambda: spms.import_dataset("lab", particles()), "never replaced"),
        (lambda: spms.import_dataset("b", {"-46": [1]}), "got dict"),
        (lambda: spms.import_dataset("b", particles(), polarity="neg"), "one of 'negative', 'positive'"),
        (lambda: spms.import_dataset("b", particles(), label_from_filename=True), "needs files"),
        (lambda: spms.tune("lab", trials=1.5), "whole number"),
        (lambda: spms.study("lab", "label"), "one of 'labels'"),
        (lambda: spms.study("lab", "leakage", method="vat"), "leave out `method`"),
        (lambda: spms.sql("DROP VIEW scores"), "spms.sql() is read-only"),
    ],
)
def test_a_refusal_speaks_python_and_changes_nothing(lab, call, said):
    new_spectra().to_csv("mine.csv", index=False)
    before = Path("mine.csv").read_bytes(), lab.rows("FROM ledger"), lab.rows("FROM datasets")
    with pytest.raises(spms.UserError) as caught:
        call()
    assert said in str(caught.value) and "--" not in str(caught.value)
    assert (Path("mine.csv").read_bytes(), lab.rows("FROM ledger"), lab.rows("FROM datasets")) == before


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Pass --accept mass-axis --accept intensity.", "Pass accept=['mass-axis', 'intensity']."),
        ("With --decimal . or --decimal ,", "With decimal='.' or decimal=','"),
        ("Add --model a=b.c:d --model e-f=g:h.", "Add estimators={'a': 'b.c:d', 'e-f': 'g:h'}."),
        ("It's no column ' --label' (--label) in my--out.csv.", "It's no column ' --label' (`label`) in my--out.csv."),
    ],
)
def test_flags_become_keywords_and_a_users_text_stays(message, reworded):
    assert in_python(message) == reworded
