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


@pytest.fixture
def judged(copied):
    """That copy, its round passed off as a quick one: verdicts without the time that real fits take."""
    copied.execute(
        """UPDATE store.rounds SET tuning = replace(tuning, '"smoke"', '"quick"'), """
        """plan = replace(plan, '"smoke"', '"quick"')"""
    )
    return copied
