"""Deleting a dataset or an imported model. The rows go first, and then the files that no row names any more."""

from collections.abc import Iterator
from contextlib import contextmanager

from spms.drafts import abandon
from spms.errors import UserError
from spms.workspace.catalog import clear_dataset
from spms.workspace.database import Connection, Workspace, stored_names
from spms.workspace.datasets import dataset_id
from spms.workspace.jobs import has_process, list_jobs
from spms.workspace.layout import STORED
from spms.workspace.ledger import keep_sketches
from spms.workspace.models import imported_models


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
        keep_sketches(workspace, name)
        with _dropping(workspace) as connection:
            clear_dataset(connection, identity)
            # Its ended jobs lose its name, so that none is offered for resuming on a namesake.
            connection.execute("UPDATE store.jobs SET dataset = '' WHERE dataset = ?", [name])


@contextmanager
def _dropping(workspace: Workspace) -> Iterator[Connection]:
    """A transaction that deletes rows. Their files are marked before it commits, so that a crash strands none."""
    with workspace.transaction() as connection:
        before = stored_names(connection)
        yield connection
        gone = before - stored_names(connection)
        for path in [path for folder in STORED for path in workspace.root.glob(f"{folder}/*") if path.stem in gone]:
            abandon(path)
        _forget_checksums(connection, gone)
    workspace.clear_abandoned()


def _forget_checksums(connection: Connection, names: set[str]) -> None:
    query = "DELETE FROM store.checksums WHERE parse_filename(item, true) IN (SELECT unnest(?::VARCHAR[]))"
    connection.execute(query, [list(names)]).fetchall()
