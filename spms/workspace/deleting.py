"""Deleting. Whose rows a table holds follows from its columns, and a file goes when no row names it any more."""

from collections.abc import Iterator, Set
from contextlib import contextmanager

from spms.drafts import abandon
from spms.errors import UserError
from spms.workspace.database import Connection, Workspace, stored_names
from spms.workspace.datasets import dataset_id
from spms.workspace.jobs import has_process, list_jobs
from spms.workspace.layout import STORED
from spms.workspace.ledger import keep_sketches
from spms.workspace.models import imported_models

LEDGER = {"rounds", "ledger", "sketches"}  # once a round is frozen, its rows in these outlive even its dataset
_OF_WORKSPACE = {"format", "datasets", "imported_models", "checksums", "jobs"}  # these need no owner
_OWNERS = {  # the columns that trace a row to dataset $1, the most direct first, and the values that they then have
    "dataset_id": "$1",
    "round_id": "SELECT id FROM store.rounds WHERE dataset_id = $1",
    "key": "SELECT key FROM store.fits WHERE dataset_id = $1",
}


def consequences(workspace: Workspace, name: str) -> str:
    """What deleting `name` destroys, for the user who must confirm it."""
    if name in imported_models(workspace):
        return f"This deletes the imported model “{name}” for everyone who uses the workspace. It cannot be undone."
    dataset_id(workspace, name)
    return (
        f"This deletes the dataset “{name}” with its spectra, trained models, scores and studies, for everyone who "
        "uses the workspace. It cannot be undone. The ledger stays, with the tallest peaks, ids and times of the test "
        "particles, so a test fold that was spent remains spent."
    )


def delete(workspace: Workspace, name: str) -> None:
    """Delete the dataset or the imported model of this name."""
    workspace.check_writable()
    with workspace.locked(write=True):  # no job starts between the check and the change
        if name in imported_models(workspace):
            with _dropping(workspace) as connection:
                connection.execute("DELETE FROM store.imported_models WHERE name = ?", [name])
            return
        identity = dataset_id(workspace, name)
        if any(job.active or has_process(workspace, job) for job in list_jobs(workspace) if job.dataset == name):
            raise UserError(f"A job is at work on {name!r}. Cancel it, or let it end, before deleting the dataset.")
        keep_sketches(workspace, identity)
        with _dropping(workspace) as connection:
            _clear_dataset(connection, identity)
            # Its ended jobs lose its name, so that none is offered for resuming on a namesake.
            connection.execute("UPDATE store.jobs SET dataset = '' WHERE dataset = ?", [name])


def clear(connection: Connection, *, but: Set[str] = frozenset(), **owner: str) -> None:
    """Delete the rows with these values from every table that has these columns, `but` for some tables."""
    condition = " AND ".join(f"{column} = ${column}" for column in owner)
    for table in sorted(_tables_with(connection, *owner) - but):
        connection.execute(f"DELETE FROM store.{table} WHERE {condition}", owner).fetchall()


def release_round(connection: Connection, round_id: str) -> None:
    """Delete a round without a trace, if it is only sealed. Sealing spent nothing."""
    release = "DELETE FROM store.rounds WHERE id = ? AND state = 'sealed' RETURNING id"
    if connection.execute(release, [round_id]).fetchall():
        clear(connection, round_id=round_id)


def _clear_dataset(connection: Connection, identity: str) -> None:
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
        for table in sorted(tables[column] - LEDGER):
            connection.execute(f"DELETE FROM store.{table} WHERE {column} IN ({values})", [identity]).fetchall()
    connection.execute("DELETE FROM store.datasets WHERE id = ?", [identity])


def _tables_with(connection: Connection, *columns: str) -> set[str]:
    found = connection.execute(
        "SELECT table_name, list(column_name) FROM duckdb_columns() WHERE schema_name = 'store' "
        "AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL"
    )
    return {table for table, own in found.fetchall() if set(columns) <= set(own)}


@contextmanager
def _dropping(workspace: Workspace) -> Iterator[Connection]:
    """A transaction that deletes rows. Their files are marked before it commits, so that a crash strands none."""
    with workspace.transaction() as connection:
        before = stored_names(connection)
        yield connection
        gone = before - stored_names(connection)
        for path in [path for folder in STORED for path in workspace.root.glob(f"{folder}/*") if path.stem in gone]:
            abandon(path)
        forget = "DELETE FROM store.checksums WHERE parse_filename(item, true) IN (SELECT unnest(?::VARCHAR[]))"
        connection.execute(forget, [list(gone)]).fetchall()
    workspace.clear_abandoned()
