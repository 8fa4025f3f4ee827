"""Deleting a dataset or an imported model. The rows go first, and then the files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spms.drafts import abandon
from spms.errors import UserError
from spms.workspace.catalog import clear_dataset
from spms.workspace.database import Connection, Workspace
from spms.workspace.datasets import dataset_folder, dataset_id
from spms.workspace.files import forget_checksums
from spms.workspace.fits import fit_path
from spms.workspace.jobs import forget_jobs, has_process, list_jobs
from spms.workspace.ledger import keep_sketches
from spms.workspace.models import imported_models, model_path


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
        if path := imported_models(workspace).get(name):
            with _dropping(workspace, [path]) as connection:
                connection.execute("DELETE FROM store.imported_models WHERE name = ?", [name])
            return
        identity = dataset_id(workspace, name)
        if any(job.active or has_process(workspace, job) for job in list_jobs(workspace) if job.dataset == name):
            raise UserError(f"A job is at work on {name!r}. Cancel it, or let it end, before deleting the dataset.")
        keep_sketches(workspace, name)
        keys = workspace.rows("SELECT DISTINCT key FROM store.fits WHERE dataset_id = ?", identity)
        rounds = workspace.rows("SELECT id FROM store.rounds WHERE dataset_id = ?", identity)
        paths = [*(fit_path(workspace, key) for (key,) in keys), *(model_path(workspace, id_) for (id_,) in rounds)]
        with _dropping(workspace, [dataset_folder(workspace, identity), *paths]) as connection:
            clear_dataset(connection, identity)
        forget_jobs(workspace, name)


@contextmanager
def _dropping(workspace: Workspace, paths: list[Path]) -> Iterator[Connection]:
    """The transaction that deletes the rows of these files. They are marked first, so that a crash strands none."""
    for path in paths:
        abandon(path)
    with workspace.transaction() as connection:
        yield connection
        forget_checksums(workspace, connection, paths)
    workspace.clear_abandoned()
