"""The rows of rounds. Each change names the state that it starts from, so a late or repeated one does nothing."""

import json
import uuid
from typing import Any

import numpy as np
import pandas as pd

from spms.data.dataset import FINGERPRINTS, Dataset
from spms.data.fingerprint import digest
from spms.workspace.catalog import clear_tuning, release_round
from spms.workspace.database import Workspace, insert, now
from spms.workspace.ledger import TEST, sketch_record


def round_records(workspace: Workspace, name: str) -> list[tuple[Any, ...]]:
    """A dataset's rounds, oldest first, each with the fields of `Round`. The tuning and the plan are JSON."""
    return workspace.rows(
        "SELECT r.id, dataset, number, state, n_test, n_test_groups, n_development, n_pool, tuning, plan, failures "
        "FROM store.rounds r JOIN store.datasets d ON d.id = dataset_id WHERE d.name = ? ORDER BY number",
        name,
    )


def assignments(workspace: Workspace, round_id: str) -> pd.DataFrame:
    return workspace.query("SELECT row, fold FROM store.assignments WHERE round_id = ? ORDER BY row", round_id)


def save_sealed(workspace: Workspace, spectra: Dataset, folds: pd.DataFrame, **about: object) -> None:
    """A new round and its ledger, unless the dataset has one of this number. `about` completes its row of `rounds`."""
    round_id, test = uuid.uuid4().hex, folds.loc[folds["fold"] == TEST, "row"].to_numpy()
    fingerprints = np.unique(spectra.particles[FINGERPRINTS].to_numpy()[test])
    record = about | {"id": round_id, "state": "sealed", "test_fingerprint": digest(fingerprints)}
    known = sketch_record(round_id, spectra, test)
    with workspace.transaction() as connection:
        taken = "SELECT 1 FROM store.rounds WHERE dataset_id = ? AND number = ?"
        if not connection.execute(taken, [about["dataset_id"], about["number"]]).fetchall():
            insert(connection, "rounds", pd.DataFrame([record]), sealed_at=now(), sealed_by=workspace.user)
            insert(connection, "assignments", folds, round_id=round_id)
            insert(connection, "ledger", pd.DataFrame({"fingerprint": fingerprints}), round_id=round_id)
            insert(connection, "sketches", known)


def release(workspace: Workspace, round_id: str) -> None:
    with workspace.transaction() as connection:
        release_round(connection, round_id)


def replace_tuning(workspace: Workspace, round_id: str, tuning: dict[str, Any]) -> bool:
    """False, and nothing changes, unless the round is sealed."""
    with workspace.transaction() as connection:
        changed = connection.execute(
            "UPDATE store.rounds SET tuning = ?, plan = NULL, failures = MAP {} WHERE id = ? AND state = 'sealed'",
            [json.dumps(tuning), round_id],
        ).fetchall() == [(1,)]
        if changed:
            clear_tuning(connection, round_id)
    return changed


def mark_frozen(workspace: Workspace, round_id: str) -> None:
    workspace.execute(
        "UPDATE store.rounds SET state = 'frozen', frozen_at = ?, frozen_by = ? WHERE id = ? AND state = 'sealed'",
        now(), workspace.user, round_id,
    )  # fmt: skip


def thaw(workspace: Workspace, round_id: str, failures: dict[str, str]) -> None:
    """Drop a frozen plan of which no model could be trained. Nothing has met the fold, so it is only sealed again."""
    workspace.execute(
        "UPDATE store.rounds SET state = 'sealed', plan = NULL, frozen_at = NULL, frozen_by = NULL, "
        "failures = MAP(?, ?) WHERE id = ? AND state = 'frozen'",
        list(failures), list(failures.values()), round_id,
    )  # fmt: skip
