"""Which spectra a study may use."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.dataset import NO_GROUP, Dataset, regroup
from spms.data.split import assign_folds
from spms.errors import UserError
from spms.models.base import N_FOLDS
from spms.protocol.rounds import TEST, Round, list_rounds, open_round, parts_bundles, sealed, stored_folds
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


def study_folds(workspace: Workspace, name: str) -> tuple[Dataset, Round | None, pd.DataFrame, list[str]]:
    """The latest round's folds, sealing a first one if there is none, and what must be said of them.

    A dataset that can have no test fold needs none here: all its spectra serve, unless another has sealed them.
    """
    dataset, rounds = load_dataset(workspace, name), list_rounds(workspace, name)
    if rounds and rounds[-1].design == "all" and rounds[-1].state != "read":
        raise UserError(f"Round {rounds[-1].number} has sealed every label of {name!r}. Finish its read first.")
    try:
        current = rounds[-1] if rounds else open_round(workspace, name)
    except UserError:
        if len(dataset.classes) < 2:
            raise
    else:
        folds = stored_folds(workspace, current)
        if parts_bundles(dataset, folds):
            tested = np.isin(dataset.bundles, dataset.bundles[folds.loc[folds["fold"] == TEST, "row"]])
            folds = _dealt(dataset, hidden=tested)
        return dataset, current, folds, []

    notes, hidden = ["No test fold can be drawn from this dataset."], sealed(workspace, dataset)
    if hidden[dataset.y >= 0].all():
        raise UserError(f"A round of another dataset has sealed every label of {name!r}. Finish its read first.")
    if len(np.unique(dataset.bundles[(dataset.y >= 0) & ~hidden])) < N_FOLDS:
        notes.append(f"Its groups ({dataset.grouped_by}) are too few for {N_FOLDS} folds, so those ignore them.")
        dataset = regroup(dataset, NO_GROUP)
    return dataset, None, _dealt(dataset, hidden=hidden), notes


def _dealt(dataset: Dataset, *, hidden: NDArray[np.bool_]) -> pd.DataFrame:
    rows = np.flatnonzero(dataset.y >= 0)
    fold, free = np.full(len(rows), TEST), ~hidden[rows]
    fold[free] = assign_folds(dataset.y[rows[free]], dataset.bundles[rows[free]], N_FOLDS, seed=0)
    return pd.DataFrame({"row": rows, "fold": fold})
