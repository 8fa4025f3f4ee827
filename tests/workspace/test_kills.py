"""What a killed command leaves is cleared by the next, which touches nothing of a command that still runs."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from spms.cli import main
from spms.drafts import abandon
from spms.workspace import deleting
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names
from tests.small import small_workspace

# Runs a command, and halts it for good just before it first calls the given method of the given class.
HALTING = """
import pkgutil, sys, threading
from spms.cli import main
setattr(pkgutil.resolve_name(sys.argv[1]), sys.argv[2], lambda *_: (print(flush=True), threading.Event().wait()))
main(sys.argv[3:])
"""


@pytest.fixture(autouse=True)
def lab(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return small_workspace(tmp_path_factory, tmp_path / "workspace")


@contextmanager
def halted(owner, method, command, then):
    with subprocess.Popen([sys.executable, "-c", HALTING, owner, method, *command.split()], stdout=-1) as process:
        try:
            assert process.stdout.readline() == b"\n"
            yield
        finally:
            process.send_signal(then)


def listing():
    return set(Path().rglob("*"))


def test_an_import_that_is_killed_leaves_no_folder():
    Path("new.csv").write_text("label,-46,-62\nsalt,1,2\nsoot,3,1\n")
    before = listing()
    with halted("spms.workspace.database:Workspace", "transaction", "import more new.csv", signal.SIGKILL):
        during = listing()
        assert dataset_names(Workspace()) == ["lab"] and listing() == during > before
    assert main(["sql", "FROM datasets"]) == 0 and listing() == before


def test_an_export_that_is_killed_leaves_no_draft():
    export = ["model", "export", "lab", "--out", "model"]
    assert main(export) == 0
    before, content = listing(), Path("model").read_bytes()
    with halted("pathlib:Path", "replace", " ".join(export), signal.SIGTERM):
        during = listing()
        assert main(export) == 0 and listing() == during > before
    assert Path("model").read_bytes() == content
    assert main(["model", "export", "lab", "--out", "other"]) == 0 and listing() == before | {Path("other")}


@pytest.mark.parametrize(("owner", "step", "left"), [(deleting, "abandon", 1), (Workspace, "clear_abandoned", 0)])
def test_a_deletion_that_is_cut_short_is_undone_or_finished(lab, monkeypatch, owner, step, left):
    before = set(lab.root.glob("*/*"))
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(owner, step, (lambda path: sys.exit(abandon(path))) if left else lambda _: sys.exit())
        deleting.delete(lab, "lab")
    assert len(dataset_names(Workspace())) == left
    assert set(lab.root.glob("*/*")) == (before if left else set())


def test_an_older_copy_of_the_database_costs_no_dataset(lab):
    older = Workspace("empty").path.read_bytes()
    before = set(lab.root.rglob("*"))
    lab.path.write_bytes(older)
    assert dataset_names(Workspace()) == [] and set(lab.root.rglob("*")) == before
