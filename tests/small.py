"""A small workspace with a properly trained model, for tests that go on to change or damage it."""

import shutil
from functools import cache
from unittest.mock import patch

from spms.protocol import runner
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.workspace.database import Workspace
from tests.tables import add, particles
from tests.workers import in_this_process


def audit(workspace, preset="quick"):
    with patch.object(runner, "start_workers", in_this_process([])):
        Audit(workspace, "lab").run(Tuning.of(preset, ["logistic"], 0))


@cache
def _original(base):
    workspace = Workspace(base / "small")
    add(workspace, "lab", particles(), min_peaks=2)
    audit(workspace)
    return workspace.root


def small_workspace(factory, folder):
    """Its dataset "lab" has one read round of logistic regression."""
    return Workspace(shutil.copytree(_original(factory.getbasetemp()), folder))


def new_spectra(n=12):
    return particles(n, pool=0, seed=7).drop(columns=["id", "label"])
