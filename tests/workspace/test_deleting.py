import io
import shutil

import pytest

from spms.classify.model import import_model, load_model, model_bytes
from spms.cli import main
from spms.errors import UserError
from spms.jobs.queue import cancel_job
from spms.paths import ROOT
from spms.protocol.audit import Audit
from spms.protocol.demo import start_demo
from spms.protocol.plan import Tuning
from spms.protocol.rounds import begin_tuning, fold_rows, freeze, list_rounds, open_round, sealed, unread
from spms.workspace import database
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_id, dataset_names, load_dataset, save_dataset
from spms.workspace.deleting import delete
from spms.workspace.jobs import add_job, list_jobs
from spms.workspace.models import imported_models
from spms.workspace.rounds import release
from spms.workspace.studies import save_study
from tests.tables import add, particles
from tests.workspace.formats import FOLDER, unpacked

KEPT = {"format", "rounds", "ledger", "jobs", "imported_models", "checksums", "sketches"}


def test_a_deleted_dataset_leaves_its_ledger_and_nothing_else(tmp_path):
    workspace = Workspace(unpacked(max(FOLDER.glob("*.zip")), tmp_path))
    dataset, first = load_dataset(workspace, "lab"), list_rounds(workspace, "lab")[0]
    spent = fold_rows(workspace, first)
    open_round(workspace, "lab")
    load_model(workspace, "lab"), load_model(workspace, "shared")  # each now has its checksum, in any format
    tables = [name for (name,) in workspace.rows("SELECT table_name FROM duckdb_tables()")]
    assert all(workspace.rows(f"FROM store.{table} LIMIT 1") for table in tables)

    delete(workspace, "outer")
    delete(workspace, "lab")
    assert {table for table in tables if workspace.rows(f"FROM store.{table} LIMIT 1")} == KEPT
    assert workspace.rows("SELECT dataset, round, state, deleted FROM ledger") == [
        (name, 1, "read", True) for name in ("lab", "outer")
    ]
    left = [path for folder in ("datasets", "fits", "models") for path in (workspace.root / folder).iterdir()]
    assert workspace.rows("SELECT file FROM store.checksums") == [(f"models/{left[0].name}",)]
    assert len(left) == 1 and load_model(workspace, "shared").classes == dataset.classes

    save_dataset(workspace, "lab", dataset)
    assert not set(fold_rows(workspace, open_round(workspace, "lab"))) & set(spent)


def migrated(tmp_path, monkeypatch, script):
    later = shutil.copytree(ROOT / "store", tmp_path / "store") / "migrations" / "999_later.sql"
    later.write_text(script, encoding="utf-8")
    monkeypatch.setattr(database, "ROOT", tmp_path)
    return Workspace(tmp_path / "workspace")


def test_the_tables_of_a_later_migration_are_cleaned_without_code(tmp_path, monkeypatch, trained):
    later = {
        "of_dataset": "id AS dataset_id FROM store.datasets",
        "of_fit": "key FROM store.fits",
        "of_round": "id AS round_id FROM store.rounds",
        "of_study": "id AS dataset_id, unnest(['labels', 'shift']) AS study FROM store.datasets",
    }
    script = "".join(f"CREATE TABLE store.{table} AS SELECT {rows};" for table, rows in later.items())
    workspace, tuning = migrated(tmp_path, monkeypatch, script), Tuning.of("smoke", ["logistic"], 0)
    for name in "abcd":
        add(workspace, name, particles())
        open_round(workspace, name)
    Audit(workspace, "a").tune(tuning)
    for table, rows in later.items():
        workspace.execute(f"INSERT INTO store.{table} SELECT DISTINCT {rows}")

    def counts():
        return [len(workspace.rows(f"FROM store.{table}")) for table in later]

    n_fits = counts()[1]
    assert counts() == [4, n_fits, 4, 8] and n_fits
    save_study(workspace, dataset_id(workspace, "b"), "shift", {}, about={"preset": "smoke", "notes": ""})
    assert counts() == [4, n_fits, 4, 7]
    begin_tuning(workspace, open_round(workspace, "b"), tuning)
    assert counts() == [4, n_fits, 3, 7]
    release(workspace, open_round(workspace, "c").id)
    assert counts() == [4, n_fits, 2, 7]
    delete(workspace, "a")
    assert counts() == [3, 0, 1, 5]


def test_a_table_whose_rows_cannot_be_traced_stops_a_deletion(tmp_path, monkeypatch):
    workspace = migrated(tmp_path, monkeypatch, "CREATE TABLE store.notes (about VARCHAR)")
    add(workspace, "a", particles())
    with pytest.raises(UserError, match=r"store\.notes cannot be traced"):
        delete(workspace, "a")
    assert len(load_dataset(Workspace(workspace.root), "a").particles) == len(particles())


def test_deleting_one_of_two_equal_datasets_or_a_model_leaves_the_rest_whole(workspace, trained):
    audits, tuning = [Audit(workspace, name) for name in "ab"], Tuning.of("smoke", ["logistic"])
    for audit in audits:
        add(workspace, audit.name, particles())
        audit.tune(tuning)  # the same folds, and so the same fits
    delete(workspace, "a")
    audits[1].run(tuning)
    import_model(workspace, "m", model_bytes(load_model(workspace, "b")))
    delete(workspace, "m")
    assert (dataset_names(workspace), imported_models(workspace)) == (["b"], {})
    assert len(list((workspace.root / "models").iterdir())) == 1 and load_model(workspace, "b").name == "logistic"


def test_the_frozen_fold_of_a_deleted_dataset_stays_spent_and_is_no_longer_hidden(workspace, trained):
    add(workspace, "a", particles())
    tuned = Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"]))
    freeze(workspace, tuned)
    delete(workspace, "a")
    with pytest.raises(UserError, match="is gone"):
        freeze(workspace, tuned)
    add(workspace, "a", particles())
    dataset = load_dataset(workspace, "a")
    assert not sealed(workspace, dataset).any() and unread(workspace, dataset).sum() == 280 - tuned.n_test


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
    assert list_jobs(workspace) == []
