import subprocess
import sys
import threading

import pytest

from spms.cli import main
from spms.errors import UserError
from spms.workspace.database import Workspace, WorkspaceBusy
from spms.workspace.datasets import dataset_names, load_dataset
from spms.workspace.jobs import list_jobs
from tests.tables import add, dataset_of, particles

PUBLIC = {
    "datasets": "name labeled unlabeled classes peaks",
    "filter_counts": "dataset rule label dropped",
    "scores": "dataset round model macro_f1 low high accuracy balanced_accuracy ece dev_macro_f1",
    "comparisons": "dataset round model baseline difference low high verdict",
    "test_predictions": "dataset round model seed particle_id label predicted confidence",
    "curves": "dataset round model fold seed epoch val_macro_f1 cross_entropy consistency weight gate_fraction",
    "label_budgets": "dataset labels_per_class difference low high verdict",
}


@pytest.mark.parametrize("view", PUBLIC)
def test_public_views_keep_their_columns(workspace, view):
    columns = PUBLIC[view].split()
    assert list(workspace.query(f"FROM {view}").columns[: len(columns)]) == columns


def test_a_failed_transaction_stores_nothing(workspace):
    with pytest.raises(ZeroDivisionError), workspace.transaction() as connection:
        connection.execute("INSERT INTO store.ledger VALUES ('r', 1)").fetchall()
        _ = 1 / 0
    assert workspace.rows("FROM store.ledger") == []


def test_a_newer_workspace_is_refused_untouched(workspace):
    workspace.execute("UPDATE store.format SET version = 999")
    before = workspace.path.read_bytes()
    with pytest.raises(UserError, match="newer spms"):
        Workspace(workspace.root)
    assert workspace.path.read_bytes() == before


def test_a_held_file_makes_pages_say_so_and_jobs_wait(workspace):
    notebook = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", notebook, workspace.path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(WorkspaceBusy, match="notebook"):
            Workspace(workspace.root, wait=False)
        threading.Timer(0.5, holder.kill).start()
        add(workspace, "a", particles())
    assert dataset_names(workspace) == ["a"]


def test_a_dataset_keeps_its_content_under_any_name_and_in_a_moved_workspace(workspace, tmp_path):
    name, table = "../x'; DROP TABLE store.datasets; -- <b>", particles()
    add(workspace, name, table, min_signal=1)
    with pytest.raises(UserError, match="exists"):
        add(workspace, name, particles(seed=1))
    assert len(list((workspace.root / "datasets").iterdir())) == 1

    loaded = load_dataset(Workspace(workspace.root.rename(tmp_path / "moved")), name)
    built = dataset_of(table, min_signal=1)
    assert (loaded.x != built.x).nnz == 0 and loaded.fingerprint == built.fingerprint
    assert loaded.filter_counts.equals(built.filter_counts)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files, as a full disk does")
@pytest.mark.parametrize("room", [0, 3_000, 30_000])  # bytes to which a file may grow
def test_a_full_disk_gives_one_message_and_leaves_the_workspace_whole(room, workspace):
    add(workspace, "a", particles())
    limited = (
        f"import resource, sys; from spms.cli import main; resource.setrlimit(resource.RLIMIT_FSIZE, ({room},) * 2); "
        "sys.exit(main(['audit', 'a', '--preset', 'smoke', '--models', 'logistic', '--trials', '0']))"
    )
    failed = subprocess.run([sys.executable, "-c", limited], capture_output=True, text=True, check=False)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr and "File too large" in failed.stderr
    assert load_dataset(Workspace(workspace.root), "a").fingerprint == dataset_of(particles()).fingerprint
    assert not any(job.active for job in list_jobs(workspace))
    assert main(["audit", "a", "--preset", "smoke", "--models", "logistic", "--trials", "0"]) == 0
