import os
import sys
from pathlib import Path

import pytest

from spms.data.dataset import NO_GROUP, build
from spms.data.filter import Filter
from spms.data.simulate import simulate
from spms.protocol import runner
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.readers import read_spectra
from spms.workspace.database import Workspace
from spms.workspace.datasets import save_dataset
from tests.workers import in_this_process


@pytest.fixture(autouse=True)
def no_real_workspace(monkeypatch, tmp_path):
    monkeypatch.setenv("SPMS_WORKSPACE", str(tmp_path / "workspace"))


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its script as `__main__`, where a later test would find it."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def trained(monkeypatch):
    """Runs fits in this process, which spares each test the workers' start, and lists them."""
    tasks = []
    monkeypatch.setattr(runner, "start_workers", in_this_process(tasks))
    return tasks


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("SPMS_TEST_DATA")):
        pytest.skip("SPMS_TEST_DATA does not name a folder of real spectra")
    return Path(folder)


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """A workspace whose dataset "demo" has one read smoke round of every model. Copy it to change it."""
    workspace = Workspace(tmp_path_factory.mktemp("audited"))
    labeled, unlabeled = simulate(labeled=900, unlabeled=400)
    spectra = read_spectra([labeled], unlabeled=[unlabeled])
    save_dataset(workspace, "demo", build(spectra, Filter(min_peaks=2), NO_GROUP))
    Audit(workspace, "demo").run(Tuning.of("smoke"))
    return workspace
