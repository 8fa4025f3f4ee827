import json
import subprocess
import sys
import threading

import duckdb
import numpy as np
import pandas as pd
import pytest

from spms.cli import main
from spms.errors import UserError
from spms.workspace.database import Workspace, WorkspaceBusy
from spms.workspace.datasets import dataset_names, load_dataset
from spms.workspace.jobs import list_jobs
from tests.tables import add, dataset_of, particles
from tests.workspace.formats import FOLDER, unpacked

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


@pytest.mark.parametrize("opening", ["connect", "connect read-only", "attach"])
def test_a_connection_in_the_same_process_gives_a_message_and_no_wait(workspace, opening):
    with duckdb.connect(*[workspace.path][: opening != "attach"], read_only="read-only" in opening) as notebook:
        if opening == "attach":
            notebook.execute(f"ATTACH '{workspace.path}' AS lab")
        for call in (lambda: Workspace(workspace.root), lambda: add(workspace, "a", particles())):
            with pytest.raises(WorkspaceBusy, match="Close that connection"):
                call()
    assert dataset_names(workspace) == [] and not any(workspace.root.glob("datasets/*"))


def test_new_and_upgraded_files_have_the_storage_format_of_duckdb_1_0(workspace, tmp_path):
    for each in (workspace, Workspace(unpacked(FOLDER / "format-001.zip", tmp_path))):
        add(each, "a", particles())
        assert each.path.read_bytes()[8:20] == b"DUCK" + (64).to_bytes(8, "little")


# Root may write anywhere, so it gives up that right (PR_CAPBSET_DROP of CAP_DAC_OVERRIDE) for the program that follows.
AS_A_READER = """
import ctypes, os, sys
assert os.getuid() or ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0
commands = "import sys; from spms.cli import main; print([main(each.split('|')) for each in sys.argv[1:]])"
os.execv(sys.executable, [sys.executable, "-c", commands, *sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sets file modes")
def test_a_read_only_workspace_of_any_format_is_queried_reported_and_classified_from(tmp_path):
    roots = [unpacked(FOLDER / "format-001.zip", tmp_path / name) for name in ("old", "upgraded")]
    Workspace(roots[1])
    particles(30, pool=0, seed=5).drop(columns="label").to_csv(new := tmp_path / "new.csv", index=False)
    paths = [path for root in roots for path in (root, *root.rglob("*"))]
    for path in paths:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in paths]
    commands = [
        f"--workspace|{root}|{command}"
        for root in roots
        for command in (
            *("sql|SELECT name FROM datasets", f"report|lab|--out|{root}.html"),
            *(f"classify|lab|{new}|--model|logistic|--out|{root}.csv", f"sql|FROM '{new}'", "delete|lab|--yes"),
        )
    ]
    done = subprocess.run([sys.executable, "-c", AS_A_READER, *commands], capture_output=True, text=True, check=False)
    assert done.stdout.count("name\nlab\n") == 2 and done.stdout.endswith(f"{[0, 0, 0, 1, 1] * 2}\n"), done.stderr
    assert done.stderr.count("is read-only") == 2 and [path.stat().st_mtime_ns for path in paths] == before
    for root in roots:
        expected = json.loads((root / "expected.json").read_text(encoding="utf-8"))["probabilities"]["logistic"]
        np.testing.assert_allclose(pd.read_csv(f"{root}.csv").filter(regex="^p_"), expected, atol=1e-4)
        assert "Round v1" in root.with_suffix(".html").read_text(encoding="utf-8")


def test_the_views_call_only_functions_that_duckdb_1_has(workspace):
    """A view is stored as calls by name. Try a new one in a 1.x client before listing it: `if` fails there."""
    tried = {"avg", "coalesce", "count_star", "json_extract_string", "map_keys", "map_values", "unnest"}
    tried |= {"regexp_extract", "regexp_replace", "starts_with", "trim"}
    definitions = workspace.query("SELECT sql FROM duckdb_views() WHERE NOT internal")["sql"].str.lower()
    assert set(definitions.str.findall(r'(\w+)"?\(').sum()) - tried == set()
