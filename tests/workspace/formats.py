"""Workspaces as released versions wrote them. Before releasing a new format: python -m tests.workspace.formats"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from spms import classify_spectra
from spms.classify.model import import_model, load_model, model_bytes
from spms.jobs.queue import running
from spms.jobs.workers import Placement
from spms.models import ensemble
from spms.models.networks import Plain
from spms.protocol import runner
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import list_rounds
from spms.protocol.studies import STUDIES
from spms.workspace.database import Workspace
from spms.workspace.datasets import save_categories
from spms.workspace.jobs import add_job
from tests.tables import add, particles
from tests.workers import in_this_process

FOLDER = Path(__file__).with_name("released")
# The public views withhold a smoke run's verdicts, so these three are read from the record beneath them.
STUDIED = "store.study_results JOIN store.dataset_names USING (dataset_id)"
RECORDS = {
    "comparisons": "FROM store.comparisons JOIN store.round_names USING (round_id)",
    "study_results": f"FROM {STUDIED}",
    "label_budgets": f"SELECT *, setting = 'All labels' AS all_labels FROM {STUDIED} "
    "WHERE study = 'labels' AND model = 'mean_teacher' AND difference IS NOT NULL",
}


def unpacked(archive, folder):
    shutil.unpack_archive(archive, folder / archive.stem)
    return folder / archive.stem


def views(workspace):
    """Every public view, as columns of plain values."""
    names = workspace.rows("SELECT view_name FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal")
    return {
        name: json.loads(
            workspace.query(RECORDS.get(name, f"FROM {name}")).to_json(orient="records", date_format="iso")
        )
        for (name,) in names
    }


def probabilities(workspace):
    """What each stored model makes of the same new spectra."""
    new = particles(30, pool=0, seed=5).drop(columns="label")
    trained = list_rounds(workspace, "lab")[0].trained
    sources = {model: ("lab", model) for model in trained} | {"imported": ("shared", None)}
    return {
        key: classify_spectra(name, new, model=model, workspace=workspace.root).filter(regex="^p_").to_numpy().tolist()
        for key, (name, model) in sources.items()
    }


def write(folder):
    """A row in every table and a model of every kind, with networks narrow enough to keep in git."""
    workspace, table = Workspace(folder, user="test"), particles(140, pool=40)
    add(workspace, "lab", table.assign(day=np.arange(len(table)) // 3 % 2, simulated="yes"))
    save_categories(workspace, "lab", "Broad", {"dust": "mineral", "salt": "mineral"})
    narrow, default, space, schedule = {"hidden": "8"}, Plain.default, Plain.space, ensemble._schedule
    with (
        patch.object(runner, "start_workers", in_this_process([])),
        patch.object(Plain, "default", lambda *args: default(*args) | narrow),
        patch.object(Plain, "space", lambda *args: {k: v for k, v in space(*args).items() if k != "hidden"}),
        patch.object(ensemble, "_schedule", lambda *args: schedule(*args) | narrow),
        running(workspace, add_job(workspace, "audit", "lab", {"round": 1}), Placement()),
    ):
        audit = Audit(workspace, "lab")
        audit.run(Tuning.of("smoke"))
        audit.replay()
        for study in STUDIES:
            audit.study(study, "smoke")
        add(workspace, "outer", particles(70, pool=10, seed=7).drop(columns="id"))
        Audit(workspace, "outer").run(Tuning.of("smoke", ["svm", "self_training_svm"], 0, design="all"))
    import_model(workspace, "shared", model_bytes(load_model(workspace, "lab")))
    expected = {"views": views(workspace), "probabilities": probabilities(workspace)}
    (folder / "expected.json").write_text(json.dumps(expected), encoding="utf-8")
    return workspace.rows("SELECT version FROM store.format")[0][0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        version = write(Path(scratch))
        # Mode "x": the workspace of a released format is never written again.
        with zipfile.ZipFile(FOLDER / f"format-{version:03}.zip", "x", zipfile.ZIP_BZIP2) as archive:
            for path in sorted(Path(scratch).rglob("*")):
                archive.write(path, path.relative_to(scratch))
