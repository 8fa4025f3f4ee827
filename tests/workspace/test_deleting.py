import io
import shutil

import pytest

from spms.classify.model import import_model, load_model, model_bytes, model_sources
from spms.cli import main
from spms.errors import UserError
from spms.protocol.demo import start_demo
from spms.protocol.rounds import fold_rows, list_rounds, open_round
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names, load_dataset, save_dataset
from spms.workspace.deleting import delete
from spms.workspace.jobs import add_job, cancel_job, list_jobs
from tests.tables import add, particles
from tests.workspace.formats import FOLDER, unpacked

KEPT = {"format", "rounds", "ledger", "jobs", "imported_models"}


def test_a_deleted_dataset_leaves_its_ledger_and_nothing_else(tmp_path):
    workspace = Workspace(unpacked(max(FOLDER.glob("*.zip")), tmp_path))
    dataset, first = load_dataset(workspace, "lab"), list_rounds(workspace, "lab")[0]
    spent = fold_rows(workspace, first)
    open_round(workspace, "lab")
    tables = [name for (name,) in workspace.rows("SELECT table_name FROM duckdb_tables()")]
    assert all(workspace.rows(f"FROM store.{table} LIMIT 1") for table in tables)

    delete(workspace, "lab")
    assert {table for table in tables if workspace.rows(f"FROM store.{table} LIMIT 1")} == KEPT
    assert workspace.rows("SELECT dataset, round, state, deleted FROM ledger") == [("lab", 1, "read", True)]
    left = [path for folder in ("datasets", "fits", "models") for path in (workspace.root / folder).iterdir()]
    assert len(left) == 1 and load_model(workspace, "shared").classes == dataset.classes

    save_dataset(workspace, "lab", dataset)
    assert not set(fold_rows(workspace, open_round(workspace, "lab"))) & set(spent)


def test_deleting_one_of_two_equal_datasets_or_a_model_leaves_the_rest_whole(audited, tmp_path):
    workspace = Workspace(shutil.copytree(audited.root, tmp_path / "copy"))
    save_dataset(workspace, "again", load_dataset(workspace, "demo"))
    before = model_bytes(load_model(workspace, "demo", "logistic"))
    import_model(workspace, "m", before)
    delete(workspace, "again")
    delete(workspace, "m")
    assert (dataset_names(workspace), model_sources(workspace)) == (["demo"], [])
    assert len(list((workspace.root / "models").iterdir())) == 1
    assert len(model_bytes(load_model(workspace, "demo", "logistic"))) == len(before)


def test_deleting_needs_the_name_and_an_idle_dataset_and_the_demo_stays_away(workspace, monkeypatch):
    add(workspace, "demo", particles())
    job = add_job(workspace, "demo", "demo", {"round": 1})
    with pytest.raises(UserError, match="A job is at work"):
        delete(workspace, "demo")
    cancel_job(workspace, job)
    for typed, status, left in (("", 1, ["demo"]), ("y\n", 1, ["demo"]), ("demo\n", 0, [])):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert (main(["delete", "demo"]), dataset_names(workspace)) == (status, left)
    start_demo(workspace)
    assert [job.state for job in list_jobs(workspace)] == ["done"]
