"""A cheap look at whether anything that pages show has changed."""

from typing import NamedTuple

from spms.workspace.database import Workspace


class Revision(NamedTuple):
    results: str  # changes with the datasets, imported models and studies, and with the state of any round
    trials: int


def revision(workspace: Workspace) -> Revision:
    (record,) = workspace.rows(
        "SELECT concat((SELECT list(id ORDER BY id)::VARCHAR FROM store.datasets), "
        "              (SELECT list(id ORDER BY id)::VARCHAR FROM store.imported_models), "
        "              (SELECT max(finished_at)::VARCHAR FROM store.studies), "
        "              (SELECT list((id, state, hash(plan)) ORDER BY id)::VARCHAR FROM store.rounds)), "
        "       (SELECT count(*) FROM store.trials) + (SELECT count(*) FROM store.finalists)"
    )
    return Revision(*record)
