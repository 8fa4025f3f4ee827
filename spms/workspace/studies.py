"""The latest results of each study of a dataset."""

import pandas as pd

from spms.workspace.database import Workspace, insert, now

TABLES = ("studies", "study_results", "study_similarity", "study_suspects", "study_pool")


def save_study(
    workspace: Workspace, identity: str, study: str, tables: dict[str, pd.DataFrame], *, about: dict[str, object]
) -> None:
    """Replace the study's earlier results, in one transaction. `about` is its row of the table `studies`."""
    record = pd.DataFrame([about | {"finished_at": now(), "started_by": workspace.user}])
    with workspace.transaction() as connection:
        for table in TABLES:
            connection.execute(f"DELETE FROM store.{table} WHERE dataset_id = ? AND study = ?", [identity, study])
        insert(connection, "studies", record, dataset_id=identity, study=study)
        for table, rows in tables.items():
            insert(connection, table, rows, dataset_id=identity, study=study, position=range(len(rows)))
