"""A stored fit is reused only under the code that made it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import spms
from spms.models.base import Budget
from spms.protocol import environment
from spms.protocol.tasks import Task

TRAIN_EVERY_MODEL = """
import sys
import numpy as np
from spms.models import MODELS, family
from spms.models.base import Budget, Development
from spms.protocol.tasks import Task, run_task

rows, budget = np.arange(120), Budget(1, 1, 2, 2)
y, fold = np.where(rows < 100, rows % 3, -1), np.where(rows < 100, rows % 5, -1)
data = Development(np.random.default_rng(0).random((120, 8), np.float32), y, fold, rows, 3)
for model in MODELS:
    run_task(data, Task(model, family(model).default(budget), (data.member(0, 0),), budget))
print(*(module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "spms"), sep="\\n")
"""


def test_the_digest_covers_every_module_that_training_loads():
    root = Path(spms.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", TRAIN_EVERY_MODEL], cwd=root, capture_output=True, text=True)
    loaded = {Path(line) for line in done.stdout.splitlines()}
    assert root / "spms/stats/metrics.py" in loaded, done.stderr
    assert loaded <= set(environment.training_files())


@pytest.fixture
def package(tmp_path, monkeypatch):
    copy = shutil.copytree(Path(spms.__file__).parent, tmp_path / "spms", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(environment, "_PACKAGE", copy)
    return copy


def changes_the_digest(path, text="# changed\n"):
    before = environment.training_code.__wrapped__()
    with path.open("a", encoding="utf-8") as file:
        file.write(text)
    return environment.training_code.__wrapped__() != before


@pytest.mark.parametrize(
    ("file", "counts"), [("stats/metrics.py", True), ("protocol/tasks.py", True), ("ui/shell.py", False)]
)
def test_the_digest_changes_with_training_code_and_not_with_pages(package, file, counts):
    assert changes_the_digest(package / file) == counts


@pytest.mark.parametrize("statement", ["import spms.stats.new", "from ..stats import new"])
def test_the_digest_follows_a_new_import(package, statement):
    assert changes_the_digest(package / "models/forest.py", f"def later():\n    {statement}\n")
    assert changes_the_digest(package / "stats/new.py")


@pytest.mark.parametrize(("version", "reused"), [("2.13.0+cu130", True), ("2.14.0+cpu", False)])
def test_a_fit_is_reused_under_another_build_but_not_another_version(monkeypatch, version, reused):
    task = Task("plain", {}, (), Budget(1, 1, 1, 1))
    monkeypatch.setitem(environment.software(), "torch", "2.13.0+cpu")
    before = task.identity()
    monkeypatch.setitem(environment.software(), "torch", version)
    assert (task.identity() == before) == reused
