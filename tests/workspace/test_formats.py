"""A workspace of any released format opens whole."""

import json
import shutil

import numpy as np
import pytest

from spms.paths import ROOT
from spms.protocol.rounds import fold_rows, list_rounds, open_round
from spms.report.html import report_html
from spms.workspace import database
from spms.workspace.database import Workspace
from tests.workspace.formats import FOLDER, RECORDS, probabilities, unpacked, views

ARCHIVES = sorted(FOLDER.glob("*.zip"))


def assert_holds(workspace, expected):
    """Views may have gained columns."""
    found = views(workspace)
    for name, rows in expected.items():
        kept = [{column: row[column] for column in rows[0]} for row in found[name]] if rows else found[name]
        assert sorted(kept, key=str) == sorted(rows, key=str), name


def test_the_present_format_has_its_workspace():
    assert len(ARCHIVES) == len(list((ROOT / "store" / "migrations").glob("*.sql")))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_its_results_models_and_ledger_are_all_there(archive, tmp_path):
    workspace = Workspace(unpacked(archive, tmp_path))
    expected = json.loads((workspace.root / "expected.json").read_text(encoding="utf-8"))
    assert_holds(workspace, expected["views"])
    found = probabilities(workspace)
    for model, proba in expected["probabilities"].items():  # a processor without bfloat16 rounds otherwise
        np.testing.assert_allclose(found[model], proba, atol=0.02, err_msg=model)
    for name in RECORDS:
        assert workspace.rows(f"SELECT count(*), count(verdict) FROM {name}") == [(len(expected["views"][name]), 0)]
    assert "Round v1" in report_html(workspace, "lab")
    spent = fold_rows(workspace, list_rounds(workspace, "lab")[0])
    assert not set(fold_rows(workspace, open_round(workspace, "lab"))) & set(spent)


def test_a_migration_is_applied_whole_or_not_at_all(tmp_path, monkeypatch):
    folder = unpacked(ARCHIVES[-1], tmp_path)
    before = views(Workspace(folder))
    migration = shutil.copytree(ROOT / "store", tmp_path / "store") / "migrations" / "999_later.sql"
    monkeypatch.setattr(database, "ROOT", tmp_path)
    migration.write_text("DELETE FROM store.scores; SELECT error('stopped midway')", encoding="utf-8")
    with pytest.raises(Exception, match="stopped midway"):
        Workspace(folder)
    migration.write_text("ALTER TABLE store.jobs ADD COLUMN later INTEGER DEFAULT 7", encoding="utf-8")
    migrated = Workspace(folder)
    assert migrated.rows("SELECT later FROM store.jobs") == [(7,)]
    assert_holds(migrated, before)
