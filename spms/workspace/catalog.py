"""Whose rows a table holds follows from its columns, so a migration's new table is cleaned without any code."""

from spms.errors import UserError
from spms.workspace.database import Connection

_LEDGER = {"rounds", "ledger", "sketches"}  # once a round is frozen, its rows in these outlive even its dataset
_OF_WORKSPACE = {"format", "datasets", "imported_models", "checksums", "jobs"}  # these need no owner
_OWNERS = {  # the columns that trace a row to dataset $1, the most direct first, and the values that they then have
    "dataset_id": "$1",
    "round_id": "SELECT id FROM store.rounds WHERE dataset_id = $1",
    "key": "SELECT key FROM store.fits WHERE dataset_id = $1",
}


def clear_dataset(connection: Connection, identity: str) -> None:
    """Delete all of a dataset's rows, but for the ledger of its frozen and read rounds."""
    untraced, tables = _tables_with(connection) - _OF_WORKSPACE, {}
    for column in _OWNERS:
        tables[column] = untraced & _tables_with(connection, column)
        untraced -= tables[column]
    if untraced:
        raise UserError(
            f"Nothing was deleted, because the rows of the table store.{min(untraced)} cannot be traced to a dataset. "
            f"It needs one of the columns {', '.join(_OWNERS)}."
        )
    for (round_id,) in connection.execute(_OWNERS["round_id"], [identity]).fetchall():
        release_round(connection, round_id)
    for column, values in reversed(_OWNERS.items()):  # a row goes before the one that traces it
        _delete(connection, tables[column] - _LEDGER, f"{column} IN ({values})", identity)
    _delete(connection, {"datasets"}, "id = ?", identity)


def release_round(connection: Connection, round_id: str) -> None:
    """Delete a round without a trace, if it is only sealed. Sealing spent nothing."""
    release = "DELETE FROM store.rounds WHERE id = ? AND state = 'sealed' RETURNING id"
    if connection.execute(release, [round_id]).fetchall():
        _delete(connection, _tables_with(connection, "round_id"), "round_id = ?", round_id)


def clear_tuning(connection: Connection, round_id: str) -> None:
    """Leave a sealed round with nothing but its folds."""
    _delete(connection, _tables_with(connection, "round_id") - _LEDGER - {"assignments"}, "round_id = ?", round_id)


def clear_study(connection: Connection, identity: str, study: str) -> None:
    tables = _tables_with(connection, "dataset_id", "study")
    _delete(connection, tables, "dataset_id = ? AND study = ?", identity, study)


def _tables_with(connection: Connection, *columns: str) -> set[str]:
    found = connection.execute(
        "SELECT table_name, list(column_name) FROM duckdb_columns() WHERE schema_name = 'store' "
        "AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL"
    )
    return {table for table, own in found.fetchall() if set(columns) <= set(own)}


def _delete(connection: Connection, tables: set[str], condition: str, *parameters: str) -> None:
    for table in sorted(tables):
        connection.execute(f"DELETE FROM store.{table} WHERE {condition}", parameters).fetchall()
