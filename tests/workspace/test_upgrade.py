"""Opening a folder that an earlier release, a crash or the user has left things in."""

import os
import shutil

import duckdb
import pytest

from spms.workspace.database import Damaged, Workspace
from spms.workspace.datasets import dataset_names
from tests.workspace.formats import FOLDER, unpacked


@pytest.fixture
def old(tmp_path):
    return unpacked(FOLDER / "format-001.zip", tmp_path / "old")


def crashed(root):
    """The log of a command that was killed after it had added a row to the ledger."""
    with duckdb.connect(root / "spms.duckdb") as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO store.ledger VALUES ('last', 1)")
    return root / "spms.duckdb.wal"


@pytest.mark.parametrize(("lost", "n_rows"), [(0, 1), (5, 0)])
def test_an_upgrade_takes_in_the_log_of_a_crash_even_if_it_is_cut_off(old, lost, n_rows):
    log = crashed(old)
    os.truncate(log, log.stat().st_size - lost)
    workspace = Workspace(old)
    assert len(workspace.rows("FROM store.ledger WHERE round_id = 'last'")) == n_rows
    assert dataset_names(workspace) == ["lab"] and not log.exists()


def test_a_log_of_another_database_is_named_and_not_the_database(workspace, old):
    shutil.copy(crashed(old), workspace.root)
    with pytest.raises(Damaged, match=r"spms\.duckdb\.wal is damaged.*remove it"):
        Workspace(workspace.root)
    (workspace.root / "spms.duckdb.wal").unlink()
    assert dataset_names(Workspace(workspace.root)) == []


def test_an_upgrade_clears_what_was_half_written_and_nothing_else(old):
    (dataset,) = old.glob("datasets/*")
    shutil.copytree(dataset, dataset.with_name("a" * 32))  # whole, and perhaps known to a later copy of the database
    (dataset / "about.json").unlink()  # damaged, but in use
    (old / "datasets" / "mine").mkdir()
    before = set(old.rglob("*"))
    shutil.copytree(dataset, dataset.with_name("b" * 32))
    (old / "fits" / f".{'c' * 32}.partial").touch()
    Workspace(old)
    assert set(old.rglob("*")) == before


@pytest.mark.skipif(not hasattr(os, "getuid") or os.getuid() != 0, reason="gives a file to another user")
def test_an_upgrade_by_an_administrator_leaves_the_database_to_its_owner(old):
    os.chown(old / "spms.duckdb", 1234, 5678)
    found = Workspace(old).path.stat()
    assert (found.st_uid, found.st_gid) == (1234, 5678)


def test_a_folder_with_a_users_own_datasets_can_become_a_workspace(tmp_path):
    (tmp_path / "datasets").mkdir()
    (mine := tmp_path / "datasets" / "ambient.csv").touch()
    assert dataset_names(Workspace(tmp_path)) == [] and mine.exists()
