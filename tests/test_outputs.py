"""An output replaces an earlier one of its kind, and nothing else unless told to."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from spms.cli import main
from spms.report import figures, html
from tests.small import new_spectra, small_workspace

COMMANDS = {  # by the file that each writes to {}
    "labels.csv": "classify lab new.csv --out {}",
    "labels.parquet": "classify lab new.csv --out {}",
    "shares.csv": "classify lab new.csv --out unused.csv --composition {}",
    "model.csv": "model export lab --out {}",
    "report.html": "report lab --out {}",
}


@pytest.fixture(autouse=True)
def lab(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(html, "round_sections", lambda results: [])  # charts take most of a report's time
    new_spectra().to_csv("new.csv", index=False)
    return small_workspace(tmp_path_factory, tmp_path / "workspace")


def run(command, *more):
    return main([*command.split(), *more])


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_is_replaced_only_on_request_and_an_earlier_output_always(name, capsys):
    command = COMMANDS[name].format(name)
    new_spectra().to_parquet(name) if name.endswith("parquet") else shutil.copy("new.csv", name)
    Path(name).chmod(0o600)
    before = files()
    assert run(command) == 1
    assert "--overwrite" in capsys.readouterr().err and files() == before
    assert run(command, "--overwrite") == run(command) == 0
    assert Path(name).read_bytes() != before[Path(name)] and Path(name).stat().st_mode & 0o777 == 0o600


def test_another_kind_of_output_or_one_that_the_user_has_worked_on_is_kept():
    assert run("classify lab new.csv --out labels.csv --composition shares.csv") == 0
    labels = pd.read_csv("labels.csv")
    labels.assign(predicted="my own").to_csv("corrected.csv", index=False)
    new_spectra().join(labels).to_csv("joined.csv", index=False, quoting=2)
    labels.assign(checked="yes").to_csv("extended.csv", index=False, quoting=2)
    labels.to_parquet("saved.parquet")
    before = files()
    for name in ("shares.csv", "corrected.csv", "joined.csv", "extended.csv", "saved.parquet"):
        assert run(f"classify lab new.csv --out {name}") == 1
    assert run("classify lab new.csv --out other.csv --composition labels.csv") == 1
    assert run("model export lab --out labels.csv") == 1
    assert files() == before


@pytest.mark.parametrize("name", ["labels.csv", "shares.csv"])
def test_a_table_with_a_note_or_a_second_table_added_is_kept_though_it_has_no_digest(name, capsys):
    assert run(command := COMMANDS[name].format(name)) == 0
    written = Path(name).read_bytes()
    for added, status in ((b"", 0), (b"# laser changed at noon\n", 1), (written, 1)):
        Path(name).unlink()
        Path(name).write_bytes(written + added)
        assert run(command) == status and Path(name).read_bytes() == written + added
    assert capsys.readouterr().err.count("--overwrite") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="the digest is kept only on Linux")
def test_a_table_with_rows_added_or_a_cell_changed_is_kept():
    try:
        os.setxattr("new.csv", "user.test", b"")
    except OSError:
        pytest.skip("this file system keeps no attributes")
    command, path = "classify lab new.csv --out labels.csv", Path("labels.csv")
    for change in (lambda text: text + text.partition("\n")[2], lambda text: text.replace('"dust"', '"salt"', 1)):
        assert run(command, "--overwrite") == 0
        path.write_text(changed := change(path.read_text()))
        assert run(command) == 1 and path.read_text() == changed


@pytest.mark.parametrize("link", [os.symlink, os.link, None])
def test_an_input_is_never_replaced(link, tmp_path, capsys):
    name = "other.csv" if link else f"../{tmp_path.name}/new.csv"
    if link:
        link("new.csv", name)
    before = files()
    assert run(f"classify lab new.csv --out {name} --overwrite") == 1
    assert "is an input" in capsys.readouterr().err and files() == before


def test_no_file_of_any_workspace_is_replaced_or_added(lab, capsys):
    fit = next(lab.root.glob("fits/*"))
    shutil.copytree(lab.root, "second")
    Path("link.html").symlink_to(lab.path)
    Path("folder").symlink_to(lab.root / "datasets")
    os.link(fit, "hard.csv")
    before = files()
    for command in (
        "model export lab --out workspace/spms.duckdb",
        "model export lab --out second/spms.duckdb",
        "model export lab --out workspace/fits/../spms.duckdb.wal",
        "model export lab --out workspace/models/new.safetensors",
        f"model export lab --out {fit}",
        "report lab --out link.html",
        "report lab --out report.html --figures workspace/fits/figures",
        "classify lab new.csv --out hard.csv",
        "classify lab new.csv --out out.csv --composition folder/shares.csv",
        "simulate workspace/datasets/simulated",
    ):
        assert run(command, "--overwrite") == 1
        assert "files of the workspace" in capsys.readouterr().err, command
    assert files() == before
    assert run("model export lab --out workspace/beside.safetensors") == 0


def test_a_link_is_written_through_and_a_pipe_is_refused():
    Path("link.csv").symlink_to("target.csv")
    os.mkfifo("pipe")
    assert run("classify lab new.csv --out link.csv") == 0 and run("model export lab --out pipe --overwrite") == 1
    assert Path("link.csv").is_symlink() and len(pd.read_csv("target.csv")) == 12 and Path("pipe").is_fifo()


@pytest.mark.parametrize("name", ["labels.csv", "model.csv", "report.html"])
def test_a_write_that_fails_leaves_the_earlier_output(name, capsys):
    resource, command = pytest.importorskip("resource"), COMMANDS[name].format(name)
    assert run(command) == 0
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))  # as on a full disk
    try:
        status = run(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and f"{name} cannot be written" in capsys.readouterr().err
    assert files() == before and not list(Path().glob(".*"))


def test_figures_replace_only_earlier_figures_and_refuse_before_the_report_is_written(lab, monkeypatch):
    first = figures.report_figures(lab, "lab")[:1]
    monkeypatch.setattr(figures, "report_figures", lambda *_: first)
    monkeypatch.setattr(figures, "COLUMNS", {"single": figures.COLUMNS["single"]})
    command = "report lab --out report.html --figures paper/figures"
    assert run(command) == run(command) == 0
    Path("report.html").unlink()
    written = files("paper")
    assert len(written) == 4
    for path, content in written.items():
        path.write_text('"mine"\n')
        assert run(command) == 1 and path.read_text() == '"mine"\n' and not Path("report.html").exists()
        path.write_bytes(content)


def test_simulate_keeps_a_users_spectra_unless_told():
    command = "simulate . --labeled 100 --unlabeled 20"
    shutil.copy("new.csv", "unlabeled.csv")
    assert run(command) == 1 and not Path("labeled.csv").exists()
    assert run(command, "--overwrite") == run(command) == 0
    assert "simulated" in pd.read_csv("unlabeled.csv")
