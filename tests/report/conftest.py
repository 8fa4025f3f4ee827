import shutil

import pytest

from spms.report.sections import read_results
from spms.workspace.database import Workspace


@pytest.fixture(scope="session")
def results(audited):
    return read_results(audited, "demo")[0]


@pytest.fixture
def copied(audited, tmp_path):
    """The audited workspace, free to be changed."""
    return Workspace(shutil.copytree(audited.root, tmp_path / "copy"))
