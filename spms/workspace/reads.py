"""What the read of a test fold stores, and its replays."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from spms.workspace.database import Workspace, insert, now


def save_read(
    workspace: Workspace, round_id: str, tables: Iterable[tuple[str, pd.DataFrame]], failures: dict[str, str]
) -> None:
    """Every result in one transaction. Where the fold has been read meanwhile, that read stands."""
    with workspace.transaction() as connection:
        if connection.execute(
            "UPDATE store.rounds SET state = 'read', read_at = ?, read_by = ?, failures = MAP(?, ?) "
            "WHERE id = ? AND state = 'frozen' RETURNING id",
            [now(), workspace.user, list(failures), list(failures.values()), round_id],
        ).fetchall():
            for name, table in tables:
                insert(connection, name, table, round_id=round_id)


def predicted_classes(workspace: Workspace, round_id: str) -> pd.DataFrame:
    """`model` and `predicted`, in the order of seeds and then rows."""
    query = "SELECT model, predicted FROM store.predictions WHERE round_id = ? ORDER BY seed, row"
    return workspace.query(query, round_id)


def recorded_runs(workspace: Workspace, round_id: str) -> dict[tuple[str, int | None, int], list[Any]]:
    """By model, fold and seed: each selected development fit's score, best epoch, environment and curve."""
    recorded = workspace.rows(
        "SELECT model, fold, seed, macro_f1, best_epoch, environment, list(val_macro_f1 ORDER BY epoch) "
        "FROM store.selected_fits LEFT JOIN store.epochs USING (key, member) WHERE round_id = ? GROUP BY ALL",
        round_id,
    )
    return {(model, fold, seed): rest for model, fold, seed, *rest in recorded}


def save_replay(workspace: Workspace, round_id: str, runs: pd.DataFrame) -> None:
    with workspace.transaction() as connection:
        connection.execute("DELETE FROM store.replays WHERE round_id = ?", [round_id])
        insert(connection, "replays", runs, round_id=round_id, replayed_at=now())
