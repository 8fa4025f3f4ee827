"""What tuning records of a round: its trials, its finalists and its draft plan."""

from typing import Any

import pandas as pd

from spms.workspace.database import Workspace, insert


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
    change = "UPDATE store.rounds SET plan = ?, failures = MAP(?, ?) WHERE id = ? AND state = 'sealed'"
    workspace.execute(change, plan, list(failures), list(failures.values()), round_id)
