"""Deleting a dataset or an imported model. Rows go first, so that a crash leaves at worst a file too many."""

import shutil

from spms.errors import UserError
from spms.workspace import studies
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_folder, dataset_id
from spms.workspace.fits import fit_path
from spms.workspace.jobs import forget_jobs, has_process, list_jobs
from spms.workspace.models import imported_models, model_path

_OF_DATASET = ("filter_counts", "categories", "fits", *studies.TABLES)
_OF_ROUND = (
    *("assignments", "trials", "finalists", "settings", "predictions", "scores", "seed_scores", "comparisons"),
    *("reliability", "replays"),
)


def consequences(workspace: Workspace, name: str) -> str:
    """What deleting `name` destroys, for the user who must confirm it."""
    if name in imported_models(workspace):
        return f"This deletes the imported model “{name}” for everyone who uses the workspace. It cannot be undone."
    dataset_id(workspace, name)
    return (
        f"This deletes the dataset “{name}” with its spectra, trained models, scores and studies, for everyone who "
        "uses the workspace. It cannot be undone. The ledger stays, so a test fold that was spent remains spent."
    )


def delete(workspace: Workspace, name: str) -> None:
    """Delete the dataset or the imported model of this name."""
    if path := imported_models(workspace).get(name):
        workspace.execute("DELETE FROM store.imported_models WHERE name = ?", name)
        path.unlink(missing_ok=True)
        return
    with workspace.locked(write=True):  # no job starts between the check and the change
        identity = dataset_id(workspace, name)
        if any(job.active or has_process(workspace, job) for job in list_jobs(workspace) if job.dataset == name):
            raise UserError(f"A job is at work on {name!r}. Cancel it, or let it end, before deleting the dataset.")
        keys = workspace.rows("SELECT DISTINCT key FROM store.fits WHERE dataset_id = ?", identity)
        rounds = workspace.rows("SELECT id FROM store.rounds WHERE dataset_id = ?", identity)
        _delete_rows(workspace, identity)
        forget_jobs(workspace, name)
    for path in [*(fit_path(workspace, key) for (key,) in keys), *(model_path(workspace, id_) for (id_,) in rounds)]:
        path.unlink(missing_ok=True)
    shutil.rmtree(dataset_folder(workspace, identity), ignore_errors=True)


def _delete_rows(workspace: Workspace, identity: str) -> None:
    rounds = "SELECT id FROM store.rounds WHERE dataset_id = $1"
    conditions = [
        ("epochs", "key IN (SELECT key FROM store.fits WHERE dataset_id = $1)"),
        *((table, "dataset_id = $1") for table in _OF_DATASET),
        *((table, f"round_id IN ({rounds})") for table in _OF_ROUND),
        ("ledger", f"round_id IN ({rounds} AND state = 'sealed')"),  # sealing spent nothing
        ("rounds", "dataset_id = $1 AND state = 'sealed'"),
        ("datasets", "id = $1"),
    ]
    with workspace.transaction() as connection:
        for table, condition in conditions:
            connection.execute(f"DELETE FROM store.{table} WHERE {condition}", [identity])
