"""The rows of rounds. Each change names the state that it starts from, so a late or repeated one does nothing."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.dataset import FINGERPRINTS, Dataset
from spms.data.fingerprint import digest
from spms.workspace.database import Connection, Workspace, insert, now
from spms.workspace.deleting import LEDGER, clear, release_round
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


def outer_assignments(workspace: Workspace, round_id: str) -> list[pd.DataFrame]:
    found = workspace.query("FROM store.outer_assignments WHERE round_id = ? ORDER BY outer_fold, row", round_id)
    return [folds[["row", "fold"]].reset_index(drop=True) for _, folds in found.groupby("outer_fold")]


def tested(outer: Iterable[pd.DataFrame]) -> NDArray[np.intp]:
    """The dataset's rows in these test folds."""
    return np.sort(np.concatenate([folds.loc[folds["fold"] == TEST, "row"] for folds in outer]))


def save_sealed(workspace: Workspace, spectra: Dataset, folds: pd.DataFrame, **about: object) -> None:
    """A new round and its ledger, unless the dataset has one of this number. `about` completes its row of `rounds`."""
    identity, tables = _sealing(spectra, [folds])
    record = pd.DataFrame([about | identity])
    with workspace.transaction() as connection:
        taken = "SELECT 1 FROM store.rounds WHERE dataset_id = ? AND number = ?"
        if not connection.execute(taken, [about["dataset_id"], about["number"]]).fetchall():
            insert(connection, "rounds", record, state="sealed", sealed_at=now(), sealed_by=workspace.user)
            for name, table in tables.items():
                insert(connection, name, table, round_id=identity["id"])


def freeze_all(workspace: Workspace, round_id: str, spectra: Dataset, outer: list[pd.DataFrame], **values: Any) -> None:
    """Replace a sealed round by a frozen one with these outer folds. It has a new id, as a round's ledger is fixed."""
    identity, tables = _sealing(spectra, outer)
    tables["outer_assignments"] = pd.concat(folds.assign(outer_fold=k) for k, folds in enumerate(outer, 1))
    with workspace.transaction() as connection:
        again = (
            "INSERT INTO store.rounds SELECT * REPLACE (? AS id) FROM store.rounds WHERE id = ? AND state = 'sealed'"
        )
        connection.execute(again, [identity["id"], round_id]).fetchall()
        release_round(connection, round_id)
        if _freeze(workspace, connection, identity["id"], values | identity):
            for name, table in tables.items():
                insert(connection, name, table, round_id=identity["id"])


def _sealing(spectra: Dataset, outer: list[pd.DataFrame]) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
    """A new round's id and fingerprint, and its rows of other tables."""
    round_id = uuid.uuid4().hex
    test = tested(outer)
    fingerprints = np.unique(spectra.particles[FINGERPRINTS].to_numpy()[test])
    ledger, known = pd.DataFrame({"fingerprint": fingerprints}), sketch_record(round_id, spectra, test)
    tables = {"assignments": outer[0], "ledger": ledger, "sketches": known}
    return {"id": round_id, "test_fingerprint": digest(fingerprints)}, tables


def release(workspace: Workspace, round_id: str) -> None:
    with workspace.transaction() as connection:
        release_round(connection, round_id)


def replace_tuning(workspace: Workspace, round_id: str, tuning: dict[str, Any]) -> bool:
    """Leave the round with nothing but its folds. False, and nothing changes, unless it is sealed."""
    with workspace.transaction() as connection:
        if changed := _change(connection, round_id, "sealed", tuning=json.dumps(tuning), plan=None, failures={}):
            clear(connection, round_id=round_id, but=LEDGER | {"assignments"})
    return changed


def forget_tuning(workspace: Workspace, round_id: str) -> None:
    """What an interrupted read of outer folds has recorded."""
    with workspace.transaction() as connection:
        if _change(connection, round_id, "frozen", state="frozen"):
            clear(connection, round_id=round_id, but=LEDGER | {"assignments", "outer_assignments"})


def save_trial(workspace: Workspace, round_id: str, model: str, row: dict[str, Any]) -> None:
    with workspace.transaction() as connection:
        insert(connection, "trials", pd.DataFrame([row]), round_id=round_id, model=model)


def fail_trial(workspace: Workspace, round_id: str, model: str, number: int, error: str) -> None:
    change = "UPDATE store.trials SET state = 'failed', error = ? WHERE round_id = ? AND model = ? AND trial = ?"
    workspace.execute(change, error, round_id, model, number)


def save_selection(
    workspace: Workspace, round_id: str, model: str, finalists: pd.DataFrame, settings: pd.DataFrame
) -> None:
    with workspace.transaction() as connection:
        insert(connection, "finalists", finalists, round_id=round_id, model=model)
        insert(connection, "settings", settings, round_id=round_id, model=model)


def selected_keys(workspace: Workspace, round_id: str, model: str) -> list[str]:
    """Of the development fits of the model's selected configuration."""
    query = "SELECT fit_keys FROM store.finalists WHERE selected AND round_id = ? AND model = ?"
    return list(workspace.rows(query, round_id, model)[0][0])


def save_draft(workspace: Workspace, round_id: str, plan: str, failures: dict[str, str]) -> None:
    with workspace.transaction() as connection:
        _change(connection, round_id, "sealed", plan=plan, failures=failures)


def mark_frozen(workspace: Workspace, round_id: str, **values: Any) -> None:
    with workspace.transaction() as connection:
        _freeze(workspace, connection, round_id, values)


def _freeze(workspace: Workspace, connection: Connection, round_id: str, values: dict[str, Any]) -> bool:
    return _change(connection, round_id, "sealed", state="frozen", frozen_at=now(), frozen_by=workspace.user, **values)


def thaw(workspace: Workspace, round_id: str, failures: dict[str, str]) -> None:
    """Drop a frozen plan. Nothing of its read has shown, so it is only sealed again, or if it has outer folds, gone."""
    dropped = dict.fromkeys(["plan", "frozen_at", "frozen_by"])
    with workspace.transaction() as connection:
        _change(connection, round_id, "frozen", state="sealed", failures=failures, **dropped)
        if connection.execute("FROM store.outer_assignments WHERE round_id = ? LIMIT 1", [round_id]).fetchall():
            release_round(connection, round_id)


def save_read(
    workspace: Workspace,
    round_id: str,
    tables: Iterable[tuple[str, pd.DataFrame]],
    failures: dict[str, str],
    plan: str | None,
) -> None:
    """Every result in one transaction. Where the fold has been read meanwhile, that read stands.

    `plan` is the frozen one with what its first outer fold selected.
    """
    with workspace.transaction() as connection:
        stamp = {"read_at": now(), "read_by": workspace.user} | ({"plan": plan} if plan else {})
        if _change(connection, round_id, "frozen", state="read", failures=failures, **stamp):
            for name, table in tables:
                insert(connection, name, table, round_id=round_id)


def predicted_classes(workspace: Workspace, round_id: str) -> pd.DataFrame:
    """`model` and `predicted`, in the order of seeds and then rows."""
    query = "SELECT model, predicted FROM store.predictions WHERE round_id = ? ORDER BY seed, row"
    return workspace.query(query, round_id)


def outer_selections(workspace: Workspace, round_id: str, models: list[str]) -> list[tuple[int, str, Any, list[str]]]:
    """By outer fold and model: the selected configuration, and the keys of its development fits."""
    found = workspace.rows(
        "SELECT outer_fold, model, config, fit_keys FROM store.outer_scores "
        "WHERE round_id = ? AND list_contains(?, model) ORDER BY outer_fold, model",
        round_id, models,
    )  # fmt: skip
    return [(outer_fold, model, json.loads(config), keys) for outer_fold, model, config, keys in found]


def recorded_runs(workspace: Workspace, keys: list[str]) -> dict[tuple[int | None, int], list[Any]]:
    """By fold and seed: each of these fits' score, best epoch, environment and curve."""
    recorded = workspace.rows(
        "SELECT fold, seed, macro_f1, best_epoch, environment, list(val_macro_f1 ORDER BY epoch) "
        "FROM store.fits LEFT JOIN store.epochs USING (key, member) WHERE list_contains(?, key) GROUP BY ALL",
        keys,
    )
    return {(fold, seed): rest for fold, seed, *rest in recorded}


def save_replay(workspace: Workspace, round_id: str, runs: pd.DataFrame) -> None:
    with workspace.transaction() as connection:
        connection.execute("DELETE FROM store.replays WHERE round_id = ?", [round_id])
        insert(connection, "replays", runs, round_id=round_id, replayed_at=now())


def _change(connection: Connection, round_id: str, start: str, **values: object) -> bool:
    """Set these columns of a round, if it is in the state `start`."""
    columns = ", ".join(f"{name} = ?" for name in values)
    change = f"UPDATE store.rounds SET {columns} WHERE id = ? AND state = ? RETURNING id"
    return bool(connection.execute(change, [*values.values(), round_id, start]).fetchall())
