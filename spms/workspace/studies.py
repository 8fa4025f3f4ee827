"""The latest results of each study of a dataset."""

import pandas as pd

from spms.workspace.database import Workspace, insert, now
from spms.workspace.deleting import clear


def save_study(
    workspace: Workspace, identity: str, study: str, tables: dict[str, pd.DataFrame], *, about: dict[str, object]
) -> None:
    """Replace the study's earlier results, in one transaction. `about` is its row of the table `studies`."""
    record = pd.DataFrame([about | {"finished_at": now(), "started_by": workspace.user}])
    with workspace.transaction() as connection:
        clear(connection, dataset_id=identity, study=study)
        insert(connection, "studies", record, dataset_id=identity, study=study)
        for table, rows in tables.items():
            insert(connection, table, rows, dataset_id=identity, study=study, position=range(len(rows)))
